lockrig: 2
about: A's release deleted the key of its own later lease for "tickets".
topology: sentinel
nodes: 1
ttl: 600ms
workload:
  script:
    A: [acquire, release, poll, release]
faults:
  - {do: late-request, client: A, call: release, until: self-granted}
expect: [wrong-owner-delete/violation]
