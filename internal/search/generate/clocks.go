package generate

import (
	"slices"
	"time"

	"github.com/lockrig/lockrig/internal/rig"
	"github.com/lockrig/lockrig/internal/scenario"
	"github.com/lockrig/lockrig/nemesis"
	"github.com/lockrig/lockrig/span"
)

// wrongBy is more than a lock allows for other clocks. Shrinking brings it down.
var wrongBy = span.Span{TTLs: 5, Fixed: time.Minute}

// skewed is a client whose wall clock is wrong, from the start or after a step.
func skewed(p *rig.Profile) []Script {
	if !p.Clock {
		return nil
	}
	ahead := func(client string, call nemesis.Call) nemesis.Fault {
		return nemesis.Fault{Do: nemesis.ClientClock, Client: client, Call: call, Ahead: wrongBy}
	}
	behind := func(call nemesis.Call) nemesis.Fault {
		return nemesis.Fault{Do: nemesis.ClientClock, Client: target, Call: call, Behind: wrongBy}
	}
	// The rival keeps trying for most of a lease, so that a small offset is enough.
	holder, rival := "acquire, after C acquires, release", "after A acquires, poll 0.65ttl, after A finishes, release"
	switch {
	case p.Renews:
		rival = "after A acquires, poll 1.2ttl, after A finishes, release"
	case p.Extends:
		holder = "acquire, after C is refused, extend, after C acquires, release"
	}
	slowGrant := nemesis.Fault{Do: nemesis.HoldReply, Client: target, Call: nemesis.Acquire, Command: nemesis.Last,
		Until: nemesis.RivalGranted}
	all := []Script{
		{a: holder, c: rival, given: []nemesis.Fault{ahead("C", "")}},
		{a: holder, c: rival, given: []nemesis.Fault{behind("")}},
		{a: "acquire, work 1ms", given: []nemesis.Fault{ahead(target, ""), {Do: nemesis.Crash, Client: target, Call: nemesis.Work}}},
		{a: "acquire, release", c: "after faults, sleep 0.1ttl, poll, after A finishes, release",
			given: []nemesis.Fault{slowGrant, behind(nemesis.Acquire)}},
	}
	if p.Extends && !p.Renews {
		all = append(all, Script{
			a: "acquire, work 0.6ttl, extend, after C finishes, release", c: "after A acquires, poll 1.2ttl, release",
			given: []nemesis.Fault{behind(nemesis.Work)},
		})
	}
	if p.SignalsLoss {
		all = append(all, Script{
			a: "acquire, watch " + aWhile.String() + ", release", c: "after faults, poll, release",
			given: []nemesis.Fault{cutOff(1, aWhile), behind(nemesis.Work)},
		})
	}
	return all
}

// OnTrueClocks is the scenario without the faults that move a client's clock.
func OnTrueClocks(s scenario.Scenario) scenario.Scenario {
	s.Faults = slices.DeleteFunc(slices.Clone(s.Faults), func(f nemesis.Fault) bool { return f.Do == nemesis.ClientClock })
	return s
}
