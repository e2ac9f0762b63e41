package generate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/rig/tap"
	"github.com/lockrig/lockrig/internal/scenario"
	"github.com/lockrig/lockrig/internal/timeline"
	"github.com/lockrig/lockrig/nemesis"
	"github.com/lockrig/lockrig/span"
	"github.com/lockrig/lockrig/workload"
)

// The buyers of an application. Faults hit A. Rival buys from another copy, and Neighbour from A's own.
const (
	Rival     = "B"
	Neighbour = "A2"
	third     = "B2"
)

// A turn is one exchange of a buy with Redis or with another server.
type turn struct {
	call     nemesis.Call
	position int
	// aboutLock says that it names the lock's key, and locked that the key had been made and not yet deleted.
	aboutLock, locked bool
	refusable         bool
}

func (t turn) fault(kind nemesis.Kind, client string, until nemesis.End) nemesis.Fault {
	return nemesis.Fault{Do: kind, Client: client, Call: t.call, Command: nemesis.Command(t.position), Until: until}
}

// A Shop makes the scenarios for an application, from the turns of one buy.
type Shop struct {
	base  scenario.Scenario
	turns []turn
}

// mostTurns bounds a buy's turns. Of more, the first and the last are kept.
const mostTurns = 48

// NewShop reads a run of [InTurn]. Left is how many of the turns it leaves out.
func NewShop(base scenario.Scenario, h *history.History) (s *Shop, left int) {
	s = &Shop{base: base}
	tl := timeline.ReadAll(h)
	r := tl.Requests()[0]
	all := slices.SortedFunc(slices.Values(slices.Concat(r.Asks, r.Work)), func(a, b timeline.EventID) int { return cmp.Compare(tl.Detail(a).Sent, tl.Detail(b).Sent) })
	for _, id := range all {
		d := tl.Detail(id)
		locked := slices.ContainsFunc(r.Holds, func(o *timeline.Ownership) bool {
			return tl.Detail(o.First).Sent < d.Sent && (o.Ended == timeline.None || d.Sent <= tl.Detail(o.Ended).Sent)
		})
		if d.Position > 0 {
			s.turns = append(s.turns, turn{nemesis.Call(d.Call), d.Position, tl.Events[id].Key != "", locked, d.Node != history.Store && tap.Refusable(d.Text)})
		}
	}
	if left = max(len(s.turns)-mostTurns, 0); left > 0 {
		s.turns = slices.Delete(s.turns, mostTurns/2, mostTurns/2+left)
	}
	return s, left
}

// sale is a script for the last item. Each role is a buyer, a colon and its steps.
func sale(base scenario.Scenario, roles []string, faults ...nemesis.Fault) scenario.Scenario {
	base.Workload, base.Faults = workload.Spec{Stock: 1}, faults
	for _, role := range roles {
		name, steps, _ := strings.Cut(role, ":")
		base.Workload.Script = append(base.Workload.Script, workload.Role{Client: name, Steps: workload.Steps(steps)})
	}
	return base
}

// InTurn has a second buyer come when the first has finished.
func InTurn(base scenario.Scenario, second string, faults ...nemesis.Fault) scenario.Scenario {
	return sale(base, []string{"A: buy", second + ": after A finishes, buy"}, faults...)
}

// BackAgain has a copy sell again after another has, which shows a stock that it remembers.
func BackAgain(base scenario.Scenario) scenario.Scenario {
	sc := sale(base, []string{"A: buy", Rival + ": after A finishes, buy", Neighbour + ": after " + Rival + " finishes, buy"})
	sc.Workload.Stock = 2
	return sc
}

func (s *Shop) during(rival string, faults ...nemesis.Fault) scenario.Scenario {
	return sale(s.base, []string{"A: buy", rival + ": after fault, buy"}, faults...)
}

func (s *Shop) afterLease(faults ...nemesis.Fault) scenario.Scenario {
	return sale(s.base, []string{"A: buy", Rival + ": after fault, sleep 1.1ttl, buy"}, faults...)
}

