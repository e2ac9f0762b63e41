package checker

import (
	"slices"
	"time"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/timeline"
	"github.com/lockrig/lockrig/nemesis"
)

// checkOrphans warns of keys that nobody held, and that kept others out until they expired.
func (j *judge) checkOrphans() {
	if j.Witness == nil || j.End == none {
		return
	}
	for key, tries := range j.LeasesByKey() {
		q := j.NewQueue(tries)
		orphans := map[timeline.LeaseID][]*timeline.Ownership{}
		for _, t := range j.Witness.ByKey[key] {
			if j.pollBudget() {
				return
			}
			since, why := j.orphaned(t)
			sameNode := func(other *timeline.Ownership) bool { return other.Node == t.Node }
			if since >= t.Safe || slices.ContainsFunc(orphans[t.Lease], sameNode) || j.Blind(t.Node, t.From, t.Gone) {
				continue
			}
			// Orphans on a minority keep nobody out.
			if orphans[t.Lease] = append(orphans[t.Lease], t); len(orphans[t.Lease]) != j.Nodes()-j.Majority()+1 {
				continue
			}
			if blocked := q.KeptOut(since, t.Safe); blocked != nil {
				j.reportOrphan(t, blocked, why, slices.ContainsFunc(orphans[t.Lease], j.outOfReach))
			}
		}
	}
}

// orphaned is when a key that went on to expire was left with no holder, or forever.
func (j *judge) orphaned(t *timeline.Ownership) (time.Duration, cause) {
	if t.Lease == none || t.Ended == none || j.Detail(t.Ended).Change != history.Expired {
		return forever, cause{}
	}
	l, made := j.Outermost(&j.Leases[t.Lease]), j.At[t.Made]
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

// outOfReach reports whether a lock had no fair chance to remove an orphan: the request
// that made it was overtaken, or something stood in the way of the clean-up or the release.
func (j *judge) outOfReach(t *timeline.Ownership) bool {
	l, made := j.Outermost(&j.Leases[t.Lease]), j.Detail(t.Made)
	call, from := l.Call, made.Sent
	if _, why := j.orphaned(t); why != causeOrphanedAcquire {
		// The key may be that of an inner hold, whose own release came first.
		call, from = l.Release, min(j.At[l.Release.Invoke], j.Time(j.Leases[t.Lease].Release.Invoke))
	}
	to := min(j.At[call.Reply], t.Safe)
	if made.Forwarded >= j.Events[call.Reply].Time && made.Forwarded > made.Sent || j.wasStopped(t.Owner, min(from, j.At[call.Invoke]), to) {
		return true
	}
	if call == l.Call && j.awaitedToTheEnd(t) {
		return true
	}
	for f := range j.FaultsOn(t.Owner, from, to) {
		onlyThatCommand := f.ID == made.ID && f.ID != 0 && nemesis.Kind(f.Fault).Traits().Target == nemesis.OnCommand
		if !onlyThatCommand && f.Effect != nemesis.ForgetsScripts && f.Fault != string(nemesis.Cancel) && (f.Node == t.Node || f.Node == 0) {
			return true
		}
	}
	return slices.ContainsFunc(j.SentBy(j.Name(t.Owner), made.Sent, to), func(id timeline.EventID) bool {
		d := j.Detail(id)
		overtook := d.Forwarded != 0 && d.Forwarded < made.Forwarded
		return d.Node == t.Node && d.ID > made.ID && (overtook || d.Sent >= from && j.Events[id].Type == history.Info)
	})
}

// awaitedToTheEnd reports whether the command that made a key went unanswered into the last
// tenth of the key's life. A clean-up then has to connect again, and races with the expiry.
func (j *judge) awaitedToTheEnd(t *timeline.Ownership) bool {
	command := j.CommandOf(t.Made)
	return command != none && j.Events[command].Type == history.Info && t.Safe-j.At[command] < (t.Safe-j.At[t.Made])/10
}

func (j *judge) reportOrphan(t *timeline.Ownership, blocked *timeline.Lease, why cause, unavoidable bool) {
	l := j.Outermost(&j.Leases[t.Lease])
	var v *finding
	// A release that only counts down may be an inner one, whose outer lease is still held.
	countsDown := why == causeOrphanedRelease && t.Rewritten
	switch {
	case !unavoidable && countsDown && j.countedTwice(&j.Leases[t.Lease]):
		v = j.report(Orphan, Warning, causeCountedTwice, t.Ended)
		why = causeCountedTwice
	case unavoidable || countsDown || why == causeOrphanedDuplicate:
		v = j.reportUnavoidable(Orphan, why, t.Ended)
	case why == causeOrphanedRelease:
		if v = j.report(Orphan, Warning, j.whyReleaseLeft(l.Release), t.Ended); v != nil && v.Fix != "" {
			v.accused = j.lastCommandIn(l.Release)
		}
	default:
		v = j.report(Orphan, Warning, why, t.Ended)
	}
	if v == nil {
		return
	}
	j.describe(v, t.Key, []timeline.ClientID{blocked.Client, t.Owner}, "A key that %s left behind kept %s from %s until it expired.",
		j.Name(t.Owner), j.Name(blocked.Client), j.lockName(t.Key))
	v.cite(l.Reply, l.Release.Reply, blocked.Invoke, blocked.Reply, t.Ended, j.FirstFaultOn(t.Owner, j.At[l.Invoke], t.Safe))
	// A release that ended only after the key did cannot stand as its cause.
	if why == causeOrphanedRelease && (v.Avoidable == Avoidable || l.Release.Reply < t.Ended) {
		v.cite(t.Made)
		v.blame(l.Release.Reply)
	} else {
		v.blame(t.Made)
	}
}

// whyReleaseLeft says why a release that nothing hindered did not remove its key.
func (j *judge) whyReleaseLeft(release timeline.Call) cause {
	switch {
	case j.endsInNoScript(release) && !j.wasCancelled(release):
		return causeNoScript
	case j.Events[release.Reply].Type == history.OK:
		return causeIdleRelease
	}
	return causeOrphanedRelease
}

func (j *judge) wasCancelled(c timeline.Call) bool {
	for f := range j.FaultsOn(j.ClientNamed(j.Events[c.Invoke].Process), j.At[c.Invoke], j.Time(c.Reply)) {
		if f.Fault == string(nemesis.Cancel) {
			return true
		}
	}
	return false
}

// wasResent reports whether a call went on after a command that reached the server and was not answered.
func (j *judge) wasResent(c timeline.Call) bool {
	sent := j.CommandsIn(c)
	return len(sent) > 1 && slices.ContainsFunc(sent[:len(sent)-1], func(id timeline.EventID) bool {
		return j.Events[id].Type == history.Info && j.Detail(id).Forwarded != 0
	})
}
