lockrig: 1
about: A key that A left behind kept C from "tickets" until it expired.
nodes: 3
ttl: 250ms
workload:
  script:
    A: [acquire, work 0.3ttl, release]
    C: [after fault, poll 2.5ttl, work 0.3ttl, release, after A acquires, poll 0.3ttl, release]
faults:
  - {do: late-request, client: A, call: acquire, until: rival-released}
expect: [orphan/warning]
