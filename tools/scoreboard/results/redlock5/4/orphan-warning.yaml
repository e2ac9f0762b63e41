lockrig: 2
about: A key that A left behind kept A from "tickets" until it expired.
nodes: 4
ttl: 250ms
workload:
  script:
    A: [wait, work 0.3ttl, release]
    C: [after A acquires, after fault, poll 2.5ttl, work 0.3ttl, release]
faults:
  - {do: drop-reply, client: A, call: acquire}
expect: [orphan/warning]
