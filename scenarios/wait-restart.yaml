lockrig: 2
about: The replica has A's key, until the primary restarts empty and the replica copies it.
lock: replicated
topology: replica
ttl: 15s
workload:
  script:
    A: [acquire, work 1ms, after B finishes, release]
    B: [after fault, poll 0.8ttl, release]
faults:
  - {do: restart-primary, client: A, call: work}
expect: [double-holder/limit]
