lockrig: 1
about: A went on waiting for 164ms after "tickets" was free.
lock: redsync
nodes: 5
ttl: 250ms
workload:
  script:
    A: [after B acquires, wait, release]
    B: [acquire, work 0.3ttl, release]
faults:
  - {do: hold-request, client: A, call: acquire, until: rival-granted}
expect: [slow-handoff/warning]
