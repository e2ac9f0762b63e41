lockrig: 1
about: A went on waiting for 216ms after "tickets" was free.
nodes: 3
ttl: 250ms
workload:
  script:
    A: [poll 5ttl+1s, release]
faults:
  - {do: link-down, node: [1]}
expect: [slow-handoff/warning]
