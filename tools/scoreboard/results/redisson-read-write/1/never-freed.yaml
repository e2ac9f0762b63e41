lockrig: 2
about: probe could not acquire "tickets" for writing 6.51s after A had gone, although nobody held it.
nodes: 1
ttl: 600ms
workload:
  script:
    A: [acquire, release]
faults:
  - {do: cancel, client: A, call: acquire}
expect: [never-freed/violation]
