package checker

import (
	"cmp"
	"slices"
	"sort"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/timeline"
)

// checkFences holds each lock's fencing tokens to being distinct and rising.
func (j *judge) checkFences() {
	fenced := timeline.ByKey(len(j.Keys), len(j.Promises), func(id timeline.PromiseID) timeline.KeyID {
		c := &j.Promises[id]
		if c.Op != history.Acquire || !j.Events[c.Reply].HasFence || j.Shared(&j.Leases[c.Lease]) {
			return none
		}
		if j.Events[c.Invoke].Key != j.Keys[c.Key] {
			return none // a call for several names has one token, which is the first name's
		}
		return c.Key
	})
	var highest []timeline.PromiseID
	for _, grants := range fenced {
		// highest has the grants that set a new record, in order of return.
		highest = highest[:0]
		stale := map[timeline.PromiseID]bool{}
		for _, id := range grants {
			if j.pollBudget() {
				return
			}
			before := sort.Search(len(highest), func(i int) bool { return !j.Before(j.Promises[highest[i]].Reply, j.Promises[id].Invoke) })
			if before > 0 && j.fence(id) <= j.fence(highest[before-1]) {
				stale[id] = true
				j.reportFence(highest[before-1], id)
			}
			if len(highest) == 0 || j.fence(id) >= j.fence(highest[len(highest)-1]) {
				highest = append(highest, id)
			}
		}
		j.checkFenceOrder(grants, stale)
		slices.SortFunc(grants, func(a, b timeline.PromiseID) int {
			return cmp.Or(cmp.Compare(j.fence(a), j.fence(b)), cmp.Compare(a, b))
		})
		for i := 1; i < len(grants) && !j.pollBudget(); i++ {
			if j.fence(grants[i-1]) == j.fence(grants[i]) && !stale[grants[i]] {
				j.reportFence(grants[i-1], grants[i])
			}
		}
	}
}

// checkFenceOrder compares the tokens of acquires that overlap, where the witness saw which took the key first.
func (j *judge) checkFenceOrder(grants []timeline.PromiseID, stale map[timeline.PromiseID]bool) {
	takings := j.takings(grants)
	slices.SortFunc(takings, func(a, b taking) int { return cmp.Compare(a.last, b.last) })
	// highest has the one with the highest token among the takings so far.
	highest := make([]taking, len(takings))
	for i, t := range takings {
		if highest[i] = t; i > 0 && j.fence(highest[i-1].promise) > j.fence(t.promise) {
			highest[i] = highest[i-1]
		}
		before := sort.Search(i, func(n int) bool { return takings[n].last >= t.first })
		if before > 0 && !stale[t.promise] && j.fence(t.promise) < j.fence(highest[before-1].promise) {
			j.reportFenceOrder(highest[before-1], t)
		}
	}
}

// A taking has the first and last of the key changes by which an acquire may have got its grant.
type taking struct {
	promise     timeline.PromiseID
	first, last timeline.EventID
}

// takings is empty unless making the one key is the only way to be granted the lock.
func (j *judge) takings(grants []timeline.PromiseID) (takings []taking) {
	if len(grants) == 0 || j.Witness == nil || j.Nodes() > 1 || j.Header.KeysPerNode > 1 {
		return nil
	}
	key := j.Promises[grants[0]].Key
	if slices.ContainsFunc(j.Witness.ByKey[key], func(t *timeline.Ownership) bool { return t.Owner == none || t.Joined }) {
		return nil
	}
	for _, id := range grants {
		c := &j.Promises[id]
		if own := j.Witness.OwnershipsOf(c.Owner, key, 1, j.At[c.Invoke], c.By); len(own) > 0 {
			takings = append(takings, taking{id, own[0].Made, own[len(own)-1].Made})
		}
	}
	return takings
}

func (j *judge) reportFenceOrder(first, second taking) {
	earlier, later := &j.Promises[first.promise], &j.Promises[second.promise]
	noticed := max(earlier.Reply, later.Reply)
	severity, why, culprit := Violation, causeFenceApart, noticed
	if lost := j.counterLoss(earlier, later); lost != none {
		severity, why, culprit = Limit, causeFenceForgotten, lost
	}
	if v := j.report(StaleFence, severity, why, noticed); v != nil {
		j.describe(v, later.Key, []timeline.ClientID{later.Owner, earlier.Owner},
			"%s took %s after %s, but got fencing token %d against its %d.",
			j.Name(later.Owner), j.lockName(later.Key), j.Name(earlier.Owner), j.fence(second.promise), j.fence(first.promise))
		v.cite(earlier.Invoke, first.last, earlier.Reply, later.Invoke, second.first, later.Reply)
		v.cite(j.FirstFaultOn(earlier.Owner, j.At[earlier.Invoke], earlier.By), j.FirstFaultOn(later.Owner, j.At[later.Invoke], later.By))
		v.blame(culprit)
	}
}

// counterLoss is a loss of data that may lie between two grants' tokens, whichever was drawn first, or none.
func (j *judge) counterLoss(earlier, later *timeline.Promise) timeline.EventID {
	return j.LostData(min(j.At[earlier.Invoke], j.At[later.Invoke]), max(earlier.By, later.By), &j.Leases[later.Lease])
}

func (j *judge) fence(id timeline.PromiseID) int64 { return j.Events[j.Promises[id].Reply].Fence }

func (j *judge) reportFence(earlierID, laterID timeline.PromiseID) {
	earlier, later := &j.Promises[earlierID], &j.Promises[laterID]
	shared := j.fence(earlierID) == j.fence(laterID)
	if shared && earlier.Owner == later.Owner && j.Leases[later.Lease].Root <= earlier.Lease {
		return // a reentrant grant goes on with the same lease
	}
	severity, why, culprit := Violation, causeFenceFell, later.Reply
	if lost := j.counterLoss(earlier, later); lost != none {
		severity, why, culprit = Limit, causeFenceForgotten, lost
	} else if shared {
		why = causeFenceShared
	}
	if v := j.report(StaleFence, severity, why, later.Reply); v != nil {
		j.describe(v, later.Key, []timeline.ClientID{later.Owner, earlier.Owner},
			"%s was granted %s with fencing token %d, after %s had been given %d.",
			j.Name(later.Owner), j.lockName(later.Key), j.fence(laterID), j.Name(earlier.Owner), j.fence(earlierID))
		v.cite(earlier.Reply, later.Invoke, later.Reply)
		v.blame(culprit)
	}
}
