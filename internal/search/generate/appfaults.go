package generate

import (
	"slices"
	"time"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/rig"
	"github.com/lockrig/lockrig/internal/scenario"
	"github.com/lockrig/lockrig/internal/timeline"
	"github.com/lockrig/lockrig/nemesis"
	"github.com/lockrig/lockrig/span"
	"github.com/lockrig/lockrig/workload"
)

// outlasted is when a call's lease ran out, and when it was answered, from its start.
type outlasted struct{ expired, answered time.Duration }

func (a *App) noteOutlasting(step string, tl *timeline.Timeline, r *timeline.Request) {
	for _, hold := range r.Holds {
		if !r.Background && hold.Gone < r.Done && tl.Detail(hold.Ended).Change == history.Expired {
			a.outlasts[step] = outlasted{hold.Gone - tl.At[r.Invoke], r.Done - tl.At[r.Invoke]}
		}
	}
}

// Outlasting sends a rival, with no fault, just after the lease of a call that takes longer than its lease.
func (d Duel) Outlasting() (all []scenario.Scenario) {
	if o, found := d.app.outlasts[d.first]; found && d.target == target {
		for _, share := range []time.Duration{3, 8} {
			nap := (o.expired + (o.answered-o.expired)/share).Round(time.Millisecond)
			all = append(all, d.script([]role{{Rival, "sleep " + nap.String()}}))
		}
	}
	return all
}

// Holds holds each turn's request while the rival is called. To hold a reply is to hold the next
// request, unless something that lockrig cannot see comes between: so it does that at the lock and at the end.
func (d Duel) Holds(rival string) (all []scenario.Scenario) {
	for _, kind := range []nemesis.Kind{nemesis.HoldRequest, nemesis.HoldReply} {
		for _, t := range d.turns() {
			if d.admits(rival) && (kind == nemesis.HoldRequest || t.aboutLock || t.last && rival == Rival) {
				all = append(all, d.during(rival, t.fault(kind, d.target, nemesis.RivalsWait)))
			}
		}
	}
	return all
}

// underLock lists the faults that keep the target at each point between its grant and its release, the latest first.
func (d Duel) underLock(kind nemesis.Kind, until nemesis.End) (all []nemesis.Fault) {
	turns := d.turns()
	for _, t := range slices.Backward(turns) {
		if t.locked && !t.aboutLock {
			all = append(all, t.fault(kind, d.target, until))
		}
	}
	// Without a link to the database, the release is the only turn under the lock.
	if i := d.firstLocked(); all == nil && i >= 0 {
		all = append(all, turns[i].fault(kind, d.target, until))
	}
	return all
}

func (d Duel) firstLocked() int {
	return slices.IndexFunc(d.turns(), func(t turn) bool { return t.locked })
}

func (d Duel) firstAsk() int {
	return slices.IndexFunc(d.turns(), func(t turn) bool { return t.aboutLock })
}

// Overlaps let the target go on with an acquire of several commands while its rival is kept under the lock.
func (d Duel) Overlaps() (all []scenario.Scenario) {
	for i, t := range d.turns()[:max(d.firstLocked(), 0)] {
		for _, rival := range d.underLock(nemesis.HoldRequest, nemesis.RivalsWait) {
			if rival.Client, rival.Optional = d.rival(), true; t.aboutLock && i > d.firstAsk() {
				all = append(all, d.during(Rival, t.fault(nemesis.HoldRequest, d.target, nemesis.RivalsWait), rival))
			}
		}
	}
	return all
}

// longestWait is how long a holder is kept while a rival waits for the lock to refuse it.
const longestWait = 11 * time.Second

// LongestWait is that, or less where the lease would run out.
func (a *App) LongestWait() time.Duration { return min(longestWait, a.base.TTL*4/5) }

func (d Duel) untilAnswered() []nemesis.Fault {
	holds := d.underLock(nemesis.HoldRequest, nemesis.RivalsAnswered)
	for i := range holds {
		holds[i].For = span.Span{Fixed: d.app.LongestWait()}
	}
	return holds
}

