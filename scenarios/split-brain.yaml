lockrig: 2
about: The primary is cut off with A and goes on granting, while B uses the replica that took its place.
lock: reference
topology: replica
ttl: 15s
workload:
  script:
    A: [acquire, release, poll 1ms, after B acquires, release]
    B: [after fault, poll 0.2ttl, after A acquires, after A acquires, release]
faults:
  - {do: isolate-primary, client: A, call: acquire, nth: 2}
expect: [double-holder/limit]
