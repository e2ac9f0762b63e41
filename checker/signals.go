package checker

import (
	"cmp"
	"slices"
	"time"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/plain"
	rediscommand "github.com/lockrig/lockrig/internal/redis/command"
	"github.com/lockrig/lockrig/internal/timeline"
	"github.com/lockrig/lockrig/nemesis"
)

// judgeOvertaken asks, of each holder whose place went to a grant, whether its lock
// should have kept the lease and whether it said that it had not. It asks once for each.
func (j *judge) judgeOvertaken(grant *timeline.Promise, holders []timeline.Claim, overtaken map[timeline.LeaseID]bool) {
	sure := timeline.Occupancy{}.With(j.Shared(&j.Leases[grant.Lease]))
	for _, held := range holders {
		if j.Promises[held.Promise].SureEnd() > grant.By {
			sure.Holders++
		}
	}
	for _, held := range holders {
		c, l := &j.Promises[held.Promise], &j.Leases[held.Lease]
		if overtaken[held.Lease] || j.Admits(sure, j.Shared(l)) || !j.tookThePlaceOf(grant, c) {
			continue
		}
		if overtaken[held.Lease] = true; j.Header.SignalsLoss {
			j.judgeSilence(held.Promise, grant)
		}
		switch _, cut := j.Losses[held.Promise]; {
		case !j.Header.Renews || cut:
		case j.Witness != nil:
			j.judgeRenewal(c, grant.Owner, grant.Reply)
		case j.Header.SeveralHolders() && j.Header.Engine != "":
			// Nothing shows which renewal was the last to work, so all that the lease met counts.
			j.reportDropped(l, grant.Owner, grant.Reply, &history.Detail{Sent: j.At[l.Invoke]}, grant.By)
		}
	}
}

// judgeSignalled asks the same of each lease that was told of its loss before any rival came, which is only luck.
func (j *judge) judgeSignalled(latest []timeline.PromiseID, overtaken map[timeline.LeaseID]bool) {
	for i := 0; j.Header.Renews && j.Witness != nil && i < len(j.Leases) && !j.pollBudget(); i++ {
		l := &j.Leases[i]
		if !l.Granted() || l.Lost == none || l.HoldEnd != l.Lost || overtaken[timeline.LeaseID(i)] {
			continue
		}
		if _, cut := j.Losses[latest[i]]; !cut {
			j.judgeRenewal(&j.Promises[latest[i]], none, l.Lost)
		}
	}
}

// tookThePlaceOf reports whether a grant surely took an earlier holder's place. It may be an older
// grant whose reply was slow, and among several holders it may have taken another's.
func (j *judge) tookThePlaceOf(grant, earlier *timeline.Promise) bool {
	if !j.Header.SeveralHolders() {
		return grant.From > j.At[j.Leases[earlier.Lease].Reply] || grant.SureEnd() > earlier.By
	}
	_, miscounted := j.countLoss(grant.Key, longAgo, grant.By)
	return !miscounted && !j.intruded[grant.Lease] && grant.SureEnd() > grant.By && earlier.SureEnd() <= grant.By
}

func (j *judge) judgeSilence(held timeline.PromiseID, rival *timeline.Promise) {
	id := j.Promises[held].Lease
	l := &j.Leases[id]
	end, ttl := j.HoldEnd(l), j.TTL(l)
	var ran time.Duration
	unaware := timeline.Span{From: rival.By, To: j.At[end]}
	for _, awake := range unaware.Without(timeline.Spans(j.Hindrances(l.Client, unaware.From, unaware.To, timeline.Paused))) {
		ran += awake.Length()
	}
	if ran <= timeline.After(ttl, slack(ttl)) {
		return
	}
	// A lock cannot know of a rival that a server's loss let in, if it has its majority again.
	if _, cut := j.Losses[held]; cut && (j.Witness == nil || j.Nodes() > 1 && j.NodesHeld(id, j.At[end], j.At[end]) >= j.Majority()) {
		return
	}
	found := j.whySilent(l, unaware)
	if v := j.report(SilentLoss, Violation, found.why, end); v != nil {
		j.describe(v, l.Key, []timeline.ClientID{l.Client, rival.Owner},
			"%s ran for %v after %s was granted %s, and was not told of the loss.",
			j.Name(l.Client), plain.Duration(ran), j.Name(rival.Owner), j.lockName(l.Key))
		v.Timed = true
		v.cite(l.Reply, j.ExpiryOf(&j.Promises[held]), rival.Reply, end, j.FirstFaultOn(l.Client, j.At[l.Reply], j.At[end]))
		v.putOn(found)
	}
}