// Refusals keep the target under the lock until a rival has given up waiting for it. With again, a third call follows the rival.
func (d Duel) Refusals(rival string, again bool) (all []scenario.Scenario) {
	for _, hold := range d.untilAnswered() {
		rivals := []role{{rival, "after fault"}}
		if again {
			rivals = append(rivals, afterward(third, rival))
		}
		if d.admits(rival) && (!again || d.first != "") {
			all = append(all, d.script(rivals, hold))
		}
	}
	return all
}

// outage outlasts the retries of most clients.
var outage = span.Span{Fixed: 2 * time.Second}

// Errors make each turn fail in each way, and then call the rival. A queue's own turns are its library's matter.
func (d Duel) Errors() (all []scenario.Scenario) {
	hasLink := slices.ContainsFunc(d.turns(), func(t turn) bool { return t.call == nemesis.Query })
	for _, kind := range []nemesis.Kind{nemesis.ErrorReply, nemesis.DropRequest, nemesis.DropReply} {
		for _, t := range d.turns() {
			rivals := []role{afterward(Rival, target)}
			// A sale that fails may be undone twice, or undone without being done, and only a third buyer can take that item.
			if !t.aboutLock && d.first == "buy" {
				rivals = append(rivals, afterward(third, Rival))
			}
			isQueues := d.target == worker && hasLink && !t.aboutLock && t.call != nemesis.Query
			if !isQueues && (kind != nemesis.ErrorReply || t.refusable) {
				all = append(all, d.script(rivals, t.fault(kind, d.target, "")))
			}
		}
	}
	if i := d.firstAsk(); i >= 0 && d.target == target {
		down := d.turns()[i].fault(nemesis.LinkDown, target, "")
		down.For = outage
		all = append(all, d.inTurn(down))
	}
	return all
}

// KeptOpen is a run that went on after it was judged, with a bystander who sleeps until it has finished.
func KeptOpen(run rig.Unfinished) scenario.Scenario {
	sc, nap := run.Scenario, run.Takes.Truncate(100*time.Millisecond)+100*time.Millisecond
	sc.Workload.Script = append(slices.Clone(sc.Workload.Script),
		workload.Role{Client: bystander, Steps: workload.Steps("sleep " + nap.String())})
	return sc
}

// Unlocked gives the rival the fault under which its call went on without the lock, while the target is kept under it.
func (d Duel) Unlocked(under nemesis.Fault) (all []scenario.Scenario) {
	under.Client, under.Optional = d.rival(), true
	for _, hold := range d.untilAnswered() {
		all = append(all, d.during(Rival, hold, under))
	}
	return all
}

// Pauses stop the target at each turn under the lock until its lease has run out and the rival has been.
func (d Duel) Pauses() (all []scenario.Scenario) {
	for _, pause := range d.underLock(nemesis.Pause, nemesis.RivalsWait) {
		all = append(all, d.afterLease(pause))
	}
	return all
}

// Latecomers keep the target from asking for a lock that is left to expire, until its rival has had it and that lease is over.
func (d Duel) Latecomers() []scenario.Scenario {
	ask := d.firstAsk()
	if ask < 0 || !d.app.leaveKey[[2]string{d.target, d.first}] {
		return nil
	}
	sc := d.during(Rival, d.turns()[ask].fault(nemesis.HoldRequest, d.target, nemesis.RivalsWait))
	for i, role := range sc.Workload.Script {
		if role.Client == d.rival() {
			sc.Workload.Script[i].Steps = append(role.Steps, workload.Steps("sleep 1.1ttl")...)
		}
	}
	return []scenario.Scenario{sc}
}

// takeAway has the server lose the key as the rival asks for it. Background work may never show that it asks.
func (d Duel) takeAway(kind nemesis.Kind, hold nemesis.Fault) nemesis.Fault {
	if d.target == worker {
		return nemesis.Fault{Do: kind, Client: worker, Call: hold.Call, Command: hold.Command}
	}
	return nemesis.Fault{Do: kind, Client: Rival, Call: d.app.profile.RedisCall(), Optional: d.first != d.second}
}

