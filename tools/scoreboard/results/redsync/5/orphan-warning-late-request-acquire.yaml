lockrig: 1
about: A key that A left behind kept probe from "tickets" until it expired.
lock: redsync
nodes: 5
ttl: 250ms
workload:
  script:
    A: [wait, release]
faults:
  - {do: late-request, client: A, call: acquire, until: self-released}
expect: [orphan/warning]
