title: A watchdog, and a pause
parts:
  - say: |
      First the trouble in its plainest form: a 1 s lease and 3 s of work.
    run: {scenario: long-job, lock: reference, finds: [double-holder/limit]}
  - say: |
      A watchdog is a loop beside the work that extends the lease, here about
      three times in each TTL. If the process dies, the loop dies with it.
    code: {lock: renewing, show: [renew]}
    ask: Same lease, same work. When does B get the lock?
    run: {scenario: long-job, lock: renewing}
  - say: |
      When A is done. But a process can stop without dying: a long garbage
      collection, a frozen container, a virtual machine on the move. Such a pause
      stops the watchdog too.
    ask: A reads that one ticket is left, and is paused as it sends its write. B wants the ticket. Does the watchdog save the sale?
    run: {scenario: watchdog-paused, lock: renewing, finds: [oversold/limit]}
  - say: |
      No. The lock even signals the loss (a simulated pause holds a client's
      traffic and not its timers), and it does not help: A had already decided
      to write.

      Checking the lock just before the write only moves the gap, since the pause
      can fall between the check and the write. The client cannot mend this. The
      store has to.