// Losses take the lock away at each turn under it.
func (d Duel) Losses() (all []scenario.Scenario) {
	for _, hold := range d.underLock(nemesis.HoldRequest, nemesis.RivalsWait) {
		all = append(all, d.during(Rival, hold, d.takeAway(nemesis.Evict, hold)))
	}
	return all
}

// LateReleases hold each command of the target's release until its lease has run out and the
// rival has the lock. The server's clock ends the lease, so that nobody has to wait for a long one.
// A timer is also held before its work, since afterwards its rival finds none, and cannot be kept under the lock.
func (d Duel) LateReleases() (all []scenario.Scenario) {
	releases := func(t turn) bool { return t.locked && t.aboutLock }
	for i, t := range d.turns() {
		if releases(t) || d.first == "" && i == d.firstLocked() && slices.ContainsFunc(d.turns(), releases) {
			hold, rivalHolds := t.fault(nemesis.HoldRequest, d.target, nemesis.RivalsWait), d.turns()[d.firstLocked()]
			jump, keep := d.takeAway(nemesis.ClockJump, hold), rivalHolds.fault(nemesis.HoldRequest, d.rival(), nemesis.RivalsWait)
			jump.By, keep.Optional = span.TTLs(1.1), true
			all = append(all, d.during(Rival, hold, jump, keep))
		}
	}
	return all
}

// Crashes kill the target at each turn: first the one after the grant, which may set the TTL, and then from the last.
func (d Duel) Crashes() (all []scenario.Scenario) {
	for i, t := range slices.Backward(d.turns()) {
		if sc := d.afterLease(t.fault(nemesis.Crash, d.target, "")); i == d.firstLocked() {
			all = slices.Insert(all, 0, sc)
		} else if i > 0 {
			all = append(all, sc)
		}
	}
	return all
}

// Failovers kill the primary, whose replica lacks the key, as the rival asks for it.
func (d Duel) Failovers() (all []scenario.Scenario) {
	for _, hold := range d.untilAnswered() {
		stall := nemesis.Fault{Do: nemesis.StallReplica, Client: d.target, Call: d.app.profile.RedisCall(), Optional: d.target == worker}
		// The rival's first call may meet the election.
		rivals := []role{{Rival, "sleep 300ms"}, {third, "after B finishes, sleep 2s"}}
		all = append(all, d.script(rivals, stall, hold, d.takeAway(nemesis.KillPrimary, hold)))
	}
	return all
}

// Crowd is calls at once under toxiproxy's weather, on every link that there is. A shop's crowd is large, since it needs no serial runs.
func (d Duel) Crowd(seed int64) scenario.Scenario {
	sc, ms := d.script([]role{{name: Rival},
		{name: Neighbour}}), func(n time.Duration) span.Span { return span.Span{Fixed: n * time.Millisecond} }
	if sc.Seed = seed; d.app.profile.IsShop() {
		sc.Workload = workload.Spec{Sale: &workload.Sale{Buyers: 120, Stock: 5, Crowd: workload.Crowd{Clients: 6}}}
	}
	nodes, actors := []nemesis.Node{1}, sc.Workload.Clients()
	if len(d.app.profile.Links) > 0 {
		nodes = append(nodes, history.Store)
	}
	sc.Faults = []nemesis.Fault{{Do: nemesis.Latency, Client: actors[0], Node: nodes, Delay: ms(3), Jitter: ms(3), Optional: true}}
	switch seed % 3 {
	case 1:
		sc.Faults = append(sc.Faults, nemesis.Fault{Do: nemesis.Slice, Client: actors[1], Node: nodes, Stream: nemesis.Downstream,
			Optional: true})
	case 2:
		sc.Faults = append(sc.Faults, nemesis.Fault{Do: nemesis.Reset, Client: actors[1], At: ms(20), For: ms(30), Optional: true})
	}
	return sc
}
