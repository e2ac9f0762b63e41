lockrig: 2
about: A was granted "tickets" after its lease had run out.
topology: sentinel
nodes: 1
ttl: 600ms
workload:
  script:
    A: [after B acquires, acquire, work 0.1ttl, release]
    B: [acquire, after fault, release]
    C: [after faults, poll 1.5ttl, after A finishes, release]
faults:
  - {do: hold-request, client: A, call: acquire, command: 2, until: holder-released, optional: true}
  - {do: hold-request, client: A, call: acquire, command: 4, until: rival-granted}
expect: [double-holder/limit]
