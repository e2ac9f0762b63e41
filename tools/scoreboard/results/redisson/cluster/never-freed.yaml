lockrig: 2
about: probe could not acquire "tickets" 2.28s after every fault had healed and every holder had gone.
topology: cluster
nodes: 1
ttl: 600ms
workload:
  script:
    A: [acquire, release]
faults:
  - {do: cancel, client: A, call: acquire}
expect: [never-freed/violation]
