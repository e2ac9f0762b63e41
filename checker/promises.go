package checker

import (
	"fmt"
	"slices"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/plain"
	"github.com/lockrig/lockrig/internal/timeline"
	"github.com/lockrig/lockrig/nemesis"
)

// maxConflicts is how many conflicts a check looks into. The verdict is settled
// by the first, and a lock that does nothing has one for every call.
const maxConflicts = 1000

// A brokenPromise is a grant inside another's promise.
type brokenPromise struct{ victim, intruder timeline.PromiseID }

// checkPromises holds every lock to the lease model.
func (j *judge) checkPromises() {
	if j.Header.SeveralHolders() {
		j.checkCapacity()
		return
	}
	groups, longest := j.PromisesByKey(), 0
	for _, promises := range groups {
		longest = max(longest, len(promises))
	}
	s := schedule{judge: j, order: make([]timeline.PromiseID, 0, longest), states: make([]lockState, 0, longest)}
	conflicts := 0
	for rest := s.extend(slices.Concat(groups...)); len(rest) > 0 && conflicts < maxConflicts; rest = s.extend(rest[1:]) {
		switch result, found := s.insert(rest[0]); {
		case result == porcupine.Illegal:
			conflicts++
			j.reportConflict(found)
			if j.Promises[rest[0]].Op == history.Acquire { // it has the lock now, rightly or not
				s.reset()
				s.push(freeLock, rest[0])
			}
		case result == porcupine.Ok:
		case j.spent():
			return
		default:
			j.runOut("memory budget: too many long waits overlap")
			s.reset()
		}
	}
	for _, v := range j.findings {
		v.CountCapped = conflicts == maxConflicts && v.proof != nil
	}
}

// checkCapacity is the lease model for several holders. There a promise counts from its call's invoke, so it
// takes up least room by beginning at the return, and that one order is the only one worth trying.
func (j *judge) checkCapacity() {
	room, conflicts := j.NewRoom(), 0
	for _, promises := range j.PromisesByKey() {
		room.Clear()
		for _, id := range promises {
			if j.pollBudget() || j.capped(conflicts >= maxConflicts, Violation) {
				return
			}
			c := &j.Promises[id]
			room.Advance(c.By)
			claim := timeline.Claim{Lease: c.Lease, Promise: id, Until: c.SureEnd()}
			switch {
			case claim.Until > c.By && room.Fits(c.Lease):
				room.Enter(claim, c.By)
			case claim.Until <= c.By && room.FittedSince(c.Lease, c.From):
			case !j.intruded[c.Lease]:
				// It stays out of the room, or one holder too many would make a conflict of every later grant.
				conflicts++
				holders := room.InTheWay(c.Lease)
				left := j.Promises[holders[0].Promise].Until
				if left != forever {
					left -= c.By
				}
				if v := j.reportBrokenPromise(id, holders, left); v != nil {
					j.prove(v, append(j.fewest(c.Lease, holders), claim))
				}
			}
		}
	}
}

func (j *judge) reportConflict(c conflict) {
	intruderID := c.promises[len(c.promises)-1]
	victimID, left := j.victim(c)
	intruder, victim := &j.Promises[intruderID], &j.Promises[victimID]
	var v *finding
	switch {
	case intruder.Op != history.Acquire && j.blamed[intruder.Invoke]:
		return // the witness has told this story
	case intruder.Op == history.Acquire || j.Witness != nil:
		v = j.reportBrokenPromise(intruderID, []timeline.Claim{{Lease: victim.Lease, Promise: victimID}}, left)
	default:
		v = j.reportBlindCall(victim, intruder)
	}
	j.blamed[intruder.Invoke] = true
	if v != nil {
		for _, id := range c.promises {
			v.cite(j.Promises[id].Invoke, j.Promises[id].Reply)
		}
		v.cite(j.Leases[victim.Lease].Reply, j.Leases[intruder.Lease].Reply)
		v.proof = j.leaseCounterexample(c)
	}
}

// reportBrokenPromise reports a promise for which the holders' promises left no room. The first of them had so much left.
func (j *judge) reportBrokenPromise(id timeline.PromiseID, holders []timeline.Claim, left time.Duration) *finding {
	victim, intruder := &j.Promises[holders[0].Promise], &j.Promises[id]
	j.intruded[intruder.Lease] = true
	severity, found := Violation, reason{}
	// What a server lost before anybody had asked for the lock touched no lease.
	if lost, ok := j.countLoss(intruder.Key, j.firstAsked(intruder.Key), intruder.By); ok {
		severity, found = Limit, reason{j.whyLost(lost), lost.Event, none}
	} else {
		found = j.whyBroken(intruder, holders)
		if _, known := j.broken[victim.Key]; !known {
			j.broken[victim.Key] = brokenPromise{holders[0].Promise, id}
		}
	}
	v := j.report(DoubleHolder, severity, found.why, intruder.Reply)
	if v == nil {
		return nil
	}
	shown, did := j.fewest(intruder.Lease, holders), "was granted"
	if intruder.Op == history.Extend {
		did = "extended"
	}
	j.describe(v, victim.Key, append(j.clientsOf(shown), intruder.Owner), "%s %s %s while %s.",
		j.Name(intruder.Owner), did, j.claimName(intruder.Lease), j.stillPromised(shown, left))
	for _, held := range shown[:min(len(shown), mostNamed)] {
		c := &j.Promises[held.Promise]
		v.cite(j.Leases[c.Lease].Reply, c.Invoke, c.Reply)
	}
	v.cite(j.Leases[intruder.Lease].Reply, intruder.Invoke, intruder.Reply, j.FaultOnCommand(found.culprit),
		j.FaultOnCommand(found.accused))
	v.putOn(found)
	if inner := j.innerRelease(victim, intruder); inner != none {
		v.cite(inner)
	} else if !j.Header.SeveralHolders() {
		j.hintKind(v, victim, intruder)
	}
	return v
}

