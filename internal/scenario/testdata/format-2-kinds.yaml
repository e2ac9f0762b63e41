lockrig: 2
permits: 3
workload:
  script:
    A: [acquire shared, reenter, release, release]
    B: [wait shared 2ttl, release, poll shared, release]
