title: What a replica cannot promise
parts:
  - say: |
      A primary need not die to be replaced. If it is only cut off, the rest promote
      its replica, and nobody can tell it so.
    ask: A is on the old primary's side of the split, and B on the other. Both ask for the lock. Who gets it?
    run: {scenario: split-brain, lock: reference, finds: [double-holder/limit]}
  - say: |
      Both do, each from its own primary. Now take the lock of the last lesson, which checks
      that a replica has its key.
    code: {lock: replicated, show: [writeAndWait], bare: true}
    ask: Does waiting for a replica help here?
    run: {scenario: split-brain, lock: replicated, whole: true}
  - say: |
      Yes: the old primary has no replica left to answer it. Nor has the new one, so
      nobody gets the lock until the two are joined again.

      Next the primary crashes, with no persistence, and its supervisor starts it again
      before anybody has missed it.
    ask: The replica has confirmed A's key. Is the key safe?
    run: {scenario: wait-restart, lock: replicated, finds: [double-holder/limit]}
  - say: |
      No. A replica copies its primary, even an empty one. Nor does `WAIT` help if
      the replica that is promoted is not the one that answered, or if a holder
      outlives its lease. It makes a lost key rare, and only the store can make one
      harmless.
