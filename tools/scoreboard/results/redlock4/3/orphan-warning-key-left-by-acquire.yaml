lockrig: 1
about: A key that A left behind kept C from "tickets" until it expired.
nodes: 3
ttl: 250ms
workload:
  script:
    A: [wait, work 0.3ttl, release]
    C: [after fault, poll 2.5ttl, work 0.3ttl, release, after A acquires, poll 0.3ttl, release]
faults:
  - {do: hold-reply, client: A, call: acquire, until: rival-granted}
expect: [orphan/warning]
