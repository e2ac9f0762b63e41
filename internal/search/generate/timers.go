package generate

import (
	"slices"
	"time"

	"github.com/lockrig/lockrig/internal/rig"
	"github.com/lockrig/lockrig/internal/scenario"
	"github.com/lockrig/lockrig/nemesis"
	"github.com/lockrig/lockrig/span"
	"github.com/lockrig/lockrig/workload"
)

// RestsOnTimers reports whether a scenario is about a client's own timers, which do not see time that is skipped.
func RestsOnTimers(s scenario.Scenario, p *rig.Profile) bool {
	var paused bool
	for _, f := range s.Faults {
		if f.Call == nemesis.Renew || !f.Delay.IsZero() {
			return true
		}
		paused = paused || f.Do == nemesis.Pause
	}
	for _, role := range s.Workload.Script {
		for _, step := range role.Steps {
			outlasts := step.Verb == workload.Work && step.For.Of(s.TTL) > s.TTL && !paused
			if step.Verb == workload.Wait || step.Verb == workload.Watch || outlasts && (p.Renews || p.SignalsLoss) {
				return true
			}
		}
	}
	return s.Workload.Contention != nil && !s.Workload.Contention.Wait.IsZero()
}

// TimersSettle is the time by which each of the cases of OnTimers has shown what it can.
var TimersSettle = span.TTLs(1.35)

// OnTimers gives the few cases about a client's timers that are worth a long lease in real time.
func OnTimers(base scenario.Scenario, p *rig.Profile) []scenario.Scenario {
	const rival = "after fault, poll 1.3ttl, work 0.05ttl, release"
	slowGrant := func(length float64) nemesis.Fault {
		return nemesis.Fault{Do: nemesis.HoldReply, Client: target, Call: nemesis.Acquire, Command: nemesis.Last, For: span.TTLs(length)}
	}
	cases := []scenario.Scenario{Script{a: "acquire, work 0.1ttl, release"}.scenario(base, rival, slowGrant(1.15))}
	if p.Renews {
		cases = append(cases, Script{a: "acquire, work 1.25ttl, release", c: "after A acquires, poll 1.2ttl, release"}.Plain(base))
	} else {
		// A deadline that is counted from the reply is later than the key's. Few clients wait longer than a second for one.
		late := slowGrant(0)
		late.For.Fixed = min(base.TTL/4, 800*time.Millisecond)
		script := Script{a: "acquire, after C acquires, release", c: "after fault, sleep 1ttl+50ms, acquire, release"}
		cases = append(cases, script.scenario(base, "", late))
	}
	if p.Waits {
		cases = append(cases, Script{a: "after B acquires, wait 1.3ttl, release", b: "acquire, work 0.1ttl, release"}.Plain(base))
	}
	return cases
}

// WithoutTimers takes out of a storm what [RestsOnTimers].
func WithoutTimers(storm scenario.Scenario) scenario.Scenario {
	storm.Workload.Contention = new(*storm.Workload.Contention)
	storm.Workload.Contention.Wait = span.Span{}
	storm.Faults = slices.DeleteFunc(slices.Clone(storm.Faults), func(f nemesis.Fault) bool { return !f.Delay.IsZero() })
	return storm
}
