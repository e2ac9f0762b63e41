lockrig: 1
about: A and C both held "tickets", after A's lease had ended.
lock: redsync
nodes: 5
ttl: 250ms
workload:
  script:
    A: [wait, work 1.3ttl, release]
    C: [after A acquires, poll, release]
expect: [double-holder/limit]