// firstAsked is when a lock was first asked for. Only one with several holders needs to know.
func (j *judge) firstAsked(key timeline.KeyID) time.Duration {
	if !j.Header.SeveralHolders() {
		return longAgo
	}
	return j.At[j.Leases[slices.IndexFunc(j.Leases, func(l timeline.Lease) bool { return l.Key == key })].Invoke]
}

func (j *judge) stillPromised(holders []timeline.Claim, left time.Duration) string {
	switch names := j.holderNames(holders); {
	case len(holders) == 2:
		return "both of its permits were still promised to " + names
	case len(holders) > 2:
		return fmt.Sprintf("all %d of its permits were still promised to %s", len(holders), names)
	case left == forever:
		return names + " had a lease that does not expire"
	case left > 0:
		return fmt.Sprintf("%s had %v of its lease left", names, plain.Duration(left))
	default:
		return names + " was still promised it"
	}
}

// reportBlindCall reports a release or extend that succeeded inside a rival's promise.
func (j *judge) reportBlindCall(victim, intruder *timeline.Promise) *finding {
	anomaly, severity, why := WrongOwnerDelete, Violation, causeReleaseSucceeded
	switch idle := j.sentNothing(intruder.Call); {
	case idle && intruder.Op == history.Extend:
		anomaly, why = FalseSuccess, causeIdleExtend
	case idle:
		anomaly, severity, why = FalseSuccess, Warning, causeIdleRelease
	case intruder.Op == history.Extend:
		anomaly, why = WrongOwnerExtend, causeExtendSucceeded
	}
	v := j.report(anomaly, severity, why, intruder.Reply)
	if v != nil {
		j.describe(v, victim.Key, []timeline.ClientID{victim.Owner, intruder.Owner}, "%s's %s succeeded while %s was promised to %s.",
			j.Name(intruder.Owner), intruder.Op, j.lockName(victim.Key), j.Name(victim.Owner))
		v.blame(intruder.Reply)
		v.accused = j.lastCommandIn(intruder.Call)
	}
	return v
}

// checkLateSuccesses warns of a release or extend that succeeded after a rival had come and gone.
func (j *judge) checkLateSuccesses() {
	for _, r := range j.LateSuccesses {
		own, rival := &j.Leases[r.Lease], &j.Leases[r.Rival]
		stillThere := j.Promises[rival.Promise].SureEnd() > j.At[r.Reply]
		if j.blamed[r.Invoke] || j.intruded[r.Rival] || stillThere {
			continue
		}
		op := j.Events[r.Invoke].F
		anomaly := WrongOwnerDelete
		if op == history.Extend {
			anomaly = WrongOwnerExtend
		}
		var v *finding
		switch {
		case op == history.Release && j.sentNothing(r.Call):
			v = j.report(FalseSuccess, Warning, causeIdleRelease, r.Reply)
		case j.madeAgain(r):
			v = j.reportUnavoidable(anomaly, causeMadeAgain, r.Reply)
		default:
			v = j.report(anomaly, Warning, causeRevived, r.Reply)
		}
		if v != nil {
			j.describe(v, own.Key, []timeline.ClientID{own.Client, rival.Client}, "%s's %s succeeded although %s had held %s in between.",
				j.Name(own.Client), op, j.Name(rival.Client), j.lockName(own.Key))
			v.cite(own.Reply, rival.Reply, rival.Release.Invoke, r.Invoke)
			v.blame(r.Reply)
			v.accused = j.lastCommandIn(r.Call)
		}
	}
}

// madeAgain reports whether a late success can have found a key with its own token, through no fault of
// the lock: a request of the acquire came late, or a server lost the key on some nodes and kept it on others.
func (j *judge) madeAgain(r timeline.LateSuccess) bool {
	l := &j.Leases[r.Lease]
	loss := j.DataLoss(0, j.At[l.Invoke], j.At[r.Reply])
	if loss != nil && (j.Nodes() > 1 || loss.Effect == nemesis.SplitsBrain) {
		return true
	}
	couldHaveRefused := j.Events[r.Invoke].F == history.Extend && loss == nil && l.Granted() && j.Events[l.Reply].HasUntil
	return !couldHaveRefused &&
		slices.ContainsFunc(j.CommandsIn(l.Call), func(id timeline.EventID) bool { return j.CameLate(j.Detail(id), l.Call) })
}
