lockrig: 2
about: C's acquire of "tickets" succeeded although it had no key.
nodes: 1
ttl: 500ms
workload:
  script:
    B: [poll 1.5ttl, release]
    C: [after B finishes, poll 6ttl+2.5s, release]
  threads: true
faults:
  - {do: error-reply, client: B, call: release, optional: true}
expect: [false-success/violation]
