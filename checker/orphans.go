package checker

import (
	"slices"
	"time"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/timeline"
)

// checkOrphans warns of keys that nobody held, and that kept others out until they expired.
func (j *judge) checkOrphans() {
	if j.Witness == nil || j.End == none {
		return
	}
	for key, tries := range j.LeasesByKey() {
		q := j.NewQueue(tries)
		nodes := map[timeline.LeaseID][]int{}
		for _, t := range j.Witness.ByKey[key] {
			if j.pollBudget() {
				return
			}
			since, why := j.orphaned(t)
			if since >= t.Safe || slices.Contains(nodes[t.Lease], t.Node) || j.Blind(t.Node, t.From, t.Gone) {
				continue
			}
			// Orphans on a minority keep nobody out.
			if nodes[t.Lease] = append(nodes[t.Lease], t.Node); len(nodes[t.Lease]) != j.Nodes()-j.Majority()+1 {
				continue
			}
			if blocked := q.KeptOut(since, t.Safe); blocked != nil {
				j.reportOrphan(t, blocked, why)
			}
		}
	}
}

// orphaned is when a key that went on to expire was left with no holder, or forever.
func (j *judge) orphaned(t *timeline.Ownership) (time.Duration, cause) {
	if t.Lease == none || t.Ended == none || j.Detail(t.Ended).Change != history.Expired {
		return forever, cause{}
	}
	l, made := &j.Leases[t.Lease], j.At[t.Made]
	switch {
	case l.Failed():
		return max(made, j.At[l.Reply]), causeOrphanedAcquire
	case !l.Granted():
		return forever, cause{}
	case t.Ended < l.Reply && j.NodesHeld(t.Lease, j.At[l.Reply], j.At[l.Reply]) >= j.Majority():
		return made, causeOrphanedAcquire // an earlier attempt of a wait that won in the end
	case l.Release.Reply != none && t.From >= j.Events[l.Release.Invoke].Time:
		return max(made, j.At[l.Release.Reply]), causeOrphanedDuplicate
	}
	return j.Time(l.Release.Reply), causeOrphanedRelease
}

func (j *judge) reportOrphan(t *timeline.Ownership, blocked *timeline.Lease, why cause) {
	v := j.report(Orphan, Warning, why, t.Ended)
	if v == nil {
		return
	}
	l := &j.Leases[t.Lease]
	j.describe(v, t.Key, []timeline.ClientID{blocked.Client, t.Owner}, "A key that %s left behind kept %s from %s until it expired.",
		j.Name(t.Owner), j.Name(blocked.Client), j.lockName(t.Key))
	v.cite(l.Reply, l.Release.Reply, blocked.Invoke, blocked.Reply, t.Ended, j.FirstFaultOn(t.Owner, j.At[l.Invoke], t.Safe))
	v.blame(t.Made)
}
