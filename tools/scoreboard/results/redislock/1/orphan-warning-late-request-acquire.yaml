lockrig: 1
about: A key that A left behind kept probe from "tickets" until it expired.
lock: redislock
nodes: 1
ttl: 250ms
workload:
  script:
    A: [after B acquires, acquire, release]
    B: [acquire, work 0.05ttl, after fault, release]
    C: [after fault, poll 2.5ttl, after A acquires, release]
faults:
  - {do: late-request, client: A, call: acquire, until: rival-released}
expect: [orphan/warning]
