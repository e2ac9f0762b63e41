lockrig: 2
about: A was granted "tickets" after its lease had run out.
nodes: 4
ttl: 250ms
workload:
  script:
    A: [acquire, release]
    C: [after faults, sleep 0.1ttl, poll, after A finishes, release]
faults:
  - {do: hold-reply, client: A, call: acquire, command: last, until: rival-granted}
expect: [double-holder/limit]
