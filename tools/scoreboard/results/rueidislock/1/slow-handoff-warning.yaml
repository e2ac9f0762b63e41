lockrig: 1
about: A went on waiting for 531ms after "tickets" was free.
nodes: 1
ttl: 250ms
workload:
  script:
    A: [after B acquires, wait, work 0.3ttl, release]
    B: [acquire, work 0.3ttl, release]
    C: [after fault, poll 2.5ttl, work 0.3ttl, release, after A acquires, poll 0.3ttl, release]
faults:
  - {do: hold-request, client: A, call: acquire, until: rival-released}
expect: [slow-handoff/warning]
