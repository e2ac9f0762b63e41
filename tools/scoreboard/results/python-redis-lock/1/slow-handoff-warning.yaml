lockrig: 1
about: A went on waiting for 1.02s after "tickets" was free.
nodes: 1
ttl: 1s
workload:
  script:
    A: [after B acquires, wait, work 0.3ttl, release]
    B: [acquire, work 0.3ttl, release]
    C: [after A acquires, after fault, poll 2.5ttl, work 0.3ttl, release]
faults:
  - {do: drop-reply, client: A, call: acquire, command: 3}
expect: [slow-handoff/warning]
