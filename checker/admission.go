package checker

import (
	"fmt"
	"slices"
	"time"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/plain"
	"github.com/lockrig/lockrig/internal/timeline"
	"github.com/lockrig/lockrig/nemesis"
)

// An admission follows the tries for one lock, to find a refusal of a client that the lock's kind must admit.
// It judges only a try that is alone, long after any trouble: fairness and queues are the lock's own business.
type admission struct {
	*judge
	// outage is how long trouble may linger, and grace how long a lock may take to finish a release.
	outage, grace time.Duration
	// open has the earlier tries that may still hold the lock or be asking for it.
	open []timeline.LeaseID
	// calm is when all trouble so far has worn off, and trouble the lease that met the latest, or none.
	calm    time.Duration
	trouble timeline.LeaseID
	// refused has the latest two clients to be refused, the latest first: each may have left a place in a queue.
	refused [2]refusal
	// first began the present run of failures that have no reason.
	first *timeline.Lease
}

type refusal struct {
	client timeline.ClientID
	until  time.Duration
}

// checkAdmission needs one of lockrig's own runs: no other history says that there was no fault.
func (j *judge) checkAdmission() {
	if j.Header.Engine == "" || j.Header.TTL <= 0 || !j.Header.SeveralHolders() && !j.Header.Reentrant {
		return
	}
	for _, tries := range j.LeasesByKey() {
		a := admission{judge: j, outage: maxOutage(j.Header.TTL), grace: j.Header.TTL / 20, calm: longAgo, trouble: none}
		for i, id := range tries {
			if j.pollBudget() {
				return
			}
			l := &j.Leases[id]
			a.retire(j.At[l.Invoke])
			alone := i+1 == len(tries) || j.Leases[tries[i+1]].Invoke > l.Reply
			if !l.Failed() || !alone || !a.mustAdmit(id) {
				a.first = nil
			} else if a.judgeFailure(id) {
				j.stuck[l.Key] = true
				break
			}
			a.open = append(a.open, id)
		}
	}
}

// retire takes out of open the tries that were over by now, and notes what each may have left behind.
func (a *admission) retire(now time.Duration) {
	a.open = slices.DeleteFunc(a.open, func(id timeline.LeaseID) bool {
		l := &a.Leases[id]
		gone := a.goneAt(l)
		if gone > now && a.lapsed(l, now) {
			a.trouble = id
			return true
		}
		if gone > now || l.Granted() && timeline.After(gone, a.grace) > now {
			return false
		}
		lingers := timeline.After(gone, a.outage)
		released := l.Release.Reply != none && a.Events[l.Release.Reply].Type == history.OK
		crashed := gone == a.Time(a.Clients[l.Client].Crash)
		switch {
		case crashed || l.Granted() && !released || a.Hindered(l.Client, a.At[l.Invoke], gone, timeline.Faulted):
			a.calm, a.trouble = max(a.calm, lingers), id
		case !l.Granted() && l.Client != a.refused[0].client:
			a.refused = [2]refusal{{l.Client, lingers}, a.refused[0]}
		case !l.Granted():
			a.refused[0].until = lingers
		}
		return true
	})
}

// lapsed reports whether one of several holders' leases had run out a whole outage before now.
// It counts from that client's own last call or renewal, and not from the others'.
func (j *judge) lapsed(l *timeline.Lease, now time.Duration) bool {
	if !l.Granted() || !j.Header.SeveralHolders() || j.Header.Threads || len(j.Commands) == 0 {
		return false
	}
	c := &j.Promises[l.Promise]
	ttl := j.CallTTL(c.LeaseCall)
	by := now - maxOutage(ttl)
	return ttl > 0 && max(c.Until, timeline.After(c.By, ttl)) < by && len(j.SentBy(j.Name(l.Client), by-ttl, now)) == 0
}

// mustAdmit reports whether nothing can have stood in a try's way.
func (a *admission) mustAdmit(id timeline.LeaseID) bool {
	l := &a.Leases[id]
	from, to := a.At[l.Invoke], a.At[l.Reply]
	if from < a.calm || len(a.OtherNames(l)) > 0 ||
		slices.ContainsFunc(a.refused[:], func(r refusal) bool { return r.client != l.Client && r.until > from }) {
		return false
	}
	for f := range a.FaultsDuring(from-a.outage, to) {
		if f.Effect != nemesis.ForgetsScripts {
			return false
		}
	}
	var others timeline.Occupancy
	for _, other := range a.open {
		switch o := &a.Leases[other]; {
		case o.Client == l.Client:
		case !o.Granted() || timeline.After(a.At[o.Reply], a.grace) > from || a.Time(o.Release.Invoke) <= to:
			return false
		default:
			others = others.With(a.Shared(o))
		}
	}
	if slices.ContainsFunc(a.open, func(other timeline.LeaseID) bool { return a.Leases[other].Client == l.Client }) {
		return a.reenters(l)
	}
	return a.Header.SeveralHolders() && a.Admits(others, a.Shared(l))
}

