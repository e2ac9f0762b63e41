lockrig: 1
about: B and C both held "tickets", after B's lease had ended.
lock: redsync
nodes: 1
ttl: 250ms
workload:
  script:
    B: [acquire, work 1.3ttl, release]
    C: [poll, release]
expect: [double-holder/limit]
