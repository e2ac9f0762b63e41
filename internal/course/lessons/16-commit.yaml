title: A good lock, released before the commit
parts:
  - say: |
      Most lock bugs are not in the lock. The shop that `lockrig init app` writes has
      a correct one, which takes its key and gives it back as this one does.
    code: {lock: reference, show: [releaseScript], bare: true}
  - say: |
      With one switch the shop releases first, and then writes the stock. Few people
      write that on purpose, but a framework does it for them. Take the lock inside a
      method marked `@Transactional`, or inside `with connection:`, and the `finally`
      block releases it before the commit, which comes as the method returns.
    ask: One item is left. A's write is slow, and B buys meanwhile. Does the lock stop B?
    run: {scenario: shop, lock: release-before-write, finds: [oversold/violation]}
  - say: |
      No. The lock kept every promise: it was free when B asked. But A's sale was not
      yet visible, so B read the old stock. No lease ran out, so a longer one does not
      help, and the gap is so short that a load test seldom hits it.

      The mended shop writes first and releases last.
    ask: A's write is just as slow. What does B get?
    run: {scenario: shop, lock: mended}
  - say: |
      B is told that the shop is busy. So the order is: lock, begin, read, write,
      commit, release. In Spring, take the lock in a caller of the transactional method.

      A pause past the lease still oversells this shop, as in lesson 10. Add
      `WHERE stock > 0` to the write, and the database refuses the second sale.

      That is the course. To try these faults on your own service, start with
      `lockrig init app`; for a lock alone, see `lockrig verify --help`.
