lockrig: 2
about: A shard's primary dies before its replica has A's key. The cluster promotes the replica, and B finds it.
lock: reference
topology: cluster
ttl: 15s
workload:
  script:
    A: [poll 1ms, after B finishes, release]
    B: [after A acquires, poll 0.8ttl, release]
faults:
  - {do: stall-replica}
  - {do: kill-primary, client: B, call: acquire, for: 1ms}
expect: [double-holder/limit]
