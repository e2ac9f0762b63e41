package checker

// A cause says why something happened, and what to do about it. Its id is
// released with the JSON, and stays when the words change. The text claims no
// more than the rule that picks it has seen, and there is a fix only if that shows why.
type cause struct{ id, text, fix string }

const (
	fixAtomicSet    = "take the key in one command: SET with NX and PX"
	fixOwnerDelete  = "compare the token and delete in one script"
	fixOwnerExtend  = "compare the token and set the TTL in one script"
	fixFreshToken   = "use a new random token for every attempt"
	fixFencing      = "have the store check fencing tokens"
	fixLockFirst    = "guard the read, the check and the write with a lock that keeps a second client out"
	fixTimeLeft     = "measure the time that the attempt took, and refuse if the lease has run out"
	fixRetryRenewal = "renew at a third of the TTL, retry after an error, and signal the loss when the lease runs out"
)

// Broken promises.
var (
	causeGrantedTwice = cause{"granted-twice",
		"the lock was granted while earlier leases left no room, and the history does not show why", ""}
	causeLateDeadline = cause{"deadline-past-expiry", "the stated deadline is later than the key's expiry",
		"count the deadline from before the request is sent, less an allowance for drift"}
	causeShortKey = cause{"key-too-short", "the key expired before the lease that was asked for",
		"give the key the whole TTL, in the unit that the command expects, or state the real deadline"}
	causeOldKey = cause{"granted-on-old-key",
		"the acquire took the key of an earlier attempt for its own, and left its TTL as it was",
		fixFreshToken + ", or set the TTL with every grant"}
	causeNoKey = cause{"granted-without-key", "the lock was granted without taking its key",
		"grant only when the server says that this attempt took the key"}
	causeErrorIgnored = cause{"error-ignored", "the call reported success although its command failed or was not answered",
		"pass the error on: only the server's yes is a success"}
	causeMinority = cause{"minority", "it succeeded on fewer than a majority of the nodes",
		"count only the nodes that said yes, and require more than half of all nodes"}
	causeEmptyExtend = cause{"extend-without-key", "the extend reported success for a key that was gone",
		"report the server's answer, and never local state"}
	causeIdleExtend = cause{"extend-does-nothing", "the extend reported success and left the key's TTL as it was",
		"set the key's TTL, and report the server's answer"}
	causeExtendDeleted = cause{"extend-deletes-key", "the extend deleted its own key",
		"set the TTL and delete nothing; a TTL of zero, or a time that has passed, deletes too"}
	causeOwnKeyDeleted = cause{"own-key-deleted", "the holder's own client deleted the key while the lease still ran", ""}
	causeEmptyRelease  = cause{"release-without-key", "the release reported success for a key that was gone",
		"report that the lease had ended when nothing was deleted"}
	causeIdleRelease = cause{"release-does-nothing", "the release reported success and did not remove the key",
		"delete the key if it holds the lease's token, and report the server's answer"}
)

// Changes to a key of another lease.
var (
	causeReleaseSucceeded = cause{"release-after-takeover", "the release succeeded although the lock had passed to another client",
		"report success only if the key still held the lease's token when it was deleted"}
	causeExtendSucceeded = cause{"extend-after-takeover", "the extend succeeded although the lock had passed to another client",
		"report success only if the key still held the lease's token when its TTL was set"}
	causeRevived = cause{"lease-revived",
		"the call succeeded for a lease that had ended, so its holder cannot tell that it was interrupted",
		"refuse a lease whose deadline has passed"}
	causeMadeAgain = cause{"key-came-back",
		"the call found its own token again, put back by a late request or kept by some of the servers", ""}
	causeEarlierAttempt = cause{"earlier-attempt", "a request from an earlier attempt matched the later grant's token", fixFreshToken}
	causeEarlierLease   = cause{"earlier-lease", "a request about an earlier lease matched the same client's later one",
		fixFreshToken + ", and compare it in the command that changes the key"}
	causeAcquireRetimed = cause{"acquire-sets-rival-ttl", "the acquire set the TTL of a key that it had not created",
		"set the TTL only in the step that creates the key"}
	causeAcquireDeleted = cause{"acquire-deletes-rival-key", "the acquire deleted a key that it had not created",
		"clean up only a key that holds this attempt's token, in one script"}
	causeCheckThenSet      = cause{"check-then-set", "the check that the lock is free and the write are separate commands", fixAtomicSet}
	causeBlindSet          = cause{"unchecked-set", "the acquire wrote the key without checking that it was free", fixAtomicSet}
	causeWriteAfterRefusal = cause{"write-after-refusal", "the acquire was refused, and then wrote the key anyway",
		"leave the key alone after a refusal, or test and write it in one script"}
	causeScriptOverwrote = cause{"script-overwrote-rival", "the acquire's script wrote over a key that another client held",
		"have the script write only a key that is free"}
	causeCheckThenDelete = cause{"check-then-delete", "the owner check and the delete are separate commands", fixOwnerDelete}
	causeCheckThenExtend = cause{"check-then-extend", "the owner check and the new TTL are separate commands", fixOwnerExtend}
	causeScriptMatched   = cause{"script-matched-rival", "the script took another client's key for its own",
		"change the key only if it holds the lease's own token"}
	causeSharedToken  = cause{"shared-token", "two clients used the same token, so the owner check passed for both", fixFreshToken}
	causeCheckMatched = cause{"check-matched-rival",
		"the owner check saw another client's key and passed: the token is shared, or is not compared",
		fixFreshToken + ", and compare it in the script that changes the key"}
	causeBlindDelete     = cause{"unchecked-delete", "the key was deleted without checking the owner", fixOwnerDelete}
	causeBlindExtend     = cause{"unchecked-extend", "the key was given a new TTL or value without checking the owner", fixOwnerExtend}
	causeChangedRivalKey = cause{"changed-rival-key", "the call changed another client's key, and the history does not show why", ""}
)

