package checker

import (
	"cmp"
	"slices"
	"time"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/plain"
	"github.com/lockrig/lockrig/internal/timeline"
	"github.com/lockrig/lockrig/nemesis"
)

// checkHandoffs warns of a waiter that left a free lock alone for more than half a lease.
func (j *judge) checkHandoffs() {
	if j.Witness == nil || j.End == none || j.Header.TTL <= 0 {
		return
	}
	for key, tries := range j.LeasesByKey() {
		ownerships := slices.Clone(j.Witness.ByKey[key])
		slices.SortStableFunc(ownerships, func(a, b *timeline.Ownership) int { return cmp.Compare(a.From, b.From) })
		q := j.NewQueue(tries)
		var last *timeline.Ownership
		for i, t := range ownerships {
			if j.pollBudget() {
				return
			}
			if last == nil || t.Gone > last.Gone {
				last = t
			}
			taken := forever
			if i+1 < len(ownerships) {
				taken = ownerships[i+1].From
			}
			if last.Gone < taken {
				j.judgeHandoff(q, last, taken)
			}
		}
	}
}

// judgeHandoff looks at the time from the end of a key until the lock was next taken.
func (j *judge) judgeHandoff(q timeline.Queue, freed *timeline.Ownership, taken time.Duration) {
	allowed := j.Header.TTL / 2
	waiter := q.Waiter(freed.Gone, timeline.After(freed.Gone, allowed))
	if waiter == nil {
		return
	}
	from, to := freed.Gone, min(taken, j.At[waiter.Reply])
	for f := range j.FaultsOn(waiter.Client, from, to) {
		from = max(from, f.Stop)
	}
	from = max(from, j.HeldByAnotherThread(waiter.Client, freed.Key, from, to))
	if to <= timeline.After(from, allowed) || j.BlindAnywhere(from, to) {
		return
	}
	var v *finding
	if soon := timeline.After(from, allowed/2); j.awaitsLostAnswer(waiter, from, soon) || j.cutOff(waiter, from, soon) {
		v = j.reportUnavoidable(SlowHandoff, causeUnanswered, waiter.Reply)
	} else {
		v = j.report(SlowHandoff, Warning, causeSlept, waiter.Reply)
	}
	if v != nil {
		j.describe(v, freed.Key, []timeline.ClientID{waiter.Client}, "%s went on waiting for %v after %s was free.",
			j.Name(waiter.Client), plain.Duration(to-from), j.lockName(freed.Key))
		v.Timed = true
		v.cite(waiter.Invoke, freed.Ended, waiter.Reply, j.FirstFaultOn(waiter.Client, j.At[waiter.Invoke], to))
	}
}

// awaitsLostAnswer reports whether a waiter spent [from, to] on a command that a fault had swallowed.
// One that blocks on the server is silent by design, so it excuses nothing.
func (j *judge) awaitsLostAnswer(waiter *timeline.Lease, from, to time.Duration) bool {
	return slices.ContainsFunc(j.CommandsIn(waiter.Call), func(id timeline.EventID) bool {
		sent := j.Detail(id).Sent
		return sent <= from && j.Events[id].Type == history.Info && !j.command(id).blocks() &&
			j.FirstFaultOn(waiter.Client, sent, from) != none && len(j.SentBy(j.Name(waiter.Client), from+1, to)) == 0
	})
}

// cutOff reports whether a fault on a waiter's link, which began before from, left it unanswered until to.
// What such a fault swallows, a handshake or a request, may never show in the history.
func (j *judge) cutOff(waiter *timeline.Lease, from, to time.Duration) bool {
	for f := range j.FaultsOn(waiter.Client, j.At[waiter.Invoke], from) {
		if nemesis.Kind(f.Fault).Traits().Target != nemesis.OnLink || f.Effect != nemesis.Disrupts {
			continue
		}
		if !slices.ContainsFunc(j.SentBy(j.Name(waiter.Client), max(f.Start, j.Events[waiter.Invoke].Time), to), func(id timeline.EventID) bool {
			return j.Events[id].Type != history.Info && (f.Node == 0 || f.Node == j.Detail(id).Node)
		}) {
			return true
		}
	}
	return false
}
