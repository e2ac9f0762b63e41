lockrig: 1
about: A was granted "tickets" after its lease had run out.
lock: redislock
nodes: 1
ttl: 250ms
workload:
  script:
    A: [wait, release]
    C: [after fault, poll 2.5ttl, after A acquires, release]
faults:
  - {do: hold-reply, client: A, call: acquire, until: rival-granted}
expect: [double-holder/limit]
