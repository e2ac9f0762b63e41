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

func (j *judge) reportConflict(c conflict) {
	intruderID := c.promises[len(c.promises)-1]
	victimID, left := j.victim(c)
	intruder, victim := &j.Promises[intruderID], &j.Promises[victimID]
	var v *finding
	switch {
	case intruder.Op != history.Acquire && j.blamed[intruder.Invoke]:
		return // the witness has told this story
	case intruder.Op == history.Acquire || j.Witness != nil:
		v = j.reportBrokenPromise(brokenPromise{victimID, intruderID}, left)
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

func (j *judge) reportBrokenPromise(b brokenPromise, left time.Duration) *finding {
	victim, intruder := &j.Promises[b.victim], &j.Promises[b.intruder]
	j.intruded[intruder.Lease] = true
	if _, known := j.broken[victim.Key]; !known {
		j.broken[victim.Key] = b
	}
	found := j.whyBroken(victim, intruder)
	v := j.report(DoubleHolder, Violation, found.why, intruder.Reply)
	if v == nil {
		return nil
	}
	had := "was still promised it"
	if left == forever {
		had = "had a lease that does not expire"
	} else if left > 0 {
		had = fmt.Sprintf("had %v of its lease left", plain.Duration(left))
	}
	did := "was granted"
	if intruder.Op == history.Extend {
		did = "extended"
	}
	j.describe(v, victim.Key, []timeline.ClientID{victim.Owner, intruder.Owner}, "%s %s %s while %s %s.",
		j.Name(intruder.Owner), did, j.lockName(victim.Key), j.Name(victim.Owner), had)
	v.blame(found.culprit)
	v.cite(j.FaultOnCommand(found.culprit))
	v.accused = found.accused
	if inner := j.innerRelease(victim, intruder); inner != none {
		v.cite(inner)
	} else {
		j.hintKind(v, victim, intruder)
	}
	return v
}

// A reason is a cause, the event that shows it, and the guilty command or a change that it made.
type reason struct {
	why              cause
	culprit, accused timeline.EventID
}

func (j *judge) whyBroken(victim, intruder *timeline.Promise) reason {
	unexplained := reason{causeGrantedTwice, intruder.Reply, none}
	if j.Witness == nil {
		ttl := j.CallTTL(victim.LeaseCall)
		if j.Events[victim.Reply].HasUntil && ttl > 0 && intruder.By >= timeline.After(victim.From, max(ttl-timeline.Rounding, 0)) {
			return reason{causeLateDeadline, victim.Reply, none}
		}
		if inner := j.innerRelease(victim, intruder); inner != none {
			return reason{causeAfterInner, inner, none}
		}
		return unexplained
	}
	for _, c := range []*timeline.Promise{intruder, victim} {
		if nodes := j.NodesFound(c.LeaseCall); nodes < j.Majority() {
			why, guilty := j.whyNoKey(c.LeaseCall, nodes)
			return reason{why, c.Reply, guilty}
		}
	}
	if found, ok := j.whyKeyWent(victim, intruder.By); ok {
		return found
	}
	// The call that returned last may have taken effect first.
	if found, ok := j.whyKeyWent(intruder, victim.By); ok {
		return found
	}
	return unexplained
}

// whyKeyWent says why a promise's key was gone by a time inside it, if it was.
func (j *judge) whyKeyWent(c *timeline.Promise, by time.Duration) (reason, bool) {
	for node := 1; node <= j.Nodes(); node++ {
		for _, t := range j.Witness.OwnershipsOf(c.Owner, c.Key, node, c.From, c.By) {
			switch {
			case t.CutBy != none && j.Detail(t.CutBy).Forwarded <= by:
				return reason{j.whyForeignWrite(t.CutBy, t), t.CutBy, none}, true
			case t.Ended == none || t.Safe > by:
			case j.Detail(t.Ended).Change == history.Expired:
				return j.whyExpired(c, t), true
			case j.Detail(t.Ended).Change != history.Deleted || j.Detail(t.Ended).Client != j.Name(c.Owner):
			case j.Detail(t.Ended).Call == "extend" && j.Detail(t.Ended).Sent >= j.Events[c.Invoke].Time:
				return reason{causeExtendDeleted, t.Ended, none}, true
			case j.Detail(t.Ended).Call == "release" && j.Header.Reentrant && j.Detail(t.Ended).Sent >= j.Events[c.Reply].Time:
				return reason{j.whyNestEnded(t.Ended), t.Ended, none}, true
			case j.Detail(t.Ended).Call == "renew" && j.Detail(t.Ended).Sent >= j.Events[c.Reply].Time:
				return reason{causeOwnKeyDeleted, t.Ended, none}, true
			}
		}
	}
	return reason{}, false
}

// whyExpired says why a key expired inside its promise.
func (j *judge) whyExpired(c *timeline.Promise, t *timeline.Ownership) reason {
	if t.Set == none {
		return reason{causeGrantedTwice, t.Ended, none}
	}
	set, ttl := j.Detail(t.Set), j.CallTTL(c.LeaseCall)
	// A TTL that is fixed before the request, as with PXAT, counts from its sending.
	lasted := set.Forwarded - set.Sent + j.Events[t.Set].TTL
	switch last := j.lastCommandIn(c.Call); {
	case c.Op == history.Acquire && set.Sent < j.Events[c.Invoke].Time:
		return reason{causeOldKey, t.Ended, last}
	case c.Op == history.Extend && set.Sent < j.Events[c.Invoke].Time && j.Nodes() > 1 && j.retimedSomewhere(c):
		return reason{causeMinority, c.Reply, none}
	case c.Op == history.Extend && set.Sent < j.Events[c.Invoke].Time && last != none && j.Events[last].Type != history.OK:
		return reason{causeErrorIgnored, t.Ended, last}
	case c.Op == history.Extend && set.Sent < j.Events[c.Invoke].Time:
		return reason{causeIdleExtend, t.Ended, last}
	case j.Outer(&j.Leases[c.Lease]) != none && (set.Sent < j.Events[c.Invoke].Time || j.Events[t.Set].TTL < ttl-ttl/10 && set.Change == history.Overwritten):
		return reason{causeReentryKeepsTTL, t.Ended, last}
	case j.Events[c.Reply].HasUntil && lasted >= ttl-ttl/10:
		return reason{causeLateDeadline, t.Ended, none}
	}
	return reason{causeShortKey, t.Ended, t.Set}
}

// retimedSomewhere reports whether an extend set its key's TTL on any node.
func (j *judge) retimedSomewhere(c *timeline.Promise) bool {
	for node := 1; node <= j.Nodes(); node++ {
		if slices.ContainsFunc(j.Witness.OwnershipsOf(c.Owner, c.Key, node, c.From, c.By), func(t *timeline.Ownership) bool {
			return t.Set != none && j.Detail(t.Set).Sent >= j.Events[c.Invoke].Time
		}) {
			return true
		}
	}
	return false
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
	if j.DataLoss(0, j.At[l.Invoke], j.At[r.Reply]) != nil && j.Nodes() > 1 {
		return true
	}
	for f := range j.FaultsDuring(j.At[l.Invoke], j.At[r.Reply]) {
		if f.Effect == nemesis.SplitsBrain {
			return true // the primary that was cut off kept it
		}
	}
	// An extend that succeeds after the lease's own deadline could have been refused.
	if held := &j.Events[l.Reply]; j.Events[r.Invoke].F == history.Extend && j.DataLoss(0, j.At[l.Invoke], j.At[r.Reply]) == nil && held.HasUntil {
		return false
	}
	return slices.ContainsFunc(j.CommandsIn(l.Call), func(id timeline.EventID) bool { return j.Detail(id).Forwarded > j.At[l.Reply] })
}
