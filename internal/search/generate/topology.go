package generate

import (
	"slices"
	"time"

	"github.com/lockrig/lockrig/internal/rig"
	"github.com/lockrig/lockrig/internal/scenario"
	"github.com/lockrig/lockrig/nemesis"
	"github.com/lockrig/lockrig/span"
)

// ElectionLease outlasts an election. On a shorter lease the key has expired by the time that a replica takes over.
const ElectionLease = 6 * time.Second

// Topology lists the scenarios with faults that only the base's topology can take. The slowest come first.
func Topology(p *rig.Profile, base scenario.Scenario) (all []scenario.Scenario) {
	add := func(s Script, faults ...nemesis.Fault) {
		if !slices.ContainsFunc(faults, func(f nemesis.Fault) bool { return base.Topology.Refuses(f.Do) != nil }) {
			all = append(all, s.scenario(base, "", faults...))
		}
	}
	at := func(kind nemesis.Kind, client string, call nemesis.Call, nth int) nemesis.Fault {
		return nemesis.Fault{Do: kind, Client: client, Call: call, Nth: nth}
	}
	// briefly ends a fault once it is in force: the old primary rejoins, or the slot changes hands.
	briefly := func(f nemesis.Fault) nemesis.Fault {
		f.For = span.Span{Fixed: time.Millisecond}
		return f
	}
	var (
		// The client has used the old primary, and has to find the new one by itself once the servers have settled.
		recovers = Script{a: "acquire, release, acquire, release, after fault, poll 3.1ttl, release"}
		// The rival asks while the holder's lease runs.
		contested = Script{a: "poll 0.2ttl, after B finishes, release", b: "after A acquires, poll 0.8ttl, release"}
		// The holder lets go after the fault, and the rival has to be refused until then.
		handsOver = Script{a: "poll, work 0.1ttl, release", b: "after A acquires, poll 2ttl, release"}
		// Each side of a split asks for the lock.
		split = Script{
			a: "acquire, release, poll 0.8ttl, after B acquires, release",
			b: "after fault, poll 0.8ttl, after A acquires, after A acquires, release",
		}
		killUnderRival = at(nemesis.KillPrimary, "B", nemesis.Acquire, 0)
	)
	calls := []nemesis.Call{nemesis.Acquire, nemesis.Work, nemesis.Release}
	if p.Extends {
		handsOver.a, calls = "poll, work 1ms, extend, work 0.1ttl, release", append(calls, nemesis.Extend)
	}
	if p.Renews {
		handsOver.a = "poll, work 1.3ttl, release"
		handsOver.b, calls = "after A acquires, poll 3ttl, release",
			[]nemesis.Call{nemesis.Acquire, nemesis.Work, nemesis.Release, nemesis.Renew}
	}
	for _, kind := range []nemesis.Kind{nemesis.KillPrimary, nemesis.IsolatePrimary, nemesis.MoveSlot} {
		add(recovers, briefly(at(kind, target, nemesis.Acquire, 2)))
	}
	// A Cluster's client may keep its map for longer than a lease, until the old primary is back to redirect it.
	add(contested, nemesis.Fault{Do: nemesis.StallReplica}, briefly(killUnderRival))
	add(split, at(nemesis.IsolatePrimary, target, nemesis.Acquire, 2))
	add(contested, at(nemesis.RestartPrimary, "B", nemesis.Acquire, 0))
	add(contested, killUnderRival)
	add(contested, nemesis.Fault{Do: nemesis.StopSentinel}, killUnderRival)
	add(contested, nemesis.Fault{Do: nemesis.StaleSentinel}, killUnderRival)
	add(handsOver, nemesis.Fault{Do: nemesis.LagReplica, Delay: span.TTLs(0.05)})
	for _, call := range calls {
		add(handsOver, briefly(at(nemesis.KillPrimary, target, call, 0)))
		add(handsOver, at(nemesis.MoveSlot, target, call, 0))
		add(handsOver, briefly(at(nemesis.MoveSlot, target, call, 0)))
	}
	return all
}
