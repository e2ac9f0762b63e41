lockrig: 1
about: A and C both held "tickets", after a server had lost A's key.
lock: redsync
nodes: 1
ttl: 250ms
workload:
  script:
    A: [acquire, work 0.3ttl, release]
    C: [after A acquires, after fault, poll 2.5ttl, release]
faults:
  - {do: evict, client: A, call: work}
expect: [double-holder/limit]
