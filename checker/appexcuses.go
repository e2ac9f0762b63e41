package checker

import (
	"slices"
	"time"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/timeline"
	"github.com/lockrig/lockrig/nemesis"
)

// Harm is a limit only if a fault touched the lease of a request that had a part in it, while that request was at work.

// wasLost reports whether a hold ended under a request that was still at work, by no command of anybody's.
func (a *appJudge) wasLost(r *timeline.Request, hold *timeline.Ownership) bool {
	return hold.Ended != none && a.Detail(hold.Ended).Client == "" && (r.Blurred || hold.Gone <= r.Done)
}

// holdsOf takes any key of its copy for that of a request whose traffic is mixed with another's.
func (a *appJudge) holdsOf(r *timeline.Request) []*timeline.Ownership {
	if !r.Blurred {
		return r.Holds
	}
	return slices.DeleteFunc(a.Ownerships(), func(hold *timeline.Ownership) bool {
		made := a.Detail(hold.First)
		return r.Copy != 0 && made.Copy != r.Copy || made.Sent < a.At[r.Invoke] || made.Sent > r.Ended
	})
}

// excuse is what became of the parties' leases, or nil if nothing did. Stalled says that the machine may be to blame.
func (a *appJudge) excuse(h *harm) (found *explanation, stalled bool) {
	var tooShort *explanation
	for _, r := range h.parties {
		if late := a.lateWrite(r); late != none && found == nil {
			found = limit(causeLateWrite, late, a.FaultOnCommand(late))
		}
		for _, hold := range a.holdsOf(r) {
			if f := a.DataLoss(hold.Node, hold.From, min(hold.Gone, r.Done, a.At[h.at])); f != nil {
				return limit(lossCause(f), f.Event), false
			}
			takenOver := !hold.Expires && hold.Ended != none && a.byRival(hold) && hold.Gone-hold.From >= a.leaseOf(hold)
			switch {
			case a.outwaited(hold, h.parties) && !a.wasLost(r, hold):
				return &explanation{severity: Limit, why: causeLatecomer, key: none, culprit: hold.Ended}, false
			case !takenOver && !a.wasLost(r, hold):
			case a.faultDuring(hold.From, hold.Gone):
				return limit(causeOutlasted, hold.Ended), false
			case a.Detail(hold.Ended).Change == history.Forgotten || 2*a.stalledDuring(hold.From, r.Done) > r.Done-hold.Gone:
				stalled = true
			default:
				tooShort = mistake(causeShortLease, hold.First, hold.Ended)
			}
		}
	}
	if found == nil && tooShort != nil {
		return tooShort, false
	}
	return found, stalled && found == nil
}

// hadRivals reports whether several parties got past the lock. If only one did, neither a lost lease nor a late write let another in.
func hadRivals(parties []*timeline.Request) bool {
	keptOut := func(r *timeline.Request) bool { return r.AskedInVain() && !r.Blurred }
	return len(slices.DeleteFunc(slices.Clone(parties), keptOut)) > 1
}

// outwaited reports whether a fault kept another party from the lock for the whole of a hold that ran out.
func (a *appJudge) outwaited(hold *timeline.Ownership, parties []*timeline.Request) bool {
	if hold.Ended == none || a.Detail(hold.Ended).Change != history.Expired {
		return false
	}
	return slices.ContainsFunc(parties, func(r *timeline.Request) bool {
		takesNext := func(next *timeline.Ownership) bool { return next.Key == hold.Key && next.First > hold.Ended }
		keptOut := func(f timeline.Fault) bool {
			return f.Client == a.Name(r.Client) && f.Start < hold.From && f.Stop >= hold.Gone
		}
		return slices.ContainsFunc(r.Holds, takesNext) && slices.ContainsFunc(a.Faults, keptOut)
	})
}

func (a *appJudge) faultDuring(from, to time.Duration) bool {
	for range a.FaultsDuring(from, to) {
		return true
	}
	return false
}

func (a *appJudge) stalledDuring(from, to time.Duration) (sum time.Duration) {
	for _, id := range a.Stalls {
		if length := a.Detail(id).Delay; a.At[id] > from && a.At[id]-length < to {
			sum += length
		}
	}
	return sum
}

func lossCause(f *timeline.Fault) cause {
	switch {
	case f.Effect == nemesis.EvictsKeys:
		return causeEvicted
	case f.Effect == nemesis.ExpiresKeys:
		return causeClockJump
	case nemesis.Kind(f.Fault).OnTopology() && f.Fault != string(nemesis.RestartPrimary):
		return causeFailover
	}
	return causeRestart
}

// lateWrite is work that a fault may have let land after its sender had given up on it, or none.
func (a *appJudge) lateWrite(r *timeline.Request) timeline.EventID {
	work := r.Work
	if r.Blurred {
		work = a.Commands
	}
	for _, id := range work {
		e, d := &a.Events[id], a.Detail(id)
		if e.Key != "" || d.Forwarded == 0 || d.Fault == string(nemesis.DropReply) || !a.faultDuring(d.Sent, e.Time) {
			continue
		}
		outlivesHold := func(hold *timeline.Ownership) bool { return d.Sent < a.endOf(hold) && a.endOf(hold) < a.At[id] }
		gaveUp := r.Outcome == timeline.MaybeSold && !a.isEcho(r) && slices.ContainsFunc(r.Holds, outlivesHold)
		if gaveUp || e.Type == history.Info && a.Failed(id) {
			return id
		}
	}
	return none
}

// wasRobbed reports whether a rival deleted the key of a request that no fault had touched. Its own failure does not excuse that rival.
func (a *appJudge) wasRobbed(r *timeline.Request) bool {
	return !a.isBroken(r) && slices.ContainsFunc(r.Holds, a.wasDeletedByRival)
}

// isBroken reports whether a fault cut a request off in the middle. A worker that cannot reach its lock drops its work too.
func (a *appJudge) isBroken(r *timeline.Request) bool {
	// One that got the lock at a later try had done nothing yet.
	failed := func(ask timeline.EventID) bool {
		return a.Failed(ask) && (r.Holds == nil || a.Detail(ask).Sent >= a.Detail(r.Holds[0].First).Sent)
	}
	lostLock := r.Background && slices.ContainsFunc(r.Asks, failed) && a.WorkUnlocked(r) < 2
	return a.Clients[r.Client].Crash != none || slices.ContainsFunc(r.Work, a.Failed) || lostLock
}
