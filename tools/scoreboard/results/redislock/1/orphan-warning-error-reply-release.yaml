lockrig: 1
about: A key that A left behind kept probe from "tickets" until it expired.
lock: redislock
nodes: 1
ttl: 250ms
workload:
  script:
    A: [acquire, release]
faults:
  - {do: error-reply, client: A, call: release}
expect: [orphan/warning]
