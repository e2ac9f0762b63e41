lockrig: 1
about: C was granted "tickets" with fencing token 1, after A had been given 1.
nodes: 1
ttl: 600ms
workload:
  script:
    A: [acquire, work 0.3ttl, release]
    C: [after A acquires, after fault, poll 2.5ttl, work 0.3ttl, release]
faults:
  - {do: restart, client: A, call: release}
expect: [stale-fence/limit]
