lockrig: 2
about: C went on waiting for 14.8s after "tickets" was free.
nodes: 4
ttl: 250ms
workload:
  script:
    A: [acquire, release]
    C: [after fault, poll 2.5ttl, release]
faults:
  - {do: hold-request, client: A, call: release, node: [1, 2], until: rival-granted}
expect: [unavailable/violation]
