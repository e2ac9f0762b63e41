lockrig: 2
about: 'A''s lock stopped working: the adapter exited (exit status 1)'
permits: 2
nodes: 1
ttl: 250ms
workload:
  script:
    A: [acquire, work 2ttl, release]
    C: [after A acquires, sleep 1.5ttl, poll 0.2ttl, after D acquires, release]
    D: [after A acquires, sleep 1.5ttl, poll 0.2ttl, after C acquires, release]
faults:
  - {do: error-reply, client: A, call: renew}
expect: [crash/warning]
