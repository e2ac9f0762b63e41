package checker

import (
	"cmp"
	"slices"
	"time"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/timeline"
	"github.com/lockrig/lockrig/nemesis"
)

const fixGuardedWrite = "have the database refuse it too: a conditional write such as WHERE stock > 0, a unique order, or a fencing token"

// An application's mistakes.
var (
	causeEarlyRelease = cause{"release-before-commit", "the lock was released before the sale was written and committed",
		"commit first and release last: take the lock outside the transaction"}
	causeEarlyRead = cause{"read-before-lock", "the stock was read before the lock was taken",
		"take the lock first, and only then begin the transaction and read the stock"}
	causeEarlyCheck = cause{"order-checked-before-lock", "the check for a repeated order came before the lock was taken",
		"look the order up after taking the lock, and record it before releasing"}
	causeSplitHold = cause{"lock-taken-twice", "the request let go of the lock half-way, and a rival sold before it took the lock again",
		"read, test and write under one hold of the lock"}
	causeWrongKey = cause{"wrong-key", "the two requests locked different keys",
		"name the key after what it protects, the same in every request and every copy"}
	causeRefusalIgnored = cause{"refusal-ignored", "a request went on although the lock was not granted to it",
		"test what the acquire returns, and answer busy unless it was granted"}
	causeLockErrorIgnored = cause{"lock-error-ignored", "a request went on although its acquire had failed with an error",
		"treat an error from Redis as a refusal"}
	causeNotAsked = cause{"lock-not-asked", "a request sold without asking Redis for the lock that its rival took",
		"take the lock on every path that sells, with a lock object for each request"}
	causeSharedOwner = cause{"shared-owner", "two requests in one copy counted as one owner, so both were granted the lock",
		"give each request a token of its own"}
	causeRefusedRelease = cause{"release-after-refusal", "a request that had not been granted the lock released it",
		"release only after a grant, and " + fixOwnerDelete}
	causeStaleRelease  = cause{"release-after-expiry", "a request whose lease had run out released the next holder's lock", fixOwnerDelete}
	causeForeignDelete = cause{"rival-lock-deleted", "a request deleted the lock while another held it", fixOwnerDelete}
	causeNotExclusive  = cause{"key-overwritten", "a request wrote the lock's key while a rival held it", fixAtomicSet}
	causeFailedWrite   = cause{"write-error-ignored", "a buy was answered as sold although one of its requests to a server had failed",
		"answer sold only once the write is confirmed"}
	causeStockGrew = cause{"failed-buy-adds-stock", "a buy went on after one of its requests had failed, and the buys after it found more stock than there was",
		"give an item back only if it is known to have been taken, as a transaction's rollback does"}
	causeNoLock = cause{"no-lock", "no lock in Redis kept the two requests apart",
		"read, test and write under one lock in Redis, or in one atomic step of the database"}
	causeNoOrderCheck = cause{"order-not-checked", "the order was sold again after its first request had finished",
		"record each order with its sale, and look it up under the lock"}
	causeSaleUnseen = cause{"sale-not-seen", "a request did not see a sale that had finished before it began", ""}
	causeUnseen     = cause{"unexplained", "no lease ran out and no key was lost, and the traffic does not show what went wrong", ""}
	causeInCrowd    = cause{causeUnseen.id, "no lease ran out and no key was lost; a crowd's traffic is too mixed to show the mistake", ""}
	causeCopyEnded  = cause{"copy-ended", "a copy of the application hung or ended its process after a fault",
		"give every request to a server a timeout, and handle the errors of its connection"}
)

var causeOutlasted = cause{causeOverrun.id, "a request that is paused or slow for longer than its lease goes on to sell after a rival has", ""}

func mistake(why cause, culprit timeline.EventID, evidence ...timeline.EventID) *explanation {
	return &explanation{severity: Violation, why: why, key: none, culprit: culprit, evidence: evidence}
}

func limit(why cause, culprit timeline.EventID, evidence ...timeline.EventID) *explanation {
	why.fix = fixGuardedWrite
	return &explanation{severity: Limit, why: why, key: none, culprit: culprit, evidence: evidence}
}

// takeoverAge is the shortest lease that is believed of a key with no TTL, whose deadline the clients compare.
const takeoverAge = time.Second

