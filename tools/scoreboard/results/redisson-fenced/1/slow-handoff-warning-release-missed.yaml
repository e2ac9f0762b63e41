lockrig: 2
about: A went on waiting for 896ms after "tickets" was free.
nodes: 1
ttl: 600ms
workload:
  script:
    A: [after B acquires, wait 5ttl+1.5s, work 0.3ttl, release]
    B: [acquire, work 0.3ttl, release]
    C: [after A acquires, after fault, poll 2.5ttl, work 0.3ttl, release]
faults:
  - {do: error-reply, client: A, call: acquire, like: SUBSCRIBE}
expect: [slow-handoff/warning]
