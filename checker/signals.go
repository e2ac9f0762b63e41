package checker

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/plain"
	"github.com/lockrig/lockrig/internal/timeline"
	"github.com/lockrig/lockrig/nemesis"
)

// judgeOvertaken asks, of a holder whose lock went to a rival, whether its lock
// should have kept the lease and whether it said that it had not.
func (j *judge) judgeOvertaken(held timeline.PromiseID, rival *timeline.Promise) {
	if j.Header.SignalsLoss {
		j.judgeSilence(held, rival)
	}
	if _, cut := j.Losses[held]; j.Header.Renews && j.Witness != nil && !cut {
		j.judgeRenewal(&j.Promises[held], rival)
	}
}

func (j *judge) judgeSilence(held timeline.PromiseID, rival *timeline.Promise) {
	id := j.Promises[held].Lease
	l := &j.Leases[id]
	end, ttl := j.HoldEnd(l), j.TTL(l)
	ran, counted := j.At[end]-rival.By, rival.By
	for f := range j.FaultsOn(l.Client, rival.By, j.At[end]) {
		if stop := min(f.Stop, j.At[end]); f.Effect == nemesis.PausesClient && stop > counted {
			ran, counted = ran-(stop-max(f.Start, counted)), stop
		}
	}
	if ran <= timeline.After(ttl, slack(ttl)) {
		return
	}
	// A lock cannot know of a rival that a server's loss let in, if it has its majority again.
	if _, cut := j.Losses[held]; cut && (j.Witness == nil || j.Nodes() > 1 && j.NodesHeld(id, j.At[end], j.At[end]) >= j.Majority()) {
		return
	}
	if v := j.report(SilentLoss, Violation, j.whySilent(&j.Promises[held]), end); v != nil {
		j.describe(v, l.Key, []timeline.ClientID{l.Client, rival.Owner}, "%s ran for %v after %s was granted %s, and was not told of the loss.",
			j.Name(l.Client), plain.Duration(ran), j.Name(rival.Owner), j.lockName(l.Key))
		v.Timed = true
		v.cite(l.Reply, j.ExpiryOf(&j.Promises[held]), rival.Reply, end, j.FirstFaultOn(l.Client, j.At[l.Reply], j.At[end]))
	}
}

// whySilent knows a deadline that creeps by the signal coming a whole lease later for each renewal.
func (j *judge) whySilent(held *timeline.Promise) cause {
	l := &j.Leases[held.Lease]
	if l.Lost == none || j.Witness == nil {
		return causeSilent
	}
	renewals := map[int]int{}
	for _, id := range j.KeyChanges {
		if d := j.Detail(id); d.Call == "renew" && j.Reaches(d.Client, l.Client) && j.Events[id].TTL > 0 && l.Reply < id && id < l.Lost {
			renewals[d.Node]++
		}
	}
	n, ttl := renewals[1]/j.Header.KeysPerNode, j.TTL(l)
	credited := time.Duration(n+1) * ttl
	if off := (j.At[l.Lost] - j.At[l.Reply] - credited).Abs(); n > 2 && off < ttl+credited/10 {
		return causeDeadlineCreeps
	}
	return causeSilent
}

func (j *judge) judgeRenewal(held, rival *timeline.Promise) {
	l := &j.Leases[held.Lease]
	var key *timeline.Ownership
	expired := 0
	for node := 1; node <= j.Nodes(); node++ {
		ownerships := j.Witness.OwnershipsOf(held.Owner, held.Key, node, held.By, held.By)
		if i := slices.IndexFunc(ownerships, func(t *timeline.Ownership) bool {
			return t.Ended != none && t.Safe <= rival.By && j.Detail(t.Ended).Change == history.Expired
		}); i >= 0 && !j.Blind(node, j.At[l.Invoke], rival.By) {
			if expired++; key == nil || ownerships[i].Safe < key.Safe {
				key = ownerships[i]
			}
		}
	}
	if expired <= j.Nodes()-j.Majority() {
		return
	}
	j.reportDropped(l, rival, j.Detail(key.Set), key.Safe, key.Set, key.Ended)
}

// reportDropped reports a lease that had run out by to, unless it met too much since the last command known to have renewed it.
func (j *judge) reportDropped(l *timeline.Lease, rival *timeline.Promise, last *history.Detail, to time.Duration, evidence ...timeline.EventID) {
	severity, why, culprit := j.whyDropped(l, last, to)
	if severity == "" {
		return
	}
	told := "without being told"
	if l.Lost != none {
		severity, told = Warning, "and was told"
	}
	if v := j.report(DroppedLease, severity, why, rival.Reply); v != nil {
		j.describe(v, l.Key, []timeline.ClientID{l.Client, rival.Owner}, "%s's lease was not renewed, so it lost %s to %s %s.",
			j.Name(l.Client), j.lockName(l.Key), j.Name(rival.Owner), told)
		v.Timed = true
		v.cite(append(evidence, l.Reply, rival.Reply, l.Lost)...)
		v.blame(culprit)
	}
}

