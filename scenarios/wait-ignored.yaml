lockrig: 2
about: WAIT answers 0 and the lock tells A yes all the same. The primary dies, and B is granted the lock too.
lock: flawed/ignores-wait
topology: replica
ttl: 15s
workload:
  script:
    A: [poll 1ms, after B finishes, release]
    B: [after A acquires, poll 0.8ttl, release]
faults:
  - {do: stall-replica}
  - {do: kill-primary, client: B, call: acquire, for: 1ms}
expect: [double-holder/limit]
