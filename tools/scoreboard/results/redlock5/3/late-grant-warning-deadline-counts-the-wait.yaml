lockrig: 2
about: B was granted "tickets", and told that its lease had run out.
nodes: 3
ttl: 250ms
workload:
  script:
    A: [acquire, sleep 0.1ttl, work 1ms]
    B: [after A asks, wait 5ttl+1.5s]
faults:
  - {do: crash, client: A, call: work, optional: true}
expect: [late-grant/warning]
