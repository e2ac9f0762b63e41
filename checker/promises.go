package checker

import (
	"fmt"
	"slices"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/plain"
	"github.com/lockrig/lockrig/internal/timeline"
)

// maxConflicts is how many conflicts a check looks into. The verdict is settled
// by the first, and a lock that does nothing has one for every call.
const maxConflicts = 1000

// A brokenPromise is a grant inside another's promise.
type brokenPromise struct{ victim, intruder timeline.PromiseID }

// checkPromises holds every lock to the lease model.
func (j *judge) checkPromises() {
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
	why, culprit := j.whyBroken(victim, intruder)
	v := j.report(DoubleHolder, Violation, why, intruder.Reply)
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
	v.blame(culprit)
	v.cite(j.FaultOnCommand(culprit))
	return v
}

// whyBroken gives the cause of a brokenPromise and the event behind it.
func (j *judge) whyBroken(victim, intruder *timeline.Promise) (cause, timeline.EventID) {
	stated := &j.Events[victim.Reply]
	if j.Witness == nil {
		ttl := j.CallTTL(victim.LeaseCall)
		if stated.HasUntil && ttl > 0 && intruder.By >= timeline.After(victim.From, max(ttl-timeline.Rounding, 0)) {
			return causeLateDeadline, victim.Reply
		}
		return causeGrantedTwice, intruder.Reply
	}
	for _, c := range []*timeline.Promise{intruder, victim} {
		if nodes := j.NodesFound(c.LeaseCall); nodes < j.Majority() {
			return whyNoKey(c.Op, nodes), c.Reply
		}
	}
	if why, culprit := j.whyKeyWent(victim, intruder.By); culprit != none {
		return why, culprit
	}
	// The call that returned last may have taken effect first.
	if why, culprit := j.whyKeyWent(intruder, victim.By); culprit != none {
		return why, culprit
	}
	return causeGrantedTwice, intruder.Reply
}

// whyKeyWent says why a promise's key was gone by a time inside it. The event is none if it was not.
func (j *judge) whyKeyWent(c *timeline.Promise, by time.Duration) (cause, timeline.EventID) {
	for node := 1; node <= j.Nodes(); node++ {
		for _, t := range j.Witness.OwnershipsOf(c.Owner, c.Key, node, c.From, c.By) {
			switch {
			case t.CutBy != none && j.Detail(t.CutBy).Forwarded <= by:
				return j.whyForeignWrite(t.CutBy, t), t.CutBy
			case t.Ended == none || t.Safe > by || j.Detail(t.Ended).Change != history.Expired:
			case j.Events[c.Reply].HasUntil:
				return causeLateDeadline, t.Ended
			default:
				return causeShortKey, t.Ended
			}
		}
	}
	return cause{}, none
}

// reportBlindCall reports a release or extend that succeeded inside a rival's promise.
func (j *judge) reportBlindCall(victim, intruder *timeline.Promise) *finding {
	anomaly, why, verb := WrongOwnerDelete, causeReleaseSucceeded, "release"
	if intruder.Op == history.Extend {
		anomaly, why, verb = WrongOwnerExtend, causeExtendSucceeded, "extend"
	}
	v := j.report(anomaly, Violation, why, intruder.Reply)
	if v != nil {
		j.describe(v, victim.Key, []timeline.ClientID{victim.Owner, intruder.Owner}, "%s's %s succeeded while %s was promised to %s.",
			j.Name(intruder.Owner), verb, j.lockName(victim.Key), j.Name(victim.Owner))
		v.blame(intruder.Reply)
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
		anomaly, verb := WrongOwnerDelete, "release"
		if j.Events[r.Invoke].F == history.Extend {
			anomaly, verb = WrongOwnerExtend, "extend"
		}
		if v := j.report(anomaly, Warning, causeRevived, r.Reply); v != nil {
			j.describe(v, own.Key, []timeline.ClientID{own.Client, rival.Client}, "%s's %s succeeded although %s had held %s in between.",
				j.Name(own.Client), verb, j.Name(rival.Client), j.lockName(own.Key))
			v.cite(own.Reply, rival.Reply, rival.Release.Invoke, r.Invoke)
			v.blame(r.Reply)
		}
	}
}
