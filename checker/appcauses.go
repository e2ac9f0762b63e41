package checker

import (
	"slices"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/timeline"
)

const fixGuardedWrite = "have the database refuse it too: a conditional write, a unique key, or a fencing token"

// An application's mistakes.
var (
	causeEarlyRelease = cause{"release-before-commit", "the lock was released before the work was written and committed",
		"commit first and release last: take the lock outside the transaction"}
	causeEarlyRead = cause{"read-before-lock", "the state was read before the lock was taken",
		"take the lock first, and only then begin the transaction and read"}
	causeEarlyCheck = cause{"order-checked-before-lock", "the check for a repeated order came before the lock was taken",
		"look the order up after taking the lock, and record it before releasing"}
	causeSplitHold = cause{"lock-taken-twice", "the request let go of the lock half-way, and a rival came in before it took the lock again",
		"read, test and write under one hold of the lock"}
	causeWrongKey = cause{"wrong-key", "the two requests locked different keys",
		"name the key after what it protects, the same in every request and every copy"}
	causeRefusalIgnored = cause{"refusal-ignored", "a request went on although the lock was not granted to it",
		"test what the acquire returns, and answer busy unless it was granted"}
	causeLockErrorIgnored = cause{"lock-error-ignored", "a request went on although its acquire had failed with an error",
		"treat an error from Redis as a refusal"}
	causeNotAsked = cause{"lock-not-asked", "a request did its work without asking Redis for the lock that its rival took",
		"take the lock on every path that writes, with a lock object for each request"}
	causeSharedOwner = cause{"shared-owner", "two requests in one copy counted as one owner, so both were granted the lock",
		"give each request a token of its own"}
	causeRefusedRelease = cause{"release-after-refusal", "a request that had not been granted the lock released it",
		"release only after a grant, and " + fixOwnerDelete}
	causeStaleRelease  = cause{"release-after-expiry", "a request whose lease had run out released the next holder's lock", fixOwnerDelete}
	causeForeignDelete = cause{"rival-lock-deleted", "a request deleted the lock while another held it", fixOwnerDelete}
	causeNotExclusive  = cause{"key-overwritten", "a request wrote the lock's key while a rival held it", fixAtomicSet}
	causeFailedWrite   = cause{"write-error-ignored",
		"a call was answered with success although one of its requests to a server had failed",
		"answer with success only once the write is confirmed"}
	causeStockGrew = cause{"failed-buy-adds-stock",
		"a buy went on after one of its requests had failed, and the buys after it found more stock than there was",
		"give an item back only if it is known to have been taken, as a transaction's rollback does"}
	causeNoLock = cause{"no-lock", "no lock in Redis kept the two requests apart",
		"read, test and write under one lock in Redis, or in one atomic step of the database"}
	causeCallUnlocked = cause{"call-takes-no-lock", "one of the two calls takes no lock, so the other's does not keep it out",
		"take the same lock in every call that writes this state"}
	causeDifferentKeys = cause{"calls-lock-different-keys", "the two calls lock different keys, so neither keeps the other out",
		"name the key after the state that it protects, and not after the call"}
	causeWiderWrite = cause{"writes-beyond-lock", "a call wrote more than it had locked: the rival held the key for the rest",
		"lock all that a call writes, and take the keys in one fixed order"}
	causeShortLease = cause{"lease-shorter-than-work", "the lease is shorter than the work, so it runs out with no fault at all",
		"give the key a TTL well above the longest work, or renew it; check that the TTL is in the unit that the command takes"}
	causeKeyLeaked = cause{"lock-not-released", "a path through the call returns without releasing the lock",
		"release in a finally block, or with defer"}
	causeHalfDone = cause{"half-done",
		"a fault broke a call in the middle; only a transaction or an idempotent retry mends that, and no lock", ""}
	causeNoOrderCheck = cause{"order-not-checked", "the order was sold again after its first request had finished",
		"record each order with its sale, and look it up under the lock"}
	causeSaleUnseen = cause{"sale-not-seen", "a request did not see the work of one that had finished before it began", ""}
	causeUnseen     = cause{"unexplained", "no lease ran out and no key was lost, and the traffic does not show what went wrong", ""}
	causeInCrowd    = cause{causeUnseen.id, "no lease ran out and no key was lost; a crowd's traffic is too mixed to show the mistake", ""}
	causeCopyEnded  = cause{"copy-ended", "a copy of the application hung or ended its process after a fault",
		"give every request to a server a timeout, and handle the errors of its connection"}
)

