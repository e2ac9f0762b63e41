package checker

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/plain"
	"github.com/lockrig/lockrig/internal/timeline"
	"github.com/lockrig/lockrig/nemesis"
)

// maxOutage is how long a lock may stay out of reach: two leases and the slack.
func maxOutage(ttl time.Duration) time.Duration {
	return timeline.After(timeline.After(ttl, ttl), slack(ttl))
}

// checkLiveness finds locks that nobody could get although nobody held them.
func (j *judge) checkLiveness() {
	if j.Heal == none && j.Witness == nil {
		return
	}
	for key, tries := range j.LeasesByKey() {
		if j.stuck[timeline.KeyID(key)] {
			continue
		}
		var ttl time.Duration
		for _, id := range tries {
			ttl = max(ttl, j.TTL(&j.Leases[id]))
		}
		if j.judgeProbe(timeline.KeyID(key), tries, ttl) {
			j.stuck[timeline.KeyID(key)] = true
		} else if j.Witness != nil {
			j.judgeLoneTries(tries, ttl)
		}
	}
}

// judgeProbe reports whether the lock stayed out of reach after the heal.
func (j *judge) judgeProbe(key timeline.KeyID, tries []timeline.LeaseID, ttl time.Duration) bool {
	if j.Heal == none {
		return false
	}
	var first, last *timeline.Lease
	for _, id := range tries {
		l := &j.Leases[id]
		// Only a history of our own says who has crashed.
		keepsIt := l.Release.Invoke == none && l.Lost == none && j.Clients[l.Client].Crash == none
		switch {
		case l.Granted() && l.Reply > j.Heal, l.Granted() && keepsIt && (j.Header.Renews || ttl == 0 || j.Header.Engine != ""):
			return false
		case l.Failed() && l.Invoke > j.Heal:
			first, last = cmp.Or(first, l), l
		}
	}
	if last == nil || j.At[last.Invoke] <= timeline.After(j.Events[j.Heal].Time, maxOutage(ttl)) {
		return false
	}
	switch blocker := j.blocker(key, last); {
	case blocker == nil &&
		slices.ContainsFunc(j.OtherNames(last), func(other timeline.KeyID) bool { return j.blocker(other, last) != nil }):
		// That is told of the other name.
	case blocker == nil && j.Witness != nil && !j.BlindAnywhere(j.At[first.Invoke], j.At[last.Reply]):
		j.reportUnavailable(first, last)
	default:
		j.reportNeverFreed(first, last, blocker)
	}
	return true
}

// reportNeverFreed reports a probe that failed from first to last. The key in its way is nil without a witness.
func (j *judge) reportNeverFreed(first, last *timeline.Lease, blocker *timeline.Ownership) {
	explain := j.whyKeyStays
	if j.Header.SeveralHolders() {
		explain = j.whyLeftOver
	}
	found, ok := explain(first, last)
	if !ok {
		found = reason{causeStuck, none, none}
	}
	severity := Violation
	if lost, forgot := j.countLoss(last.Key, longAgo, j.At[last.Reply]); forgot {
		severity, found = Limit, reason{j.whyLost(lost), lost.Event, none}
	}
	v := j.report(NeverFreed, severity, found.why, last.Reply)
	if v == nil {
		return
	}
	clients := []timeline.ClientID{last.Client}
	v.Timed = true
	v.cite(j.Heal, last.Invoke, last.Reply)
	if blocker != nil && blocker.Owner != none {
		clients = append(clients, blocker.Owner)
		v.cite(blocker.Made, j.Clients[blocker.Owner].Crash, j.FirstFaultOn(blocker.Owner, blocker.From, j.At[j.Heal]))
		if blocker.Lease != none {
			v.cite(j.Leases[blocker.Lease].Reply)
		}
	}
	j.describe(v, last.Key, clients, "%s could not acquire %s %v after every fault had healed and every holder had gone.",
		j.Name(last.Client), j.lockName(last.Key), plain.Duration(j.At[last.Invoke]-j.At[j.Heal]))
	j.blameKey(v, found)
}

// blocker is a key that may have stood in a try's way, or nil.
func (j *judge) blocker(key timeline.KeyID, try *timeline.Lease) *timeline.Ownership {
	if j.Witness == nil {
		return nil
	}
	for _, t := range j.Witness.ByKey[key] {
		if t.Gone >= j.At[try.Invoke] && t.From < j.Events[try.Invoke].Time && !j.cleanedUp(t, try.Client) {
			return t
		}
	}
	return nil
}

// cleanedUp reports whether a key is one that a client's failed try made and cleaned up.
func (j *judge) cleanedUp(t *timeline.Ownership, who timeline.ClientID) bool {
	return t.Owner == who && t.Lease != none && !j.Leases[t.Lease].Granted() &&
		t.Ended != none && j.Detail(t.Ended).Change == history.Deleted
}

// judgeLoneTries looks for a client that kept failing with nothing in its way.
func (j *judge) judgeLoneTries(tries []timeline.LeaseID, ttl time.Duration) {
	// A run of tries counts from first, and not before quiet.
	var first *timeline.Lease
	quiet := longAgo
	for _, id := range tries {
		if j.pollBudget() {
			return
		}
		l := &j.Leases[id]
		if first != nil && (!l.Failed() || l.Client != first.Client) {
			first = nil
		}
		if first == nil && l.Failed() && j.At[l.Invoke] >= quiet {
			first = l
		}
		if first == nil || j.At[l.Invoke] <= timeline.After(j.At[first.Invoke], maxOutage(ttl)) {
			quiet = max(quiet, j.busyUntil(l))
			continue
		}
		obstacle := j.lastObstacle(l, j.At[first.Invoke], j.At[l.Reply])
		if obstacle == longAgo {
			j.reportUnavailable(first, l)
			return
		}
		first, quiet = nil, max(quiet, obstacle)
	}
}

