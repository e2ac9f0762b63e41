lockrig: 2
about: C was granted "tickets" while A had 582ms of its lease left.
topology: cluster
nodes: 1
ttl: 600ms
workload:
  script:
    A: [acquire, release, poll, work 0.3ttl, release]
    C: [after A acquires, after A acquires, poll 2.5ttl, release]
faults:
  - {do: late-request, client: A, call: release, until: self-granted}
expect: [double-holder/violation, wrong-owner-delete/violation]
