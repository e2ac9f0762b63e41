lockrig: 1
about: A key that A left behind kept probe from "tickets" until it expired.
lock: redislock
nodes: 1
ttl: 250ms
workload:
  script:
    A: [acquire, work 1.2ttl, acquire, release]
faults:
  - {do: hold-request, client: A, call: acquire, nth: 2, until: expired}
expect: [orphan/warning]
