lockrig: 2
about: A ran for 1.97s after C was granted "tickets", and was not told of the loss.
permits: 2
nodes: 1
ttl: 250ms
workload:
  script:
    A: [acquire, watch 5ttl+1s, release]
    C: [after A acquires, sleep 1.1ttl, poll 0.2ttl, after D acquires, release]
    D: [after A acquires, sleep 1.1ttl, poll 0.2ttl, after C acquires, release]
faults:
  - {do: partition, client: A, call: work, for: 5ttl+1s}
expect: [double-holder/limit, silent-loss/violation]
