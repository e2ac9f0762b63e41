lockrig: 1
about: probe could not acquire "tickets" 2.23s after every fault had healed and every holder had gone.
nodes: 1
ttl: 600ms
workload:
  script:
    A: [acquire, release]
    B: [after A finishes, poll 1.5ttl, release]
    C: [after B finishes, poll 6ttl+2.5s, release]
faults:
  - {do: cancel, client: A, call: acquire, optional: true}
expect: [never-freed/violation]
