lockrig: 2
about: D was granted a permit of "tickets" while both of its permits were still promised to A and B. B's clock was 275ms ahead.
permits: 2
nodes: 1
ttl: 250ms
workload:
  script:
    A: [acquire, after D finishes, release]
    B: [after A acquires, acquire, after D finishes, release]
    D: [after B acquires, poll 0.2ttl, release]
faults:
  - {do: client-clock, client: B, ahead: 1.1ttl}
expect: [double-holder/violation]