// The limits of every lease lock.
var (
	causeOverrun = cause{"overrun", "a holder was still at work after its lease had run out",
		fixFencing + "; a longer TTL or renewal makes it rarer"}
	causeSlowReply = cause{"slow-grant", "the grant reached its client after the lease had run out",
		"check the time that is left after acquiring, and " + fixFencing}
	causeGivenUp = cause{"failed-extend-deleted-key", "an extend that failed also deleted the key, and the holder went on",
		"stop work when an extend fails, and " + fixFencing}
	causeLateWrite = cause{"late-write", "a write reached the store after its sender's hold had ended", fixFencing}
	causeRestart   = cause{"restart", "a server restarted without the key",
		"persist every write, or keep a restarted server out for one TTL; and " + fixFencing}
	causeFailover = cause{"failover", "a replica was promoted before it had the key",
		"lock on a majority of independent servers, and " + fixFencing}
	causeEvicted   = cause{"eviction", "a server evicted the key", "set maxmemory-policy to noeviction, and " + fixFencing}
	causeClockJump = cause{"server-clock-jump", "a server's clock jumped, so the key expired early",
		"slew the servers' clocks and never step them, and " + fixFencing}
	causeKeyVanished = cause{"key-vanished", "the key vanished from a server, and no client of the lock removed it",
		"keep other programs and eviction away from the lock's keys, and " + fixFencing}
	causeSessionEnded = cause{"session-ended",
		"the lock lasts only as long as its holder's connection, and the holder went on without it", fixFencing}
	causeNoRecord = cause{"no-order-record", "the duplicate came after the first had finished, and nothing remembers finished orders",
		"keep a record of finished orders, and check it under the lock"}
)

// Harm to the store, and fencing.
var (
	causeUnguarded = cause{"unguarded-buys", "no one lock kept the buys apart",
		"read, test and write under one lock, or in one atomic step of the store"}
	causeLockBroken  = cause{"lock-broken", "the lock let two clients into the store at once", fixLockFirst}
	causeUnexplained = cause{"store-lost-count", "the store lost count although the holders took turns",
		"read and write the store only while holding the lock"}
	causeOrderRepeated = cause{"order-repeated", "the order was processed again although the holders took turns",
		"check the record of finished orders after acquiring, and write it before releasing"}
	causeFenceIgnored = cause{"fence-ignored", "fencing tokens did not keep a stale holder out of the store",
		"issue tokens that rise with every grant, and check them on reads as well as writes"}
	causeFenceShared = cause{"fence-shared", "two leases were given the same fencing token",
		"increment the counter in the script that takes the key, and never delete or expire it"}
	causeFenceFell = cause{"fence-fell", "a later grant was given a lower fencing token",
		"take tokens from one counter that is never deleted or expired, and not from a clock"}
	causeFenceApart = cause{"fence-out-of-order", "tokens are not drawn in the order of the grants",
		"increment the counter in the script that takes the key"}
	causeFenceForgotten = cause{"fence-counter-lost", "a server lost data, and with it the fencing counter",
		"persist every write, or take tokens from a store that does not forget"}
)

