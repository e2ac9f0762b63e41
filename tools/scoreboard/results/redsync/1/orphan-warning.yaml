lockrig: 1
about: A key that A left behind kept probe from "tickets" until it expired.
lock: redsync
nodes: 1
ttl: 250ms
workload:
  script:
    A: [acquire, release]
    C: [after fault, after A acquires]
faults:
  - {do: hold-request, client: A, call: acquire, until: rival-released}
expect: [orphan/warning]
