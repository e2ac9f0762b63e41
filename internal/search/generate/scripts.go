// Package generate makes the scenarios of a search from what a lock has shown
// of itself. It runs nothing.
package generate

import (
	"slices"
	"strings"
	"time"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/rig"
	"github.com/lockrig/lockrig/internal/scenario"
	"github.com/lockrig/lockrig/nemesis"
	"github.com/lockrig/lockrig/span"
	"github.com/lockrig/lockrig/workload"
)

// target is the client that faults are aimed at. Clients run the same code, so one stands for all.
const target = "A"

// A Script is a situation that the grammar of stories cannot reach: one that is swept with
// a rival in each gap, or that needs a fault of its own, a store, or a timing.
type Script struct {
	// a, b and c are the steps of the clients A, B and C. C is the rival's
	// place, so a script that has its own C gets no rival.
	a, b, c string
	// focus are the target's calls that are new in this script, and so are swept here.
	focus []nemesis.Call
	// acquiresAgain adds its second acquire, which meets whatever the first lease left in the lock.
	acquiresAgain bool
	// wide adds the link and server faults, which need not be tried in every situation.
	wide bool
	// followsRefusal sweeps what its acquire sends after a refusal.
	followsRefusal bool
	// longer are scripts with nothing to sweep. They go among its single faults, so that the sweep need not wait for them.
	longer []Script
	// rival, if set, is C's part whatever the fault. With brief, only faults that are over at once are tried.
	rival string
	brief bool
	// copies is how many clients play C's part. With inTurn, each begins once the one before has been granted the lock.
	copies int
	inTurn bool
	// traffic has B come and go for as long as trouble may linger.
	traffic bool
	// given are faults that the situation needs.
	given           []nemesis.Fault
	stock           int64
	fenced, threads bool
}

// The rival tries in the gap that a fault opens, or once the target has been granted the lock.
const (
	inTheGap   = "after fault, poll 2.5ttl, work 0.3ttl, release, after A acquires, poll 0.3ttl, release"
	afterwards = "after A acquires, after fault, poll 2.5ttl, work 0.3ttl, release"
	// afterNextGrant keeps the rival from racing a target that releases and acquires again.
	afterNextGrant = "after A acquires, after A acquires, poll 2.5ttl, work 0.3ttl, release"
)

// aWhile is long enough to show a lock unavailable, or a loss not signalled.
var aWhile = span.Span{TTLs: 5, Fixed: time.Second}

// longWait leaves a waiter that while, once the holder before it has gone.
var longWait = span.Span{TTLs: aWhile.TTLs, Fixed: aWhile.Fixed * 3 / 2}.String()

func calls(focus ...nemesis.Call) []nemesis.Call { return focus }

// Scripts lists the situations that a lock with these abilities can be in.
func Scripts(p *rig.Profile, nodes int) []Script {
	if p.Permits > 0 && !p.Shares {
		return slices.Concat(counting(p), nesting(p))
	}
	const holder = "acquire, work 0.3ttl, release"
	all := []Script{
		{a: holder, focus: calls(nemesis.Acquire, nemesis.Work, nemesis.Release), wide: true},
		{a: "after B acquires, acquire, poll, work 0.3ttl, release", b: "acquire, work 0.05ttl, after fault, release",
			focus: calls(nemesis.Acquire)},
		{a: "acquire, release, poll, work 0.3ttl, release", focus: calls(nemesis.Release), acquiresAgain: true},
	}
	if p.Waits {
		all = append(all,
			// Behind a holder, the try that wins may come too late in the loop to be aimed at.
			Script{a: "wait, work 0.3ttl, release", focus: calls(nemesis.Acquire)},
			Script{a: "after B acquires, wait " + longWait + ", work 0.3ttl, release", b: holder, focus: calls(nemesis.Acquire)},
		)
	}
	if p.Extends {
		atWork := func(kind nemesis.Kind) []nemesis.Fault {
			return []nemesis.Fault{{Do: kind, Client: target, Call: nemesis.Work}}
		}
		all = append(all,
			Script{a: "acquire, work 0.4ttl, extend, work 1.3ttl, release", focus: calls(nemesis.Extend), wide: true},
			// Only here does a lock that watches its own deadline ask to extend a key that is gone.
			Script{a: "acquire, work 0.1ttl, extend, release", given: atWork(nemesis.Evict)},
		)
	}
	if p.Cancels {
		// With no rival, the request of a cancelled call is sure to find the lock free.
		all = append(all,
			Script{a: "acquire, release", given: []nemesis.Fault{{Do: nemesis.Cancel, Client: target, Call: nemesis.Acquire}}})
	}
	all = slices.Concat(all, holding(p), overrunning(p), selling(p), losing(), []Script{refusedThenFree()}, sharing(p), skewed(p),
		nesting(p), reading(p))
	if nodes >= 3 {
		minority := firstNodes(nodes - majority(nodes))
		for _, kind := range []nemesis.Kind{nemesis.Partition, nemesis.LinkDown, nemesis.Stop} {
			all = append(all, Script{a: "poll " + aWhile.String() + ", release", given: []nemesis.Fault{{Do: kind, Node: minority}}})
		}
	}
	flush := nemesis.Fault{Do: nemesis.FlushScripts, Client: target, Call: nemesis.Work}
	return append(all, Script{a: "acquire, work 1ms, release, poll " + aWhile.String() + ", release", given: []nemesis.Fault{flush}})
}

