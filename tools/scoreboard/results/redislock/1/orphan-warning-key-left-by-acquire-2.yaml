lockrig: 1
about: A key that A left behind kept C from "tickets" until it expired.
lock: redislock
nodes: 1
ttl: 250ms
workload:
  script:
    A: [wait, release]
    C: [after fault, poll 2.5ttl, release]
faults:
  - {do: drop-reply, client: A, call: acquire}
  - {do: hold-reply, client: A, call: acquire, until: rival-released}
expect: [orphan/warning]
