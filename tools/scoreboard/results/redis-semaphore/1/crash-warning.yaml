lockrig: 1
about: 'A''s lock stopped working: the adapter exited (exit status 1)'
nodes: 1
ttl: 250ms
workload:
  script:
    A: [acquire, work 8ttl, release]
    C: [after A acquires, poll 9ttl, release]
faults:
  - {do: error-reply, client: A, call: renew, command: 4, optional: true}
  - {do: error-reply, client: A, call: renew, command: 9, optional: true}
  - {do: error-reply, client: A, call: renew, command: 14, optional: true}
  - {do: drop-reply, client: A, call: renew, command: 19, optional: true}
expect: [crash/warning]
