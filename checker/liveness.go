package checker

import (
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
		if !j.judgeProbe(timeline.KeyID(key), tries, ttl) && j.Witness != nil {
			j.judgeLoneTries(timeline.KeyID(key), tries, ttl)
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
		crashed := j.Clients[l.Client].Crash != none
		switch {
		case l.Granted() && l.Reply > j.Heal:
			return false
		case l.Granted() && l.Release.Invoke == none && l.Lost == none && !crashed && (j.Header.Renews || ttl == 0 || j.Header.Engine != ""):
			return false // it is still held; only a history of our own says who has crashed
		case l.Failed() && l.Invoke > j.Heal:
			if last = l; first == nil {
				first = l
			}
		}
	}
	if last == nil || j.At[last.Invoke] <= timeline.After(j.Events[j.Heal].Time, maxOutage(ttl)) {
		return false
	}
	blocker := j.blocker(key, last)
	if blocker == nil && j.Witness != nil && !j.BlindAnywhere(j.At[first.Invoke], j.At[last.Reply]) {
		j.reportUnavailable(first, last)
		return true
	}
	severity, why := Violation, j.whyNeverFreed(blocker, ttl)
	if lost, forgot := j.anyLoss(j.At[last.Reply]); forgot && j.Header.SeveralHolders() {
		severity, why = Limit, j.whyLost(lost) // it may have lost the count of its free places
	}
	v := j.report(NeverFreed, severity, why, last.Reply)
	if v == nil {
		return true
	}
	clients := []timeline.ClientID{last.Client}
	v.Timed = true
	v.cite(j.Heal, last.Invoke, last.Reply)
	if blocker != nil && blocker.Owner != none {
		clients = append(clients, blocker.Owner)
		v.cite(blocker.Made, j.Clients[blocker.Owner].Crash, j.FirstFaultOn(blocker.Owner, blocker.From, j.At[j.Heal]))
		v.blame(blocker.Set)
		if blocker.Lease != none {
			v.cite(j.Leases[blocker.Lease].Reply, j.Leases[blocker.Lease].Release.Invoke)
		}
	}
	j.describe(v, key, clients, "%s could not acquire %s %v after every fault had healed and every holder had gone.",
		j.Name(last.Client), j.lockName(key), plain.Duration(j.At[last.Invoke]-j.At[j.Heal]))
	return true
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

func (j *judge) whyNeverFreed(blocker *timeline.Ownership, ttl time.Duration) cause {
	switch {
	case blocker == nil || blocker.Set == none:
		return causeStuck
	case !blocker.Expires && j.Detail(blocker.Set).Call != "acquire" && blocker.Made != none && j.Events[blocker.Made].TTL > 0:
		return causeTTLRemoved
	case !blocker.Expires:
		return causeNoTTL
	case blocker.Set > j.Heal && j.Detail(blocker.Set).Call == "acquire" && j.ClientNamed(j.Detail(blocker.Set).Client) != blocker.Owner:
		return causeAcquireRetimed
	case j.Events[blocker.Set].TTL > maxOutage(ttl):
		return causeLongTTL
	case blocker.Set > j.Heal && j.Detail(blocker.Set).Call == "acquire":
		return causeRefusalsKeepKey
	case blocker.Set > j.Heal:
		return causeRenewedForever
	}
	return causeStuck
}

// judgeLoneTries looks for a client that kept failing with nothing in its way.
func (j *judge) judgeLoneTries(key timeline.KeyID, tries []timeline.LeaseID, ttl time.Duration) {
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
		obstacle := j.lastObstacle(key, l.Client, j.At[first.Invoke], j.At[l.Reply])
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

// lastObstacle is when the last good reason for a client's failures in [from, to] ended, or always.
func (j *judge) lastObstacle(key timeline.KeyID, who timeline.ClientID, from, to time.Duration) time.Duration {
	if j.BlindAnywhere(from, to) {
		return to
	}
	last := j.HeldByAnotherThread(who, key, from, to)
	for _, t := range j.Witness.ByKey[key] {
		if t.Gone >= from && t.From <= to && !j.cleanedUp(t, who) {
			last = max(last, min(t.Gone, to))
		}
	}
	var troubled []int
	troubleEnd := longAgo
	for f := range j.FaultsOn(who, from, to) {
		switch {
		case f.Effect == nemesis.ForgetsScripts:
		case f.Node == 0 || f.Effect == nemesis.PausesClient || f.Effect == nemesis.KillsClient:
			last = max(last, min(f.Stop, to))
		default:
			troubleEnd = max(troubleEnd, min(f.Stop, to))
			if !slices.Contains(troubled, f.Node) {
				troubled = append(troubled, f.Node)
			}
		}
	}
	if j.Nodes()-len(troubled) < j.Majority() {
		return max(last, troubleEnd)
	}
	return last
}

func (j *judge) reportUnavailable(first, last *timeline.Lease) {
	why, culprit := causeRefusesFreeLock, timeline.EventID(none)
	for f := range j.FaultsOn(last.Client, longAgo, j.At[last.Reply]) {
		switch {
		case f.Effect == nemesis.ForgetsScripts && culprit == none && j.endsInNoScript(last.Call):
			why, culprit = causeNoScript, f.Event
		case f.Effect != nemesis.ForgetsScripts && f.Node > 0 && f.Stop >= j.At[last.Invoke] && j.Nodes() > 1:
			why, culprit = causeNeedsEveryNode, f.Event
		}
	}
	if refused := j.redirection(last); refused != none {
		why, culprit = causeStalePrimary, refused
	}
	if v := j.report(Unavailable, Violation, why, last.Reply); v != nil {
		j.describe(v, last.Key, []timeline.ClientID{last.Client}, "%s could not acquire %s for %v, although it was free and nobody else wanted it.",
			j.Name(last.Client), j.lockName(last.Key), plain.Duration(j.At[last.Reply]-j.At[first.Invoke]))
		v.Timed = true
		v.cite(first.Invoke, first.Reply, last.Invoke, last.Reply)
		v.blame(culprit)
		if sent := j.CommandsIn(last.Call); why == causeNoScript {
			v.accused = sent[slices.IndexFunc(sent, func(id timeline.EventID) bool { return strings.HasPrefix(j.Detail(id).Reply, "NOSCRIPT") })]
		}
	}
}

// neverWorked reports whether a finding says no more than that the lock was never granted,
// with no fault in its way. It may only lack something that it needs here.
func (j *judge) neverWorked(f *Finding) bool {
	return (f.CauseID == causeStuck.id || f.CauseID == causeRefusesFreeLock.id) && len(j.Faults) == 0 &&
		!slices.ContainsFunc(j.Leases, func(l timeline.Lease) bool { return l.Granted() })
}

// endsInNoScript reports whether a call gave up on a script that the server did not know.
func (j *judge) endsInNoScript(c timeline.Call) bool {
	missing := map[string]bool{}
	for _, id := range j.CommandsIn(c) {
		if digest := j.command(id).digest; strings.HasPrefix(j.Detail(id).Reply, "NOSCRIPT") {
			missing[digest] = true
		} else if digest != "" {
			delete(missing, digest)
		}
	}
	return len(missing) > 0
}

// slack is the allowance of every rule that waits for something to happen.
func slack(ttl time.Duration) time.Duration { return max(ttl, time.Second) }
