lockrig: 1
about: A went on waiting for 166ms after "tickets" was free.
lock: redsync
nodes: 3
ttl: 250ms
workload:
  script:
    A: [after B acquires, wait, release]
    B: [acquire, work 0.3ttl, release]
    C: [poll 2.5ttl, after A acquires, release]
expect: [double-holder/limit]
