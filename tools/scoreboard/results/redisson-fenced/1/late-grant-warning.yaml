lockrig: 2
about: A was granted "tickets" after its lease had run out.
nodes: 1
ttl: 600ms
workload:
  script:
    A: [wait, work 0.3ttl, release]
    C: [after fault, poll 2.5ttl, work 0.3ttl, release, after A acquires, poll 0.3ttl, release]
faults:
  - {do: hold-reply, client: A, call: acquire, until: rival-granted}
expect: [double-holder/limit]