// reenters reports whether a try asks again for what its client is surely still promised.
func (a *admission) reenters(l *timeline.Lease) bool {
	return a.Header.Reentrant && slices.ContainsFunc(a.open, func(id timeline.LeaseID) bool {
		held := &a.Leases[id]
		if held.Client != l.Client || !held.Granted() || a.Shared(held) != a.Shared(l) {
			return false
		}
		// Late in a lease, a lock may be right to refuse.
		c := &a.Promises[held.Promise]
		return c.Reply < l.Invoke && c.SureEnd() > a.At[l.Reply] && a.At[l.Reply] < timeline.After(c.From, a.Header.TTL/2)
	})
}

// judgeFailure reports whether a failure with no reason makes a finding. One refusal may be a lock's
// own timeout, and an error may be anything, so it takes two of the former or a whole outage of the latter.
func (a *admission) judgeFailure(id timeline.LeaseID) bool {
	l := &a.Leases[id]
	if a.first == nil || a.first.Client != l.Client {
		a.first = l
	}
	reentry := a.reenters(l)
	refused := l.Outcome == history.Fail && a.first.Outcome == history.Fail && (l != a.first || reentry)
	if !refused && a.At[l.Invoke] <= timeline.After(a.At[a.first.Invoke], a.outage) {
		return false
	}
	anomaly, severity, found := Unavailable, Violation, a.whyRefused(a.first, l)
	switch lost, forgot := a.countLoss(l.Key, longAgo, a.At[l.Reply]); {
	case forgot:
		anomaly, severity, found = NeverFreed, Limit, reason{a.whyLost(lost), lost.Event, none}
	case found.why == causeNoScript:
	case reentry:
		found = reason{causeRefusesReentry, none, none}
	case a.trouble != none && refused && found.why == causeRefusesFreeLock:
		anomaly, found.why = NeverFreed, causePermitLeaked
	case a.trouble != none && refused:
		anomaly = NeverFreed
	}
	if v := a.report(anomaly, severity, found.why, l.Reply); v != nil {
		a.describeFailure(v, id)
		a.blameKey(v, found)
	}
	return true
}

func (a *admission) describeFailure(v *finding, id timeline.LeaseID) {
	l := &a.Leases[id]
	var holders []timeline.Claim
	for _, other := range a.open {
		if holders = append(holders, timeline.Claim{Lease: other}); len(holders) <= mostNamed {
			v.cite(a.Leases[other].Reply)
		}
	}
	state := "nobody held it"
	if len(holders) > 0 {
		state = "only " + a.holderNames(holders) + " held it"
	}
	if len(holders) > 0 && !a.Header.ReadWrite && a.Header.Permits > 1 {
		state = fmt.Sprintf("only %d of its %d permits had a holder", len(holders), a.Header.Permits)
	}
	clients := append([]timeline.ClientID{l.Client}, a.clientsOf(holders)...)
	v.Timed = true
	v.cite(a.first.Invoke, a.first.Reply, l.Invoke, l.Reply)
	if v.Anomaly == Unavailable || a.trouble == none {
		a.describe(v, l.Key, clients, "%s could not acquire %s, although %s.", a.Name(l.Client), a.claimName(id), state)
		return
	}
	last := &a.Leases[a.trouble]
	gone, ending := a.goneAt(last), "%s had gone"
	if gone > a.At[l.Invoke] {
		gone, ending = a.Promises[last.Promise].SureEnd(), "%s's lease had run out"
	}
	v.cite(last.Invoke, last.Reply, last.Release.Invoke, a.Clients[last.Client].Crash, a.FirstFaultOn(last.Client, a.At[last.Invoke], gone))
	a.describe(v, l.Key, append(clients, last.Client), "%s could not acquire %s %v after "+ending+", although %s.",
		a.Name(l.Client), a.claimName(id), plain.Duration(a.At[l.Invoke]-gone), a.Name(last.Client), state)
}