// SameOrder has every buyer of a scenario send one order, of which there is stock for two.
func SameOrder(sc scenario.Scenario) scenario.Scenario {
	script := slices.Clone(sc.Workload.Script)
	for i := range script {
		script[i].Steps = slices.Clone(script[i].Steps)
		script[i].Steps[len(script[i].Steps)-1] = workload.Step{Verb: workload.Process, Name: "order-1"}
	}
	sc.Workload = workload.Spec{Script: script, Stock: 2, Remember: true}
	return sc
}

// Holds holds each turn's request, and each one's reply, while a rival buys.
func (s *Shop) Holds(rival string) (all []scenario.Scenario) {
	for _, kind := range []nemesis.Kind{nemesis.HoldRequest, nemesis.HoldReply} {
		for _, t := range s.turns {
			// A rival in the same copy can differ only in what the lock does for it.
			if kind == nemesis.HoldRequest || rival == Rival || t.aboutLock {
				all = append(all, s.during(rival, t.fault(kind, target, nemesis.RivalsWait)))
			}
		}
	}
	return all
}

// underLock lists the faults that keep A at each point between its grant and its release, the latest first.
func (s *Shop) underLock(kind nemesis.Kind, until nemesis.End) (all []nemesis.Fault) {
	for _, t := range slices.Backward(s.turns) {
		if t.locked && !t.aboutLock {
			all = append(all, t.fault(kind, target, until))
		}
	}
	// Without a link to the database, the release is the only turn under the lock.
	if i := slices.IndexFunc(s.turns, func(t turn) bool { return t.locked }); all == nil && i >= 0 {
		all = append(all, s.turns[i].fault(kind, target, until))
	}
	return all
}

// Overlaps let A go on with an acquire of several commands while a rival is kept under the lock.
func (s *Shop) Overlaps() (all []scenario.Scenario) {
	first := slices.IndexFunc(s.turns, func(t turn) bool { return t.aboutLock })
	for i, t := range s.turns {
		if t.locked {
			break
		}
		for _, rival := range s.underLock(nemesis.HoldRequest, nemesis.RivalsWait) {
			if rival.Client, rival.Optional = Rival, true; t.aboutLock && i > first {
				all = append(all, s.during(Rival, t.fault(nemesis.HoldRequest, target, nemesis.RivalsWait), rival))
			}
		}
	}
	return all
}

// LongestWait is how long a holder is kept while a rival waits for the lock to refuse it.
const LongestWait = 11 * time.Second

func (s *Shop) untilAnswered() []nemesis.Fault {
	holds := s.underLock(nemesis.HoldRequest, nemesis.RivalsAnswered)
	for i := range holds {
		holds[i].For = span.Span{Fixed: min(LongestWait, s.base.TTL*4/5)}
	}
	return holds
}

// Refusals keep A under the lock until a rival has given up waiting for it. With again, a third buyer follows the rival.
func (s *Shop) Refusals(rival string, again bool) (all []scenario.Scenario) {
	for _, hold := range s.untilAnswered() {
		roles := []string{"A: buy", rival + ": after fault, buy"}
		if again {
			roles = append(roles, fmt.Sprintf("%s: after %s finishes, buy", third, rival))
		}
		all = append(all, sale(s.base, roles, hold))
	}
	return all
}

// outage outlasts the retries of most clients.
var outage = span.Span{Fixed: 2 * time.Second}

// Errors make each turn fail in each way, and then have a rival buy what is left.
func (s *Shop) Errors() (all []scenario.Scenario) {
	for _, kind := range []nemesis.Kind{nemesis.ErrorReply, nemesis.DropRequest, nemesis.DropReply} {
		for _, t := range s.turns {
			roles := []string{"A: buy", Rival + ": after A finishes, buy"}
			// Work that fails may be undone twice, or undone without being done, and only a third buyer can take that item.
			if !t.aboutLock {
				roles = append(roles, third+": after "+Rival+" finishes, buy")
			}
			if kind != nemesis.ErrorReply || t.refusable {
				all = append(all, sale(s.base, roles, t.fault(kind, target, "")))
			}
		}
	}
	if i := slices.IndexFunc(s.turns, func(t turn) bool { return t.aboutLock }); i >= 0 {
		down := s.turns[i].fault(nemesis.LinkDown, target, "")
		down.For = outage
		all = append(all, InTurn(s.base, Rival, down))
	}
	return all
}

