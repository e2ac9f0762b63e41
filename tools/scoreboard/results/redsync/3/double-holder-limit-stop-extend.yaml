lockrig: 1
about: A and C both held "tickets", after a server had lost A's key.
lock: redsync
nodes: 3
ttl: 250ms
workload:
  script:
    A: [acquire, extend, release]
    C: [after A acquires, after fault, poll 2.5ttl, release]
faults:
  - {do: stop, client: A, call: extend, for: 1.2ttl}
expect: [double-holder/limit]
