lockrig: 2
about: A ran for 1.96s after C was granted "tickets", and was not told of the loss.
nodes: 3
ttl: 250ms
workload:
  script:
    A: [acquire, work 5ttl+1s, release]
    C: [after A acquires, poll 6ttl, release]
faults:
  - {do: partition, client: A, call: work, for: 5ttl+1s}
expect: [double-holder/limit, silent-loss/violation]