// busyUntil is when an acquire stopped competing for the lock.
func (j *judge) busyUntil(l *timeline.Lease) time.Duration {
	return min(j.Time(l.Reply), j.Time(j.Clients[l.Client].Crash))
}

// goneAt is when an acquire's client had stopped holding and asking.
func (j *judge) goneAt(l *timeline.Lease) time.Duration {
	if !l.Granted() {
		return j.busyUntil(l)
	}
	return min(j.Time(l.Release.Reply), j.Time(j.Clients[l.Client].Crash))
}

// mayHold reports whether a client, or another thread of its process, held some lock or was asking for one at some time.
func (j *judge) mayHold(client string, at time.Duration) bool {
	return slices.ContainsFunc(j.Leases, func(l timeline.Lease) bool {
		return j.Reaches(client, l.Client) && j.At[l.Invoke] <= at && j.goneAt(&l) >= at
	})
}

// rivalry has the times in [from, to] in which a key of one of a try's names, or another thread's hold, may have kept it out.
func (j *judge) rivalry(try *timeline.Lease, from, to time.Duration) (busy []timeline.Span) {
	for _, key := range append(j.OtherNames(try), try.Key) {
		if last := j.HeldByAnotherThread(try.Client, key, from, to); last != longAgo {
			busy = append(busy, timeline.Span{From: from, To: last})
		}
		for _, t := range j.Witness.ByKey[key] {
			if t.Gone >= from && t.From <= to && !j.cleanedUp(t, try.Client) {
				busy = append(busy, timeline.Span{From: t.From, To: t.Gone})
			}
		}
	}
	return busy
}

// lastObstacle is when the last good reason for a client's failures in [from, to] ended, or longAgo.
func (j *judge) lastObstacle(try *timeline.Lease, from, to time.Duration) time.Duration {
	if j.BlindAnywhere(from, to) {
		return to
	}
	met := j.Hindrances(try.Client, from, to, timeline.Faulted)
	onOneNode := func(h timeline.Hindrance) bool { return h.Node != 0 && h.Obstacle != timeline.Paused }
	troubled := map[int]bool{}
	for _, h := range met {
		if onOneNode(h) {
			troubled[h.Node] = true
		}
	}
	if j.Nodes()-len(troubled) >= j.Majority() {
		met = slices.DeleteFunc(met, onOneNode)
	}
	last := longAgo
	for _, busy := range append(j.rivalry(try, from, to), timeline.Spans(met)...) {
		last = max(last, min(busy.To, to))
	}
	return last
}

func (j *judge) reportUnavailable(first, last *timeline.Lease) {
	found := j.whyRefused(first, last)
	if v := j.report(Unavailable, Violation, found.why, last.Reply); v != nil {
		j.describe(v, last.Key, []timeline.ClientID{last.Client},
			"%s could not acquire %s for %v, although it was free and nobody else wanted it.",
			j.Name(last.Client), j.lockName(last.Key), plain.Duration(j.At[last.Reply]-j.At[first.Invoke]))
		v.Timed = true
		v.cite(first.Invoke, first.Reply, last.Invoke, last.Reply)
		j.blameKey(v, found)
	}
}

// whyRefused says why the tries from first to last failed although the lock had room.
func (j *judge) whyRefused(first, last *timeline.Lease) reason {
	if refused := j.redirection(last); refused != none {
		return reason{causeStalePrimary, refused, none}
	}
	for _, h := range j.Hindrances(last.Client, j.At[last.Invoke], j.Time(last.Reply), timeline.Faulted) {
		if h.Node > 0 && j.Nodes() > 1 {
			return reason{causeNeedsEveryNode, h.Fault.Event, none}
		}
	}
	if unknown := j.unknownScript(last.Call); unknown != none {
		found := reason{causeNoScript, none, unknown}
		for f := range j.FaultsDuring(longAgo, j.At[unknown]) {
			if f.Effect == nemesis.ForgetsScripts {
				found.culprit = f.Event
			}
		}
		return found
	}
	if found, ok := j.whyLeftOver(first, last); ok {
		return found
	}
	return reason{causeRefusesFreeLock, none, none}
}

// neverWorked reports whether a finding says no more than that the lock was never granted,
// with no fault in its way. It may only lack something that it needs here.
func (j *judge) neverWorked(f *Finding) bool {
	return (f.CauseID == causeStuck.id || f.CauseID == causeRefusesFreeLock.id) && len(j.Faults) == 0 &&
		!slices.ContainsFunc(j.Leases, func(l timeline.Lease) bool { return l.Granted() })
}

// unknownScript is a command of a call that gave up on a script which the server did not know, or none.
func (j *judge) unknownScript(c timeline.Call) timeline.EventID {
	var missing []timeline.EventID
	for _, id := range j.CommandsIn(c) {
		if sent := j.command(id); strings.HasPrefix(j.Detail(id).Reply, "NOSCRIPT") {
			missing = append(missing, id)
		} else if sent.digest != "" {
			missing = slices.DeleteFunc(missing, func(earlier timeline.EventID) bool { return j.command(earlier).repeats(sent) })
		}
	}
	return append(missing, none)[0]
}

// slack is the allowance of every rule that waits for something to happen.
func slack(ttl time.Duration) time.Duration { return max(ttl, time.Second) }
