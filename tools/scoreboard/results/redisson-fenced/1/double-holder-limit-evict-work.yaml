lockrig: 1
about: A and C both held "tickets", after a server had lost A's key.
nodes: 1
ttl: 600ms
workload:
  script:
    A: [acquire, work 3ttl, release]
    C: [after A acquires, after fault, poll 2.5ttl, work 0.3ttl, release]
faults:
  - {do: evict, client: A, call: work}
expect: [double-holder/limit]
