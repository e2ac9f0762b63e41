package checker

import (
	"slices"
	"time"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/timeline"
)

// An explainer looks at one of the promises of a conflict for the reason why the intruder got in.
type explainer func(c, intruder *timeline.Promise) (reason, bool)

// whyBroken says why a lock made a promise for which the holders' promises left no room.
func (j *judge) whyBroken(intruder *timeline.Promise, holders []timeline.Claim) reason {
	involved := []*timeline.Promise{intruder}
	for _, held := range holders[:min(len(holders), mostProven)] {
		involved = append(involved, &j.Promises[held.Promise])
	}
	explainers := []explainer{j.statedTooMuch}
	switch victim := involved[1]; {
	case j.Witness != nil:
		// The call that returned last may have taken effect first.
		victimsKey := func(_, _ *timeline.Promise) (reason, bool) { return j.whyKeyWent(victim, intruder.By) }
		intrudersKey := func(_, _ *timeline.Promise) (reason, bool) { return j.whyKeyWent(intruder, victim.By) }
		explainers = []explainer{j.hadNoKey, victimsKey, intrudersKey}
	case j.Header.SeveralHolders():
		explainers = []explainer{j.ignoredError, j.lostSharedKey, j.countedThenAdded, j.statedTooMuch, j.releasedTooMuch}
	}
	for _, explain := range explainers {
		for _, c := range involved {
			if found, ok := explain(c, intruder); ok {
				return found
			}
		}
	}
	if intruder.Op == history.Extend && j.Witness == nil {
		return reason{causeExtendSucceeded, intruder.Reply, none}
	}
	return reason{causeGrantedTwice, intruder.Reply, none}
}

func (j *judge) hadNoKey(c, _ *timeline.Promise) (reason, bool) {
	nodes := j.NodesFound(c.LeaseCall)
	if nodes >= j.Majority() {
		return reason{}, false
	}
	why, guilty := j.whyNoKey(c.LeaseCall, nodes)
	return reason{why, c.Reply, guilty}, true
}

// whyKeyWent says why a promise's key was gone by a time inside it, if it was.
func (j *judge) whyKeyWent(c *timeline.Promise, by time.Duration) (reason, bool) {
	for node := 1; node <= j.Nodes(); node++ {
		own := j.Witness.OwnershipsOf(c.Owner, c.Key, node, c.From, c.By)
		for i, t := range own {
			madeAgain := slices.ContainsFunc(own[i+1:], func(next *timeline.Ownership) bool { return next.RedisKey == t.RedisKey })
			switch {
			case t.CutBy != none && j.Detail(t.CutBy).Forwarded <= by:
				return reason{j.whyForeignWrite(t.CutBy, t), t.CutBy, none}, true
			case t.Ended == none || t.Safe > by || madeAgain && j.Detail(t.Ended).Change == history.Expired:
			case j.Detail(t.Ended).Change == history.Expired:
				return j.whyExpired(c, t), true
			case j.Detail(t.Ended).Change != history.Deleted || j.Detail(t.Ended).Client != j.Name(c.Owner):
			case j.Detail(t.Ended).Call == "extend" && j.Detail(t.Ended).Sent >= j.Events[c.Invoke].Time:
				return reason{causeExtendDeleted, t.Ended, none}, true
			case j.Detail(t.Ended).Call == "release" && j.Header.Reentrant && j.Detail(t.Ended).Sent >= j.Events[c.Reply].Time:
				return reason{j.whyNestEnded(t.Ended), t.Ended, none}, true
			case j.Detail(t.Ended).Sent >= j.Events[c.Reply].Time:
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
	case j.Outer(&j.Leases[c.Lease]) != none &&
		(set.Sent < j.Events[c.Invoke].Time || j.Events[t.Set].TTL < ttl-ttl/10 && set.Change == history.Overwritten):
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
