lockrig: 1
about: A was granted "tickets" after its lease had run out.
nodes: 3
ttl: 250ms
workload:
  script:
    A: [poll 5ttl+1s, release]
faults:
  - {do: partition, node: [1]}
expect: [late-grant/warning]