// FirstTokens has a late release meet a rival's key, each from the first acquire of its process.
// In fresh processes, that shows tokens which are drawn from a seed that all share.
func FirstTokens(p *rig.Profile) Script {
	return Script{
		a: "acquire, work 1ms, after C asks, release", c: "after A acquires, sleep 1.2ttl, acquire, after A finishes, release",
		given: lapse(p),
	}
}

// holding is a target that works for longer than one lease.
func holding(p *rig.Profile) []Script {
	if !p.Renews && !p.SignalsLoss {
		return []Script{{a: "acquire, work 1.6ttl, release", focus: calls(nemesis.Acquire)}}
	}
	work := span.TTLs(3)
	if p.SignalsLoss {
		work = aWhile
	}
	long := "acquire, work " + work.String() + ", release"
	const rival = "after A acquires, poll 6ttl, work 0.3ttl, release"
	partition := nemesis.Fault{Do: nemesis.Partition, Client: target, Call: nemesis.Work, For: work}
	return []Script{
		{a: long, focus: calls(nemesis.Renew, nemesis.Work), wide: true, longer: enduring(p)},
		{a: "acquire, work 1.6ttl, release", focus: calls(nemesis.Acquire)},
		{a: long, c: rival, given: []nemesis.Fault{partition}},
	}
}

// overrunning sweeps what a target sends after its lease has run out. A lock that renews would need a pause for that.
func overrunning(p *rig.Profile) []Script {
	const (
		expire = "acquire, work 1.2ttl, "
		stays  = "after A acquires, poll, after A finishes, release"
	)
	if p.Renews {
		return nil
	}
	all := []Script{
		{a: expire + "after C acquires, release", c: stays, focus: calls(nemesis.Release)},
		{a: expire + "acquire, release", acquiresAgain: true},
	}
	if p.Extends {
		all = append(all, Script{a: expire + "after C acquires, extend, release", c: stays, focus: calls(nemesis.Extend)})
	}
	return all
}

// losing is a server that forgets a key. The holder stays until the rival has come,
// however long the server and the rival's client take to recover.
func losing() (all []Script) {
	for _, kind := range []nemesis.Kind{nemesis.Restart, nemesis.Failover} {
		all = append(all, Script{
			a: "acquire, work 1ms, after C acquires, release", c: "after A acquires, after fault, poll " + aWhile.String() + ", release",
			given: []nemesis.Fault{{Do: kind, Client: target, Call: nemesis.Work}},
		})
	}
	return all
}

// selling shows what an overrun does to a store, fenced if the lock allows.
func selling(p *rig.Profile) []Script {
	pause := nemesis.Fault{Do: nemesis.Pause, Client: target, Call: nemesis.Write, Until: nemesis.RivalReleased}
	return []Script{{
		a: "acquire, buy, release", c: "after A reads, poll, buy, release",
		given: []nemesis.Fault{pause}, stock: 1, fenced: p.Fences,
	}}
}

// Plain is the script with no fault but those that its situation needs.
func (s Script) Plain(base scenario.Scenario) scenario.Scenario { return s.scenario(base, "") }

// Singles gives the script once for each fault at each site that the history of its plain run shows.
// Where an earlier script was swept at the same command with the same reply, all but the likeliest faults are repeats.
func (s Script) Singles(base scenario.Scenario, plain *history.History, swept Known) (cases, repeats []scenario.Scenario) {
	if s.followsRefusal {
		return s.afterRefusal(base, plain), nil
	}
	for _, long := range s.longer {
		cases = append(cases, long.Plain(base))
	}
	seen := slices.DeleteFunc(sites(plain), func(at site) bool {
		again := s.acquiresAgain && at.call == nemesis.Acquire && at.nth == 2
		return at.client != target || !slices.Contains(s.focus, at.call) && !again
	})
	if slices.Contains(s.focus, nemesis.Work) {
		seen = append(seen, site{client: target, call: nemesis.Work, nodes: firstNodes(base.Nodes)})
	}
	for _, at := range seen {
		_, isNew := swept.learn(at)
		wide := s.wide && at.command <= 1
		// The long holds have the faults for later renewals.
		laterRound := at.call == nemesis.Renew && !isNew
		for _, f := range at.faults(base.Nodes, wide) {
			// Such a fault would only wait out its time limit, for a rival that asks no more.
			if awaitsRival(f) && s.c != "" && !at.contested {
				continue
			}
			for _, rival := range s.rivals(f) {
				if sc := s.scenario(base, rival, f); wide || isNew && !at.isAside() || !laterRound && isLikely(sc) {
					cases = append(cases, sc)
				} else {
					repeats = append(repeats, sc)
				}
			}
		}
	}
	return cases, repeats
}

// scenario puts the script on a base, with a rival if it has room for one.
func (s Script) scenario(base scenario.Scenario, rival string, faults ...nemesis.Fault) scenario.Scenario {
	if s.c == "" {
		s.c = rival
	}
	if base.Faults = slices.Concat(s.given, faults); len(base.Faults) == 0 {
		for _, steps := range []*string{&s.a, &s.b, &s.c} {
			*steps = strings.ReplaceAll(*steps, "after fault, ", "")
		}
	}
	base.Workload = workload.Spec{Script: s.roles(base.TTL), Stock: s.stock, Fenced: s.fenced, Threads: s.threads}
	return base
}

func majority(nodes int) int { return nodes/2 + 1 }

func firstNodes(count int) []nemesis.Node {
	nodes := make([]nemesis.Node, count)
	for i := range nodes {
		nodes[i] = nemesis.Node(i + 1)
	}
	return nodes
}
