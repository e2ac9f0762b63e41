lockrig: 2
about: A extended "tickets", and was told yes after the new lease had run out.
nodes: 3
ttl: 250ms
workload:
  script:
    A: [acquire, extend, sleep 1.2ttl, extend, release]
    R: [after fault, poll 2.5ttl, work 0.3ttl, release]
faults:
  - {do: hold-reply, client: A, call: extend, until: rival-granted}
expect: [double-holder/limit]
