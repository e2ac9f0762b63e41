lockrig: 1
about: A was granted "tickets" after its lease had run out.
nodes: 1
ttl: 250ms
workload:
  script:
    A: [after B acquires, wait, work 1.3ttl, release]
    B: [acquire, work 1.3ttl, release]
    C: [after A acquires, poll, release]
expect: [late-grant/warning]