// What any lock lets happen, given a delay as long as its lease.
var (
	causeOutlasted = cause{causeOverrun.id,
		"a request that is paused or slow for longer than its lease goes on to write after a rival has", ""}
	causeLatecomer = cause{"lock-left-to-expire",
		"only the key says that the work is done, so a request that is slower than the lease takes the lock and does it again",
		"under the lock, read again whether the work is still to do"}
)

func mistake(why cause, culprit timeline.EventID, evidence ...timeline.EventID) *explanation {
	return &explanation{severity: Violation, why: why, key: none, culprit: culprit, evidence: evidence}
}

func limit(why cause, culprit timeline.EventID, evidence ...timeline.EventID) *explanation {
	why.fix = fixGuardedWrite
	return &explanation{severity: Limit, why: why, key: none, culprit: culprit, evidence: evidence}
}

// explain says whose fault a harm is, and names the requests that show it. It is nil if the machine may be to blame.
func (a *appJudge) explain(h *harm) (*explanation, []*timeline.Request) {
	last := h.parties[max(len(h.parties)-2, 0):]
	excuse, stalled := a.excuse(h)
	broken := slices.IndexFunc(h.parties, a.isBroken)
	halfDone := broken >= 0 && h.halfDone && !slices.ContainsFunc(h.parties, a.wasRobbed)
	switch {
	case stalled:
		a.doubt("a lease was lost with no fault, as after a stall of the machine")
		return nil, nil
	// A lease that is too short shows in the runs with no fault, where no broken call could be the cause.
	case excuse != nil && (!halfDone || excuse.severity == Limit && hadRivals(h.parties)):
		return excuse, last
	case halfDone:
		r := h.parties[broken]
		cut := slices.IndexFunc(r.Work, a.Failed)
		blame := &explanation{severity: Warning, why: causeHalfDone, key: none, culprit: a.Clients[r.Client].Crash}
		if cut >= 0 {
			blame.culprit, blame.evidence = r.Work[cut], []timeline.EventID{a.FaultOnCommand(r.Work[cut])}
		}
		return blame, append([]*timeline.Request{r}, last...)
	case len(a.requests) > scriptRequests && a.Header.KeysPerNode == 0:
		return mistake(causeNoLock, none), last
	case len(a.requests) > scriptRequests:
		return mistake(causeInCrowd, none), last
	}
	overlapped := false
	for i, y := range slices.Backward(h.parties) {
		for _, x := range slices.Backward(h.parties[:i]) {
			if x.Background != y.Background || x.Done < a.At[y.Invoke] || y.Done < a.At[x.Invoke] {
				continue
			}
			overlapped = true
			if blame := a.explainPair(h.anomaly, x, y); blame != nil {
				return blame, []*timeline.Request{x, y}
			}
		}
	}
	if overlapped || len(last) == 0 {
		return mistake(causeUnseen, none), last
	}
	return a.explainInTurn(h), last
}

// explainPair names the mistake by which two requests were at work together, or is nil if the order of events does not show it.
func (a *appJudge) explainPair(anomaly Anomaly, x, y *timeline.Request) *explanation {
	if y.Invoke < x.Invoke {
		x, y = y, x
	}
	if x.Blurred || y.Blurred {
		return nil
	}
	for _, hold := range slices.Concat(x.Holds, y.Holds) {
		switch {
		case a.wasDeletedByRival(hold):
			why, _ := a.whyDeleted(hold)
			return mistake(why, hold.Ended)
		case a.Detail(hold.First).Change != history.Overwritten:
		case x.Copy == y.Copy:
			return mistake(causeSharedOwner, hold.First)
		default:
			return mistake(causeNotExclusive, hold.First)
		}
	}
	switch {
	case a.Header.KeysPerNode == 0, x.Asks == nil && y.Asks == nil:
		return mistake(causeNoLock, none)
	case y.Holds == nil:
		return a.explainUnlocked(y, x)
	case x.Holds == nil:
		return a.explainUnlocked(x, y)
	}
	for _, hold := range x.Holds {
		switch i := slices.IndexFunc(y.Holds, func(other *timeline.Ownership) bool { return other.RedisKey == hold.RedisKey }); {
		case i < 0:
		case hold.First < y.Holds[i].First:
			return a.explainHandover(anomaly, x, y, hold, y.Holds[i])
		default:
			return a.explainHandover(anomaly, y, x, y.Holds[i], hold)
		}
	}
	return a.explainKeys(x, y)
}

