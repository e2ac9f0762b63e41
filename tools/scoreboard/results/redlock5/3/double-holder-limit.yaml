lockrig: 1
about: B and A both held "tickets", after B's lease had ended.
nodes: 3
ttl: 250ms
workload:
  script:
    A: [after B acquires, wait, work 1.3ttl, release]
    B: [acquire, work 1.3ttl, release]
    C: [after A acquires, poll, release]
expect: [double-holder/limit]
