package shop;

/** What the shop does wrong, as the variable MISTAKE says: release-before-commit, and so on. */
enum Mistake {
  NONE,
  /** The lock is taken and released inside a transactional method. */
  RELEASE_BEFORE_COMMIT,
  /** The stock is checked first, and only the write is under the lock. */
  READ_BEFORE_LOCK,
  /** Each order has a lock of its own. */
  WRONG_KEY,
  /** Nobody looks at what tryLock returns. */
  IGNORE_REFUSAL,
  /** The finally block calls forceUnlock, whoever holds the lock. */
  RELEASE_AFTER_REFUSAL
}