// whySilent says why a holder was not told of its loss in all that time, and accuses its last renewal.
func (j *judge) whySilent(l *timeline.Lease, unaware timeline.Span) reason {
	found := reason{causeSilent, none,
		j.lastOf(j.SentBy(j.Name(l.Client), j.At[l.Invoke], unaware.To-1), rediscommand.Writes|rediscommand.Script)}
	if j.Witness == nil {
		return found
	}
	renewals := 0
	for _, id := range j.KeyChanges {
		switch d := j.Detail(id); {
		case d.Call != "renew" || !j.Reaches(d.Client, l.Client) || j.Events[id].Key != j.Keys[l.Key] || id < l.Reply:
		case d.Change == history.Created && d.Sent > unaware.From && d.Sent < unaware.To:
			return reason{causeRetaken, id, none}
		case d.Node == 1 && j.Events[id].TTL > 0 && id < l.Lost:
			renewals++
		}
	}
	// A deadline that creeps shows in the signal coming a whole lease later for each renewal.
	n, ttl := renewals/j.Header.KeysPerNode, j.TTL(l)
	if credited := time.Duration(n+1) * ttl; n > 2 && (j.At[l.Lost]-j.At[l.Reply]-credited).Abs() < ttl+credited/10 {
		found.why = causeDeadlineCreeps
	}
	return found
}

// judgeRenewal looks at a lease whose end showed at an event: a rival's grant or, with no rival, its own signal.
func (j *judge) judgeRenewal(held *timeline.Promise, rival timeline.ClientID, shown timeline.EventID) {
	l := &j.Leases[held.Lease]
	var key *timeline.Ownership
	expired := 0
	for node := 1; node <= j.Nodes(); node++ {
		ownerships := j.Witness.OwnershipsOf(held.Owner, held.Key, node, held.By, held.By)
		if i := slices.IndexFunc(ownerships, func(t *timeline.Ownership) bool {
			return t.Ended != none && t.Safe <= j.At[shown] && j.Detail(t.Ended).Change == history.Expired
		}); i >= 0 && !j.Blind(node, j.At[l.Invoke], j.At[shown]) {
			if expired++; key == nil || ownerships[i].Safe < key.Safe {
				key = ownerships[i]
			}
		}
	}
	if expired <= j.Nodes()-j.Majority() {
		return
	}
	j.reportDropped(l, rival, shown, j.Detail(key.Set), key.Safe, key.Set, key.Ended)
}

// reportDropped reports a lease that had run out by to, unless it met too much since the last command known to have renewed it.
func (j *judge) reportDropped(
	l *timeline.Lease, rival timeline.ClientID, shown timeline.EventID, last *history.Detail, to time.Duration,
	evidence ...timeline.EventID,
) {
	severity, why, culprit := j.whyDropped(l, last, to)
	if severity == "" {
		return
	}
	told := "without being told"
	if l.Lost != none {
		severity, told = Warning, "and was told"
	}
	if rival != none {
		told = "to " + j.Name(rival) + " " + told
	}
	if v := j.report(DroppedLease, severity, why, shown); v != nil {
		j.describe(v, l.Key, []timeline.ClientID{l.Client, rival}, "%s's lease was not renewed, so it lost %s %s.",
			j.Name(l.Client), j.lockName(l.Key), told)
		v.Timed = true
		v.cite(append(evidence, l.Reply, shown, l.Lost)...)
		v.blame(culprit)
		if len(evidence) > 0 {
			v.accused = evidence[0]
		}
	}
}

