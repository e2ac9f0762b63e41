lockrig: 2
about: A key that A left behind kept C from "tickets" until it expired.
topology: sentinel
nodes: 1
ttl: 250ms
workload:
  script:
    A: [acquire, work 0.3ttl, release]
    C: [after fault, poll 2.5ttl, work 0.3ttl, release, after A acquires, poll 0.3ttl, release]
faults:
  - {do: drop-reply, client: A, call: acquire}
expect: [orphan/warning]
