title: Waiting for replicas
parts:
  - say: |
      `WAIT 1 1000` blocks until one replica has this connection's writes, or for a
      second. It looks like the cure for lesson 12.

      The simulator has no replica, so the runs of this lesson and the next were
      recorded on real servers. With redis-server on your PATH, their commands make
      them anew.
    code: {lock: flawed/ignores-wait, show: [setAndWait]}
    ask: Replication has stalled when A asks for the lock, and then the primary dies. Can B get the lock while A holds it?
    run: {scenario: wait-ignored, lock: flawed/ignores-wait, finds: [double-holder/limit]}
  - say: |
      It can. `WAIT` gave up after its second and answered 0, which is no error, and
      it does not undo the write. The lock has to check the count, and take its key
      back if that is too low.
    code: {lock: replicated, show: [writeAndWait]}
    ask: The same faults again. What is A told?
    run: {scenario: wait-helps, lock: replicated, whole: true}
  - say: |
      That it failed, so nobody was promised the key that the failover lost. The
      price is no locks at all while the replica is away.