// excuse is what would have let a correct application come to harm by then, or nil.
func (a *appJudge) excuse(harm timeline.EventID) *explanation {
	if f := a.DataLoss(0, longAgo, a.At[harm]); f != nil {
		why := causeRestart
		switch {
		case f.Effect == nemesis.EvictsKeys:
			why = causeEvicted
		case f.Effect == nemesis.ExpiresKeys:
			why = causeClockJump
		case nemesis.Kind(f.Fault).OnTopology() && f.Fault != string(nemesis.RestartPrimary):
			why = causeFailover
		}
		return limit(why, f.Event)
	}
	for _, id := range a.KeyChanges {
		switch change := a.Detail(id).Change; {
		case change == history.Forgotten || change == history.Shortened:
			return limit(causeKeyVanished, id)
		case change == history.Expired && a.interrupted(id):
			return limit(causeOutlasted, id)
		}
	}
	for _, hold := range a.Ownerships() {
		if !hold.Expires && hold.Ended != none && a.byRival(hold) && hold.Gone-hold.From >= takeoverAge {
			return limit(causeOutlasted, hold.Ended)
		}
	}
	if late := a.lateWrite(); late != none {
		return limit(causeLateWrite, late, a.FaultOnCommand(late))
	}
	return nil
}

// interrupted reports whether a key that expired may still have had a request at work under it.
func (a *appJudge) interrupted(expiry timeline.EventID) bool {
	for _, r := range a.requests {
		if slices.ContainsFunc(r.Holds, func(hold *timeline.Ownership) bool { return hold.Ended == expiry }) {
			return r.Blurred || a.doneAt(&r) >= a.At[expiry]
		}
	}
	return true
}

// lateWrite is work that may have landed after its sender had given up on it, or none.
func (a *appJudge) lateWrite() timeline.EventID {
	for _, id := range a.Commands {
		if e, d := &a.Events[id], a.Detail(id); e.Key == "" && e.Type == history.Info && d.Forwarded != 0 && d.Fault != string(nemesis.DropReply) && a.Failed(id) {
			return id
		}
	}
	for _, r := range a.withOutcome(timeline.MaybeSold) {
		for _, hold := range r.Holds {
			for _, id := range r.Work {
				if released := a.endOf(hold); a.Detail(id).Sent < released && released < a.At[id] && !a.isEcho(r) {
					return id
				}
			}
		}
	}
	return none
}

// doneAt is when a request had its answer, and its work had too.
func (a *appJudge) doneAt(r *timeline.Request) time.Duration {
	done := a.Time(r.Reply)
	for _, id := range r.Work {
		done = max(done, a.At[id])
	}
	return done
}

// endOf is the earliest that a hold can have ended.
func (a *appJudge) endOf(hold *timeline.Ownership) time.Duration {
	if hold.Ended == none {
		return forever
	}
	return cmp.Or(a.Detail(hold.Ended).Forwarded, hold.Gone)
}

// byRival reports whether another request surely ended a hold. Within one copy the sender
// is only inferred, so a command with the holder's own token is taken for the holder's.
func (a *appJudge) byRival(hold *timeline.Ownership) bool {
	made, ended := a.Detail(hold.First), a.Detail(hold.Ended)
	if ended.Client == "" || ended.Copy != made.Copy {
		return ended.Client != ""
	}
	return ended.Nth > 0 && made.Nth > 0 && ended.Client != made.Client && !a.readTrespass(hold.Ended, hold).sameToken
}

func (a *appJudge) wasDeletedByRival(hold *timeline.Ownership) bool {
	return hold.Ended != none && a.Detail(hold.Ended).Change == history.Deleted && a.byRival(hold) && hold.Gone-hold.From < a.leaseOf(hold)
}

func (a *appJudge) leaseOf(hold *timeline.Ownership) time.Duration {
	if !hold.Expires {
		return takeoverAge
	}
	return a.Detail(hold.Set).Forwarded - hold.From + a.Events[hold.Set].TTL
}