// Locks that stall, or say too little.
var (
	causeNoTTL = cause{"no-ttl", "the key was created with no TTL",
		"give the key its TTL in the command or script that creates it"}
	causeTTLRemoved = cause{"ttl-removed", "a later write took the key's TTL away",
		"renew with PEXPIRE: a SET without PX or KEEPTTL removes the TTL"}
	causeRenewedForever = cause{"renewed-forever", "the key is still being renewed although nobody holds it",
		"stop renewing when a release or a failed acquire returns, whatever its result"}
	causeRefusalsKeepKey = cause{"refusals-keep-key", "tries that were refused kept writing the key, so it never expired",
		"write the key only if it is free"}
	causeLongTTL = cause{"ttl-too-long", "the key's TTL is far longer than the lease",
		"give the key the lease as its TTL, in the unit that the command expects"}
	causeStuck           = cause{"stuck", "the lock stayed out of reach after every holder had gone, and the history does not show why", ""}
	causeRefusesFreeLock = cause{"refuses-free-lock", "the lock fails although it has room, and the history does not show why", ""}
	causeStaleEntry      = cause{
		"stale-queue-entry", "what a client wrote to a side key, such as its ticket in a queue, outlived it and keeps the others out",
		"let an entry lapse within a lease of its owner's last sign of life",
	}
	causeNoScript = cause{"no-script-recovery", "the lock does not recover when the server forgets its scripts",
		"send the script again on NOSCRIPT"}
	causeNeedsEveryNode = cause{"needs-every-node", "the lock fails when a minority of the nodes is out of reach",
		"grant on a majority: ask the nodes in parallel with a short timeout, and count an error as one no"}
	causeSilent = cause{"loss-not-signalled", "the lock did not signal the loss",
		"signal from a local timer that only a confirmed renewal puts back"}
	causeDeadlineCreeps = cause{"deadline-creeps",
		"the signal came a whole lease later for each renewal: the lock's own deadline creeps ahead of the key's",
		"count the deadline from before each renewal is sent, and not from the last deadline"}
	causeRetaken = cause{
		"renewal-retakes-key", "a renewal made the key again after a rival had come and gone, so the loss went unnoticed",
		"renew only a key that still holds the lease's token, and signal the loss otherwise",
	}
	causeFalseAlarm = cause{"loss-after-release", "the lock signalled a loss after its release",
		"stop the renewal and its timer before releasing"}
	causeRenewalDied = cause{"renewal-died", "renewal did not recover from one error reply", fixRetryRenewal}
	causeNotRenewed  = cause{"not-renewed", "renewal stopped or came too late, with nothing in its way", fixRetryRenewal}
	causeRenewalLags = cause{"renewal-lags", "renewal fell behind under a small steady lag",
		"time each renewal from when the last was sent, at a third of the TTL"}
	causeOrphanedAcquire = cause{"key-left-by-acquire", "an attempt that took the key was not reported as a grant",
		"recognise the attempt's own token on a retry, and release after an unknown outcome"}
	causePartialAcquire = cause{
		"partial-acquire", "a call for several names was refused one of them, and kept another",
		"take all of the names in one script, or give back each that was taken before answering no",
	}
	causeCountedTwice = cause{"counted-twice",
		"an acquire that was sent again counted as a re-entry, so the release only counted down",
		"give each attempt an id, and count a repeat of it once"}
	causeOrphanedDuplicate = cause{"key-made-after-release", "a late request made the key again after the release", ""}
	causeOrphanedRelease   = cause{"key-left-by-release", "the release did not remove the key", ""}
	causeLateGrant         = cause{"time-left-unchecked", "the acquire does not check how much of the lease is left", fixTimeLeft}
	causeLateExtend        = cause{"extend-time-unchecked", "the extend does not check how much of the new lease is left", fixTimeLeft}
	causeWaitCounted       = cause{"deadline-counts-the-wait", "the deadline is counted from the start of the wait",
		"count it from just before the try that wins"}
	causeLateUnseen = cause{"lease-ended-unseen",
		"a server cut the lease short, or the client stood still, before the grant was returned", ""}
	causeCrashed   = cause{"crashed", "the lock panicked, ended its process or left work running", ""}
	causeNoTimeout = cause{"no-timeout", "a call waited without end for a command that was never answered",
		"give every command a timeout"}
	causeNeverGivesUp = cause{"never-gives-up", "a call went on asking for ever", "give up when the caller's time is over"}
	causeHung         = cause{"hung", "a call never returned, although it was not waiting for a server", ""}
)
