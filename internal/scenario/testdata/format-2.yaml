# A sample of format 2. It never changes: every later lockrig has to open it whole.
lockrig: 2
about: A topology, and a fault that needs one.
lock: reference
topology: sentinel
workload:
  script:
    A: [acquire, work 0.5ttl, release]
faults:
  - {do: kill-primary, client: A, call: work}