// whyDeleted explains a rival's delete, with that rival's own earlier hold if it had one.
func (a *appJudge) whyDeleted(hold *timeline.Ownership) (cause, *timeline.Ownership) {
	by := a.Detail(hold.Ended)
	for _, earlier := range slices.Backward(a.Ownerships()) {
		made := a.Detail(earlier.First)
		switch {
		case earlier.First > hold.First || earlier.Key != hold.Key || made.Copy != by.Copy || earlier.Ended == none:
		case by.Nth == 0:
			return causeForeignDelete, nil
		case made.Client != by.Client || made.Nth != by.Nth:
		case a.Detail(earlier.Ended).Client == "":
			return causeStaleRelease, earlier
		default:
			return causeForeignDelete, earlier
		}
	}
	if by.Nth == 0 {
		return causeForeignDelete, nil
	}
	return causeRefusedRelease, nil
}

// explainPair names the mistake by which two requests both sold, or is nil if the order of events does not show it.
func (a *appJudge) explainPair(anomaly Anomaly, x, y *timeline.Request) *explanation {
	if y.Invoke < x.Invoke {
		x, y = y, x
	}
	if x.Blurred || y.Blurred {
		return nil
	}
	if a.doneAt(x) < a.At[y.Invoke] {
		return a.explainInTurn(anomaly, x, y)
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
	case a.Header.KeysPerNode == 0:
		return mistake(causeNoLock, none)
	case y.Holds == nil:
		return a.explainUnlocked(y)
	case x.Holds == nil:
		return a.explainUnlocked(x)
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
	// A request that took one of two locks may have been refused the other.
	if len(x.Holds) != len(y.Holds) {
		return nil
	}
	return mistake(causeWrongKey, y.Holds[0].First)
}

// explainInTurn is for a request that began after the first had finished.
func (a *appJudge) explainInTurn(anomaly Anomaly, first, second *timeline.Request) *explanation {
	if i := slices.IndexFunc(first.Work, a.Failed); i >= 0 && first.Outcome == timeline.Sold {
		return mistake(causeFailedWrite, first.Work[i], a.FaultOnCommand(first.Work[i]))
	}
	if anomaly == Duplicate {
		return mistake(causeNoOrderCheck, second.Invoke)
	}
	for _, r := range a.requests {
		if i := slices.IndexFunc(r.Work, a.Failed); i >= 0 && i < len(r.Work)-1 && r.Outcome != timeline.Sold && a.doneAt(&r) < a.At[first.Invoke] {
			return mistake(causeStockGrew, r.Work[i], r.Invoke, a.FaultOnCommand(r.Work[i]), r.Reply)
		}
	}
	return mistake(causeSaleUnseen, none)
}

func (a *appJudge) explainUnlocked(r *timeline.Request) *explanation {
	if r.Asks == nil {
		return mistake(causeNotAsked, r.Invoke)
	}
	// What it sent after its work began is its release.
	ask := r.Asks[0]
	for _, id := range r.Asks[1:] {
		if a.Detail(id).Text == a.Detail(ask).Text || a.Detail(ask).Position == 0 {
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
	if i := slices.IndexFunc(first.Holds, func(again *timeline.Ownership) bool { return again.Key == later.Key && again.First > later.First }); i >= 0 {
		return mistake(causeSplitHold, earlier.Ended)
	}
	if released < a.At[second.Invoke] {
		late := slices.IndexFunc(first.Work, func(id timeline.EventID) bool { return a.At[id] > later.From })
		if late < 0 {
			return mistake(causeEarlyRelease, earlier.Ended)
		}
		return mistake(causeEarlyRelease, earlier.Ended, first.Work[late])
	}
	pending := func(id timeline.EventID) bool { return a.Detail(id).Sent < later.From && later.From < a.At[id] }
	if a.Time(first.Reply) > later.From || slices.ContainsFunc(first.Work, pending) || !a.wasHeldBefore(second, later.From, a.Time(first.Reply)) {
		return nil
	}
	why, read := causeEarlyRead, timeline.EventID(none)
	if anomaly == Duplicate {
		why = causeEarlyCheck
	}
	for _, id := range second.Work {
		if a.Detail(id).Forwarded < released {
			read = id
		}
	}
	return mistake(why, read, earlier.Ended)
}

// wasHeldBefore reports whether a fault kept a request from its grant until its rival had been answered.
func (a *appJudge) wasHeldBefore(r *timeline.Request, granted, answered time.Duration) bool {
	return slices.ContainsFunc(a.Faults, func(f timeline.Fault) bool {
		return f.Client == a.Name(r.Client) && f.Start < granted && f.Stop > answered
	})
}
