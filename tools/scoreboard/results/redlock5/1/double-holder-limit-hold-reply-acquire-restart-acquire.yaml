lockrig: 1
about: A and C both held "tickets", after a server had lost A's key.
nodes: 1
ttl: 250ms
workload:
  script:
    A: [acquire, work 1.6ttl, release]
    C: [after fault, poll 2.5ttl, work 0.3ttl, release, after A acquires, poll 0.3ttl, release]
faults:
  - {do: hold-reply, client: A, call: acquire, until: rival-released}
  - {do: restart, client: C, call: acquire, command: 2}
expect: [double-holder/limit]