// whyDropped weighs what a lock met between its last renewal and its key's
// expiry. The severity is empty if no lock could be expected to renew through that.
func (j *judge) whyDropped(l *timeline.Lease, last *history.Detail, to time.Duration) (Severity, cause, timeline.EventID) {
	met := j.metByRenewal(l, last.Sent, to)
	const survivable = timeline.Lagged | timeline.ErrorReply | timeline.Stalled | timeline.Unanswered | timeline.Slow
	waited := met.kinds&(timeline.Unanswered|timeline.Slow) != 0
	switch {
	case met.kinds&^survivable != 0 || met.erredAgain || met.delay >= j.TTL(l)/10:
	case met.kinds == timeline.Lagged && last.Call == "renew" && met.lag.Start < last.Sent:
		// It had renewed under this lag, so it was not caught out once: it lost ground.
		return Violation, causeRenewalLags, met.lag.Event
	case met.lag != nil:
		return Warning, causeRenewalLags, met.lag.Event
	case waited:
	case met.refusal != nil:
		return Violation, causeRenewalDied, met.refusal.Event
	case j.resumed(l.Client, to):
		return Warning, causeNotRenewed, none
	default:
		return Violation, causeNotRenewed, none
	}
	return "", cause{}, none
}

// A renewalsLot sums up the hindrances that a lock's renewal met.
type renewalsLot struct {
	kinds timeline.Obstacle
	// lag and refusal are the first faults of their kinds, or nil, and delay is the most that one node lagged.
	lag, refusal *timeline.Fault
	delay        time.Duration
	erredAgain   bool
}

func (j *judge) metByRenewal(l *timeline.Lease, from, to time.Duration) (met renewalsLot) {
	delays, erred := map[int]time.Duration{}, map[int]bool{}
	for _, h := range j.Hindrances(l.Client, from, to, timeline.Anything) {
		f := h.Fault
		onAnotherThreadsRelease := f != nil && f.Fault == string(nemesis.HoldReply) && f.Call == "release" && f.Client != j.Name(l.Client)
		if onAnotherThreadsRelease && f.Stop < from+j.TTL(l)/4 {
			continue // it was over before a renewal was due
		}
		switch met.kinds |= h.Obstacle; h.Obstacle {
		case timeline.Lagged:
			delays[h.Node] += f.Delay
			met.lag, met.delay = cmp.Or(met.lag, f), max(met.delay, delays[h.Node])
		case timeline.ErrorReply:
			// One fault may fail a renewal on each of the nodes.
			met.refusal = cmp.Or(met.refusal, f)
			met.erredAgain = met.erredAgain || erred[h.Node] || f.Number != met.refusal.Number
			erred[h.Node] = true
		}
	}
	return met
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

// checkSignals warns of losses signalled after a release that was not refused.
func (j *judge) checkSignals() {
	for i := range j.Leases {
		l := &j.Leases[i]
		if l.Release.Reply == none || l.Lost < l.Release.Reply || j.Events[l.Release.Reply].Type == history.Fail ||
			j.blamed[l.Release.Invoke] {
			continue
		}
		if v := j.report(SilentLoss, Warning, causeFalseAlarm, l.Lost); v != nil {
			j.describe(v, l.Key, []timeline.ClientID{l.Client}, "%s was told that it had lost %s after it had released it.",
				j.Name(l.Client), j.lockName(l.Key))
			v.cite(l.Reply, l.Release.Invoke, l.Release.Reply)
			v.blame(l.Lost)
		}
	}
}
