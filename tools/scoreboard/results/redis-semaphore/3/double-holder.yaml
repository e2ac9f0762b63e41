lockrig: 2
about: C was granted "tickets" while A had 154ms of its lease left.
nodes: 3
ttl: 250ms
workload:
  script:
    A: [after B acquires, wait 5ttl+1.5s, work 0.3ttl, release]
    B: [acquire, work 0.3ttl, release]
    C: [after A acquires, after fault, poll 2.5ttl, release]
faults:
  - {do: late-request, client: A, call: acquire, like: script 715792, until: self-granted}
expect: [double-holder/violation, wrong-owner-delete/violation]
