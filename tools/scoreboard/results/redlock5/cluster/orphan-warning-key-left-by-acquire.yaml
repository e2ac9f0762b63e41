lockrig: 2
about: A key that A left behind kept A from "tickets" until it expired.
topology: cluster
nodes: 1
ttl: 250ms
workload:
  script:
    A: [wait, work 0.3ttl, release]
    C: [after fault, poll 2.5ttl, work 0.3ttl, release, after A acquires, poll 0.3ttl, release]
faults:
  - {do: late-request, client: A, call: acquire, until: rival-released}
expect: [orphan/warning]