// whyDropped weighs what a lock met between its last renewal and its key's
// expiry. The severity is empty if no lock could be expected to renew through that.
func (j *judge) whyDropped(l *timeline.Lease, last *history.Detail, to time.Duration) (Severity, cause, timeline.EventID) {
	from := last.Sent
	var refusal, lag *timeline.Fault
	var delay time.Duration
	delays := map[int]time.Duration{}
	for f := range j.FaultsOn(l.Client, from, to) {
		switch {
		case f.Effect == nemesis.Delays:
			delays[f.Node] += f.Delay
			lag, delay = cmp.Or(lag, f), max(delay, delays[f.Node])
		case f.Fault == string(nemesis.HoldReply) && f.Call == "release" && f.Client != j.Name(l.Client) && f.Stop < from+j.TTL(l)/4:
			// Another thread's release was over before a renewal was due.
		case f.Effect != nemesis.RefusesCommand && f.Effect != nemesis.ForgetsScripts:
			return "", cause{}, none
		case refusal == nil:
			refusal = f
		case f.Number != refusal.Number || f.Node == refusal.Node:
			return "", cause{}, none
		}
	}
	tolerable := j.TTL(l) / 10
	switch {
	case lag != nil && delay < tolerable && refusal == nil && last.Call == "renew" && lag.Start < from &&
		!j.troubled(l.Client, from, to, delay+tolerable) && !j.wasStopped(l.Client, from, to):
		// It had renewed under this lag, so it was not caught out once: it lost ground.
		return Violation, causeRenewalLags, lag.Event
	case lag != nil && delay < tolerable:
		return Warning, causeRenewalLags, lag.Event
	case lag != nil || j.troubled(l.Client, from, to, tolerable):
		return "", cause{}, none
	case refusal != nil:
		return Violation, causeRenewalDied, refusal.Event
	}
	if j.resumed(l.Client, to) {
		return Warning, causeNotRenewed, none
	}
	return Violation, causeNotRenewed, none
}

// resumed reports whether a client's renewal, which has worked in this run, was
// still alive after its key expired. That is what a stall of the client looks like.
func (j *judge) resumed(who timeline.ClientID, expiry time.Duration) bool {
	renewal := func(id timeline.EventID) bool { return j.Detail(id).Call == "renew" }
	return slices.ContainsFunc(j.KeyChanges, renewal) && slices.ContainsFunc(j.Commands, func(id timeline.EventID) bool {
		d := j.Detail(id)
		return renewal(id) && j.Reaches(d.Client, who) && d.Sent > expiry && d.Sent < timeline.After(expiry, maxOutage(j.Header.TTL))
	})
}

// troubled reports whether a client's commands in [from, to] met more than the
// faults say: a slow or missing answer, as on a stalled machine, or repeated errors.
func (j *judge) troubled(who timeline.ClientID, from, to, tolerable time.Duration) bool {
	errors := map[int]int{}
	first := sort.Search(len(j.Commands), func(i int) bool { return j.At[j.Commands[i]] >= from })
	for _, id := range j.Commands[first:] {
		e, d := &j.Events[id], j.Detail(id)
		if !j.Reaches(d.Client, who) || d.Node == history.Store || d.Sent < from || d.Sent > to {
			continue
		}
		if e.Type == history.Fail && nemesis.Kind(d.Fault).Traits().Effect == nemesis.RefusesCommand {
			errors[d.Node]++
		}
		if e.Type == history.Info || e.Time-d.Sent > tolerable || errors[d.Node] > 1 {
			return true
		}
	}
	return false
}

// checkSignals warns of losses signalled after a release that was not refused.
func (j *judge) checkSignals() {
	for i := range j.Leases {
		l := &j.Leases[i]
		if l.Release.Reply == none || l.Lost < l.Release.Reply || j.Events[l.Release.Reply].Type == history.Fail || j.blamed[l.Release.Invoke] {
			continue
		}
		if v := j.report(SilentLoss, Warning, causeFalseAlarm, l.Lost); v != nil {
			j.describe(v, l.Key, []timeline.ClientID{l.Client}, "%s was told that it had lost %s after it had released it.", j.Name(l.Client), j.lockName(l.Key))
			v.cite(l.Reply, l.Release.Invoke, l.Release.Reply)
			v.blame(l.Lost)
		}
	}
}
