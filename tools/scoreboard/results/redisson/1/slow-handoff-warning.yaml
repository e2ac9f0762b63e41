lockrig: 1
about: A went on waiting for 2.78s after "tickets" was free.
nodes: 1
ttl: 600ms
workload:
  script:
    A: [acquire, work 0.3ttl, release]
    C: [after fault, poll 2.5ttl, work 0.3ttl, release, after A acquires, poll 0.3ttl, release]
faults:
  - {do: late-request, client: A, call: acquire, until: rival-granted}
expect: [slow-handoff/warning]
