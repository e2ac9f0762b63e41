lockrig: 1
about: A and C both held "tickets", after A's lease had ended.
nodes: 1
ttl: 500ms
workload:
  script:
    A: [acquire, work 1.2ttl, after C acquires, release]
    C: [after A acquires, poll, after A finishes, release]
expect: [double-holder/limit]
