lockrig: 1
about: A key that B left behind kept probe from "tickets" until it expired.
lock: redislock
nodes: 1
ttl: 250ms
seed: 16
workload:
  contention:
    clients: 2
    rounds: 4
    work: 0.01ttl..0.2ttl
    rest: 0s..0.3ttl
faults:
  - {do: cancel, client: B, at: 0.586ttl, optional: true}
  - {do: flush-scripts, at: 0.42ttl, optional: true}
expect: [orphan/warning]
