package checker

import (
	"slices"

	"github.com/anishathalye/porcupine"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/timeline"
	"github.com/lockrig/lockrig/nemesis"
)

// maxOpenHolds is how many of a lock's latest unfinished holds a grant is compared with.
const maxOpenHolds = 16

// checkHolds finds holds that overlap although no promise was broken. Holds
// begin and end at single events, so there is one order to try: a sweep picks
// the pairs, and porcupine's mutex judges the one that is shown.
func (j *judge) checkHolds() {
	if j.Header.SeveralHolders() {
		j.checkSharedHolds()
		return
	}
	var open []timeline.LeaseID
	latest := make([]timeline.PromiseID, len(j.Leases))
	overtaken := make([]bool, len(j.Leases))
	for _, promises := range j.PromisesByKey() {
		open = open[:0]
		for _, id := range promises {
			if j.pollBudget() {
				return
			}
			c := &j.Promises[id]
			if c.Op != history.Release {
				latest[c.Lease] = id
			}
			if c.Op != history.Acquire || j.HoldEnd(&j.Leases[c.Lease]) < c.Reply {
				continue
			}
			open = slices.DeleteFunc(open, func(l timeline.LeaseID) bool { return j.HoldEnd(&j.Leases[l]) <= c.Reply })
			for _, holder := range open {
				if j.Leases[holder].Client == c.Owner {
					continue // an outer hold
				}
				if held := &j.Leases[holder]; !j.Before(c.Reply, j.HoldEnd(held)) || !j.Before(held.Reply, j.HoldEnd(&j.Leases[c.Lease])) {
					continue // within the skew
				}
				j.judgeOverlap(latest[holder], id)
				if !overtaken[holder] && j.cameAfter(c, &j.Promises[latest[holder]]) {
					overtaken[holder] = true
					j.judgeOvertaken(latest[holder], c)
				}
			}
			if len(open) == maxOpenHolds && j.Outer(&j.Leases[c.Lease]) != none {
				continue // the outer holds stand for it
			}
			if len(open) == maxOpenHolds {
				open = slices.Delete(open, 0, 1)
			}
			open = append(open, c.Lease)
		}
	}
}

// cameAfter reports whether a grant surely took the lock from an earlier
// holder, and is not an older grant whose reply was slow.
func (j *judge) cameAfter(grant, earlier *timeline.Promise) bool {
	return grant.From > j.At[j.Leases[earlier.Lease].Reply] || grant.SureEnd() > earlier.By
}

func (j *judge) judgeOverlap(firstID, secondID timeline.PromiseID) {
	first, second := &j.Promises[firstID], &j.Promises[secondID]
	if j.intruded[second.Lease] {
		return
	}
	// The stale holder is the one whose promise can have been over.
	staleID, other := firstID, second
	if first.SureEnd() > second.By {
		staleID, other = secondID, first
		if second.SureEnd() > first.By {
			return // neither: a violation, which the lease model has reported
		}
	}
	stale := &j.Promises[staleID]
	why, culprit := j.whyStale(staleID, second)
	v := j.report(DoubleHolder, Limit, why, second.Reply)
	if v == nil {
		return
	}
	a, b := &j.Leases[first.Lease], &j.Leases[second.Lease]
	j.describe(v, first.Key, []timeline.ClientID{other.Owner, stale.Owner}, "%s and %s both held %s, after "+staleEnding(why)+".",
		j.Name(first.Owner), j.Name(second.Owner), j.lockName(first.Key), j.Name(stale.Owner))
	v.cite(a.Invoke, a.Reply, first.Reply, b.Invoke, b.Reply, j.HoldEnd(a))
	v.cite(j.FirstFaultOn(stale.Owner, j.At[stale.Invoke], second.By))
	if lost, ok := j.Losses[staleID]; ok {
		v.cite(lost.Fault)
	}
	v.blame(culprit)
	if proof := j.holdCounterexample(a, b); !porcupine.CheckOperations(proof.model, proof.operations) {
		v.proof = proof
	}
}

// staleEnding says how a promise ended, with a place for its owner's name.
func staleEnding(why cause) string {
	if why != causeOverrun && why != causeSlowReply && why != causeGivenUp {
		return "a server had lost %s's key"
	}
	return "%s's lease had ended"
}

// whyStale says why a promise was over by the time of a grant.
func (j *judge) whyStale(id timeline.PromiseID, grant *timeline.Promise) (cause, timeline.EventID) {
	stale := &j.Promises[id]
	if lost, ok := j.Losses[id]; ok && stale.Cut <= grant.By {
		return j.whyLost(lost), lost.Event
	}
	expiry := j.ExpiryOf(stale)
	switch {
	case stale == grant:
		return causeSlowReply, expiry
	case stale.GivenUp && stale.Cut <= grant.By:
		return causeGivenUp, none
	}
	return causeOverrun, expiry
}

func (j *judge) whyLost(l timeline.Loss) cause {
	var effect nemesis.Effect
	if l.Fault != none {
		effect = nemesis.Kind(j.Detail(l.Fault).Fault).Traits().Effect
	}
	switch {
	case effect == nemesis.ReplacesServer:
		return causeFailover
	case effect == nemesis.PromotesReplica:
		return causeUnreplicated
	case effect == nemesis.SplitsBrain:
		return causeSplitBrain
	case effect == nemesis.CopiesEmptyPrimary:
		return causeEmptyPrimary
	case effect == nemesis.EvictsKeys:
		return causeEvicted
	case effect == nemesis.ExpiresKeys || j.Detail(l.Event).Change == history.Shortened:
		return causeClockJump
	case l.Fault == none:
		return causeKeyVanished
	}
	return causeRestart
}
