title: Double clicks and redelivered messages
parts:
  - say: |
      A customer clicks Pay twice, and two servers each get a copy of the order.
      Each looks the order up, finds it unpaid, and charges the card. Nothing
      keeps them apart:
    code: {lock: flawed/none, show: [TryAcquire]}
    ask: There are 20 such orders. What happens to the first?
    run: {scenario: double-submit, lock: flawed/none, finds: [duplicate/violation, double-holder/violation]}
  - say: |
      It is charged twice. Take a lock named after the order, and only one of
      two copies that arrive together gets in. It is tempting to stop there, and
      drop the look-up. But this is all that a release does:
    code: {lock: reference, show: [releaseScript]}
    ask: The lock is correct, and there is no look-up. A queue delivers an order again, after the first copy is done. Does the lock stop it?
    run: {scenario: double-submit-late, lock: reference, finds: [duplicate/limit]}
  - say: |
      No. The key is gone, and with it all trace of the first copy. A lock means
      "not at the same time". It never means "only once".

      Record each finished order in the store, and look for that record while
      you hold the lock.
    ask: Does that stop the double click, the late copy, or both?
    compare:
      columns: [Copies, Processed]
      runs:
        - {label: "Double click, record only", scenario: double-submit, lock: flawed/none, finds: [duplicate/violation, double-holder/violation]}
        - {label: "Double click, lock and record", scenario: double-submit, lock: reference}
        - {label: "Late copy, lock only", scenario: double-submit-late, lock: reference, finds: [duplicate/limit]}
        - {label: "Late copy, lock and record", scenario: double-submit-recorded, lock: reference}
  - say: |
      Both: each of the 20 orders is processed once. Write the record in the
      same transaction as the work, or a crash can part them. A unique index on
      the order does the job of the lock and the record at once.
