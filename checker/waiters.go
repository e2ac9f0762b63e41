package checker

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/lockrig/lockrig/history"
)

// A queue finds, among one lock's acquires, those that were in flight at some time.
type queue struct {
	*judge
	tries []leaseID
	// longest has, for each try, the completed one up to it that returned last, or none.
	longest []leaseID
}

func (j *judge) newQueue(tries []leaseID) queue {
	q := queue{j, tries, make([]leaseID, len(tries))}
	longest := leaseID(none)
	for i, id := range tries {
		if reply := j.leases[id].reply; reply != none && (longest == none || reply > j.leases[longest].reply) {
			longest = id
		}
		q.longest[i] = longest
	}
	return q
}

func (q queue) invokedBy(t time.Duration) int {
	return sort.Search(len(q.tries), func(i int) bool { return q.at[q.leases[q.tries[i]].invoke] > t })
}

// waiter is an acquire that was in flight throughout [from, to], or nil.
func (q queue) waiter(from, to time.Duration) *lease {
	if n := q.invokedBy(from); n > 0 && q.longest[n-1] != none && q.at[q.leases[q.longest[n-1]].reply] >= to {
		return &q.leases[q.longest[n-1]]
	}
	return nil
}

// keptOut is an acquire that was refused in [from, to] or waited past its end, or nil.
func (q queue) keptOut(from, to time.Duration) *lease {
	for _, id := range q.tries[q.invokedBy(from):q.invokedBy(to)] {
		if l := &q.leases[id]; l.outcome == history.Fail {
			return l
		}
	}
	return q.waiter(to, to)
}

// checkOrphans warns of keys that nobody held, and that kept others out until they expired.
func (j *judge) checkOrphans() {
	if j.witness == nil || j.end == none {
		return
	}
	for key, tries := range j.leasesByKey() {
		q := j.newQueue(tries)
		nodes := map[leaseID][]int{}
		for _, t := range j.witness.byKey[key] {
			if j.tired() {
				return
			}
			since, why := j.orphaned(t)
			if since >= t.safe || slices.Contains(nodes[t.lease], t.node) || j.blind(t.node, t.from, t.gone) {
				continue
			}
			// Orphans on a minority keep nobody out.
			if nodes[t.lease] = append(nodes[t.lease], t.node); len(nodes[t.lease]) != j.nodes()-j.majority()+1 {
				continue
			}
			if blocked := q.keptOut(since, t.safe); blocked != nil {
				j.reportOrphan(t, blocked, why)
			}
		}
	}
}

// orphaned is when a key that went on to expire was left with no holder, or forever.
func (j *judge) orphaned(t *tenure) (time.Duration, cause) {
	if t.lease == none || t.ended == none || j.detail(t.ended).Change != history.Expired {
		return forever, cause{}
	}
	l, made := &j.leases[t.lease], j.at[t.made]
	switch {
	case l.failed():
		return max(made, j.at[l.reply]), causeOrphanedAcquire
	case !l.granted():
		return forever, cause{}
	case t.ended < l.reply && j.nodesHeld(t.lease, j.at[l.reply], j.at[l.reply]) >= j.majority():
		return made, causeOrphanedAcquire // an earlier attempt of a wait that won in the end
	case l.release.reply != none && t.from >= j.events[l.release.invoke].Time:
		return max(made, j.at[l.release.reply]), causeOrphanedDuplicate
	}
	return j.time(l.release.reply), causeOrphanedRelease
}

func (j *judge) reportOrphan(t *tenure, blocked *lease, why cause) {
	v := j.report(Orphan, Warning, why, t.ended)
	if v == nil {
		return
	}
	l := &j.leases[t.lease]
	j.describe(v, t.key, []clientID{blocked.client, t.owner}, "A key that %s left behind kept %s from %s until it expired.",
		j.name(t.owner), j.name(blocked.client), j.lockName(t.key))
	v.cite(l.reply, l.release.reply, blocked.invoke, blocked.reply, t.ended, j.firstFaultOn(t.owner, j.at[l.invoke], t.safe))
	v.blame(t.made)
}

// checkHandoffs warns of a waiter that left a free lock alone for more than half a lease.
func (j *judge) checkHandoffs() {
	if j.witness == nil || j.end == none || j.header.TTL <= 0 {
		return
	}
	for key, tries := range j.leasesByKey() {
		tenures := slices.Clone(j.witness.byKey[key])
		slices.SortStableFunc(tenures, func(a, b *tenure) int { return cmp.Compare(a.from, b.from) })
		q := j.newQueue(tries)
		var last *tenure
		for i, t := range tenures {
			if j.tired() {
				return
			}
			if last == nil || t.gone > last.gone {
				last = t
			}
			taken := forever
			if i+1 < len(tenures) {
				taken = tenures[i+1].from
			}
			if last.gone < taken {
				j.judgeHandoff(q, last, taken)
			}
		}
	}
}

// judgeHandoff looks at the time from the end of a key until the lock was next taken.
func (j *judge) judgeHandoff(q queue, freed *tenure, taken time.Duration) {
	allowed := j.header.TTL / 2
	waiter := q.waiter(freed.gone, after(freed.gone, allowed))
	if waiter == nil {
		return
	}
	from, to := freed.gone, min(taken, j.at[waiter.reply])
	for f := range j.faultsOn(waiter.client, from, to) {
		from = max(from, f.stop)
	}
	if to <= after(from, allowed) || j.blindAnywhere(from, to) {
		return
	}
	if v := j.report(SlowHandoff, Warning, causeSlept, waiter.reply); v != nil {
		j.describe(v, freed.key, []clientID{waiter.client}, "%s went on waiting for %v after %s was free.",
			j.name(waiter.client), brief(to-from), j.lockName(freed.key))
		v.Timed = true
		v.cite(waiter.invoke, freed.ended, waiter.reply, j.firstFaultOn(waiter.client, j.at[waiter.invoke], to))
	}
}
