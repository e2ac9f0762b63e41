lockrig: 1
about: A and C both held "tickets", after a server had lost A's key.
nodes: 3
ttl: 250ms
workload:
  script:
    A: [acquire, work 5ttl+1s, release]
    C: [after A acquires, after fault, poll 2.5ttl, work 0.3ttl, release]
faults:
  - {do: clock-jump, client: A, call: renew, node: [1, 2], by: 0.8ttl}
expect: [double-holder/limit]