// explainKeys is for two requests that held no key in common.
func (a *appJudge) explainKeys(x, y *timeline.Request) *explanation {
	for _, r := range []*timeline.Request{x, y} {
		if r.Reply != none && a.Detail(r.Reply).RedisKey != "" {
			return mistake(causeWiderWrite, r.Holds[0].First)
		}
	}
	switch {
	case x.Name != y.Name:
		return mistake(causeDifferentKeys, y.Holds[0].First)
	case len(x.Holds) != len(y.Holds):
		// A request that took one of two locks may have been refused the other.
		return nil
	}
	return mistake(causeWrongKey, y.Holds[0].First)
}

// explainInTurn is for requests of which each began after the one before had finished.
func (a *appJudge) explainInTurn(h *harm) *explanation {
	for _, r := range a.requests {
		i := slices.IndexFunc(r.Work, a.Failed)
		switch {
		case i < 0:
		case r.Outcome == timeline.Sold:
			return mistake(causeFailedWrite, r.Work[i], r.Invoke, a.FaultOnCommand(r.Work[i]), r.Reply)
		case h.anomaly == Oversold && i < len(r.Work)-1:
			return mistake(causeStockGrew, r.Work[i], r.Invoke, a.FaultOnCommand(r.Work[i]), r.Reply)
		}
	}
	// A worker's key that is never released goes on saying that the work is done, until a fault takes it.
	for _, r := range h.parties {
		for _, hold := range r.Holds {
			if r.Background && hold.Ended != none && a.Detail(hold.Ended).Client == "" && a.faultDuring(hold.From, hold.Gone) {
				return limit(causeLatecomer, hold.Ended)
			}
		}
	}
	if h.anomaly == Duplicate {
		return mistake(causeNoOrderCheck, h.parties[len(h.parties)-1].Invoke)
	}
	return mistake(causeSaleUnseen, none)
}

// explainUnlocked is nil for a request that was refused and stopped there, and so had no part.
func (a *appJudge) explainUnlocked(r, rival *timeline.Request) *explanation {
	switch {
	case r.Asks == nil && r.Name != rival.Name:
		return mistake(causeCallUnlocked, r.Invoke)
	case r.Asks == nil:
		return mistake(causeNotAsked, r.Invoke)
	case r.Background && a.WorkUnlocked(r) == 0:
		return nil
	}
	// What it sent after its work began is its release.
	ask := r.Asks[0]
	for _, id := range r.Asks[1:] {
		if a.Detail(id).Text == a.Detail(ask).Text || a.Detail(ask).Position == 0 && !r.Background {
			ask = id
		}
	}
	if a.Failed(ask) {
		return mistake(causeLockErrorIgnored, ask, a.FaultOnCommand(ask))
	}
	return mistake(causeRefusalIgnored, ask)
}

// explainHandover is for two requests that held one key in turn. Either the first wrote after its hold or the
// second read before its own, and one of those is ruled out only if the other request kept wholly clear of it.
func (a *appJudge) explainHandover(anomaly Anomaly, first, second *timeline.Request, earlier, later *timeline.Ownership) *explanation {
	released := a.endOf(earlier)
	retakes := func(again *timeline.Ownership) bool { return again.Key == later.Key && again.First > later.First }
	if !first.Background && slices.ContainsFunc(first.Holds, retakes) {
		return mistake(causeSplitHold, earlier.Ended)
	}
	late, read := timeline.EventID(none), timeline.EventID(none)
	if i := slices.IndexFunc(first.Work, func(id timeline.EventID) bool { return a.At[id] > later.From }); i >= 0 {
		late = first.Work[i]
	}
	for _, id := range a.WorkOnState(second) {
		if a.Detail(id).Forwarded < released {
			read = id
		}
	}
	switch {
	case released < a.At[second.Invoke], late != none && read == none && a.Detail(late).Sent > released:
		return mistake(causeEarlyRelease, earlier.Ended, late)
	case first.Done > later.From || !a.wasHeldBefore(second, later, first):
		return nil
	case anomaly == Duplicate:
		return mistake(causeEarlyCheck, read, earlier.Ended)
	}
	return mistake(causeEarlyRead, read, earlier.Ended)
}

// wasHeldBefore reports whether a fault kept a request from its grant until its rival had ended.
func (a *appJudge) wasHeldBefore(r *timeline.Request, grant *timeline.Ownership, rival *timeline.Request) bool {
	return slices.ContainsFunc(a.Faults, func(f timeline.Fault) bool {
		return f.Client == a.Name(r.Client) && f.Start < grant.From && f.Stop > rival.Ended
	})
}
