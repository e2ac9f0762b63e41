lockrig: 2
about: The lock's slot moves to another shard while A holds it. The key moves too, so B waits its turn.
lock: reference
topology: cluster
ttl: 15s
workload:
  script:
    A: [acquire, work 1ms, after B is refused, extend, release]
    B: [after fault, acquire, after A releases, acquire, release]
faults:
  - {do: move-slot, client: A, call: work}
