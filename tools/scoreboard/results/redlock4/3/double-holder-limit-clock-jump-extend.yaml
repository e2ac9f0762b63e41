lockrig: 1
about: A and C both held "tickets", after a server had lost A's key.
nodes: 3
ttl: 250ms
workload:
  script:
    A: [acquire, work 0.4ttl, extend, work 1.3ttl, release]
    C: [after A acquires, after fault, poll 2.5ttl, work 0.3ttl, release]
faults:
  - {do: clock-jump, client: A, call: extend, by: 0.8ttl}
expect: [double-holder/limit]
