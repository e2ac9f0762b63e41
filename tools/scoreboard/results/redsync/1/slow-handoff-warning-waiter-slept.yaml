lockrig: 1
about: A went on waiting for 165ms after "tickets" was free.
lock: redsync
nodes: 1
ttl: 250ms
workload:
  script:
    A: [after B acquires, wait, release]
    B: [acquire, work 0.3ttl, release]
    C: [after fault, poll 2.5ttl, after A acquires, release]
faults:
  - {do: error-reply, client: A, call: acquire}
expect: [double-holder/limit]
