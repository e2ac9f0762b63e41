lockrig: 2
about: A key that A left behind kept C from "tickets" until it expired.
nodes: 1
ttl: 600ms
workload:
  script:
    A: [acquire, work 0.3ttl, release]
    C: [after A acquires, after fault, poll 2.5ttl, work 0.3ttl, release]
faults:
  - {do: late-request, client: A, call: acquire, until: expired}
expect: [orphan/warning]
