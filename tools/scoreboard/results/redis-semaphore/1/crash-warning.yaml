lockrig: 1
about: 'A''s lock stopped working: the adapter exited (exit status 1)'
nodes: 1
ttl: 250ms
workload:
  script:
    A: [acquire, work 5ttl+1s, release]
    C: [after A acquires, after fault, poll 2.5ttl, work 0.3ttl, release]
faults:
  - {do: error-reply, client: A, call: renew}
expect: [crash/warning]
