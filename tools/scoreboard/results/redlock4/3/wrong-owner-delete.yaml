lockrig: 2
about: A's acquire deleted the key of its own later lease for "tickets".
nodes: 3
ttl: 250ms
workload:
  script:
    A: [after B acquires, wait 5ttl+1.5s, release]
    B: [acquire, work 0.3ttl, release]
faults:
  - {do: late-request, client: A, call: acquire, like: script 0f0f23, until: self-granted}
expect: [wrong-owner-delete/violation]