// Unlocked gives a rival the fault under which A sold without the lock, while A is kept under it.
func (s *Shop) Unlocked(under nemesis.Fault) (all []scenario.Scenario) {
	under.Client = Rival
	for _, hold := range s.untilAnswered() {
		all = append(all, s.during(Rival, hold, under))
	}
	return all
}

// Pauses stop A's copy at each turn under the lock until its lease has run out and a rival has bought.
func (s *Shop) Pauses() (all []scenario.Scenario) {
	for _, pause := range s.underLock(nemesis.Pause, nemesis.RivalsWait) {
		all = append(all, s.afterLease(pause))
	}
	return all
}

// LateReleases hold each command of A's release until its lease has run out and a rival has the lock.
func (s *Shop) LateReleases() (all []scenario.Scenario) {
	first := slices.IndexFunc(s.turns, func(t turn) bool { return t.locked })
	for _, t := range s.turns {
		if t.locked && t.aboutLock {
			rivalHolds := s.turns[first].fault(nemesis.HoldRequest, Rival, nemesis.RivalsWait)
			rivalHolds.Optional = true
			all = append(all, s.afterLease(t.fault(nemesis.HoldRequest, target, nemesis.RivalsWait), rivalHolds))
		}
	}
	return all
}

// Crashes kill A's copy at each turn: first the one after the grant, which may set the TTL, and then from the last.
func (s *Shop) Crashes() (all []scenario.Scenario) {
	first := slices.IndexFunc(s.turns, func(t turn) bool { return t.locked })
	for i, t := range slices.Backward(s.turns) {
		if sc := s.afterLease(t.fault(nemesis.Crash, target, "")); i == first {
			all = slices.Insert(all, 0, sc)
		} else if i > 0 {
			all = append(all, sc)
		}
	}
	return all
}

// Losses have the server lose the key as a rival asks for it, in the way that the topology allows.
func (s *Shop) Losses() (all []scenario.Scenario) {
	for _, hold := range s.underLock(nemesis.HoldRequest, nemesis.RivalsWait) {
		all = append(all, s.during(Rival, hold, nemesis.Fault{Do: nemesis.Evict, Client: Rival, Call: nemesis.Buy}))
	}
	return all
}

// Failovers kill the primary, whose replica lacks the key, as a rival asks for it.
func (s *Shop) Failovers() (all []scenario.Scenario) {
	for _, hold := range s.untilAnswered() {
		stall := nemesis.Fault{Do: nemesis.StallReplica, Client: target, Call: nemesis.Buy}
		kill := nemesis.Fault{Do: nemesis.KillPrimary, Client: Rival, Call: nemesis.Buy}
		// The rival's first buy may meet the election.
		all = append(all, sale(s.base, []string{"A: buy", Rival + ": sleep 300ms, buy, sleep 2s, buy"}, stall, hold, kill))
	}
	return all
}

// Crowd is many buyers at once under toxiproxy's weather, on every link that there is.
func (s *Shop) Crowd(seed int64) scenario.Scenario {
	sc, ms := s.base, func(n time.Duration) span.Span { return span.Span{Fixed: n * time.Millisecond} }
	sc.Seed, sc.Workload = seed, workload.Spec{Sale: &workload.Sale{Buyers: 120, Stock: 5, Crowd: workload.Crowd{Clients: 6}}}
	nodes := []nemesis.Node{1}
	if slices.ContainsFunc(s.turns, func(t turn) bool { return t.call == nemesis.Query }) {
		nodes = append(nodes, history.Store)
	}
	sc.Faults = []nemesis.Fault{{Do: nemesis.Latency, Client: target, Node: nodes, Delay: ms(3), Jitter: ms(3), Optional: true}}
	switch seed % 3 {
	case 1:
		sc.Faults = append(sc.Faults, nemesis.Fault{Do: nemesis.Slice, Client: Rival, Node: nodes, Stream: nemesis.Downstream, Optional: true})
	case 2:
		sc.Faults = append(sc.Faults, nemesis.Fault{Do: nemesis.Reset, Client: Rival, At: ms(20), For: ms(30), Optional: true})
	}
	return sc
}
