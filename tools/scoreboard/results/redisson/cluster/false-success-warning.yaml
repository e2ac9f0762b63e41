lockrig: 2
about: A's acquire of "tickets" succeeded although too few replicas had its key.
topology: cluster
nodes: 1
ttl: 6s
workload:
  script:
    A: [acquire, release, poll 0.8ttl, after B acquires, release]
    B: [after fault, poll 0.8ttl, after A acquires, after A acquires, release]
faults:
  - {do: isolate-primary, client: A, call: acquire, nth: 2}
expect: [double-holder/limit]
