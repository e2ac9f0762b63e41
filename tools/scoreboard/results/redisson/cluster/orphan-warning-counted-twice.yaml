lockrig: 2
about: A key that A left behind kept probe from "tickets" until it expired.
topology: cluster
nodes: 1
ttl: 600ms
workload:
  script:
    A: [acquire, reenter, work 0.1ttl, release, work 0.15ttl, release]
    C: [after A acquires, poll 2.5ttl, work 0.3ttl, release]
faults:
  - {do: late-request, client: A, call: acquire, nth: 2, until: rival-granted}
expect: [orphan/warning]
