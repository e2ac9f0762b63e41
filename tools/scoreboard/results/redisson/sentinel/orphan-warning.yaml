lockrig: 2
about: A key that A left behind kept probe from "tickets" until it expired.
topology: sentinel
nodes: 1
ttl: 600ms
workload:
  script:
    A: [acquire, release, poll, work 0.3ttl, release]
    C: [after A acquires, after fault, poll 2.5ttl, work 0.3ttl, release]
faults:
  - {do: late-request, client: A, call: acquire, nth: 2, until: self-released}
expect: [orphan/warning]
