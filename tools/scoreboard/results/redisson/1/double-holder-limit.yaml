lockrig: 1
about: A and C both held "tickets", after A's lease had ended.
nodes: 1
ttl: 600ms
workload:
  script:
    A: [acquire, work 3ttl, release]
    C: [after A acquires, poll 6ttl, work 0.3ttl, release]
faults:
  - {do: partition, client: A, call: work, for: 3ttl}
expect: [double-holder/limit]
