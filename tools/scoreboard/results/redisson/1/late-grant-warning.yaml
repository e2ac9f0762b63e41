lockrig: 1
about: A was granted "tickets" after its lease had run out.
nodes: 1
ttl: 600ms
workload:
  script:
    A: [acquire, work 0.3ttl, release]
    C: [after A acquires, after fault, poll 2.5ttl, work 0.3ttl, release]
faults:
  - {do: hold-reply, client: A, call: acquire, until: expired}
expect: [double-holder/limit]
