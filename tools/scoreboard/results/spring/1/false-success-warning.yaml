lockrig: 1
about: A's release of "tickets" succeeded although it had no key.
nodes: 1
ttl: 500ms
workload:
  script:
    A: [acquire, work 1.2ttl, acquire, release]
    C: [after fault, poll 2.5ttl, work 0.3ttl, release, after A acquires, poll 0.3ttl, release]
faults:
  - {do: hold-reply, client: A, call: acquire, nth: 2, until: rival-granted}
expect: [double-holder/limit]
