package generate

import (
	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/scenario"
	"github.com/lockrig/lockrig/nemesis"
)

// refusedThenFree is an acquire that is refused just before the holder leaves.
// Whatever it sends next finds no key, and may take a path that nothing else reaches.
func refusedThenFree() Script {
	// The second command shows that the first was answered. A lock that sends none has nothing more to aim at.
	second := nemesis.Fault{
		Do: nemesis.HoldRequest, Client: target, Call: nemesis.Acquire, Command: 2, Until: nemesis.HolderReleased, Optional: true,
	}
	return Script{
		a: "after B acquires, acquire, work 0.1ttl, release", b: "acquire, after fault, release", followsRefusal: true,
		given: []nemesis.Fault{second},
	}
}

// afterRefusal aims at the commands of refusedThenFree after the one that it holds.
func (s Script) afterRefusal(base scenario.Scenario, plain *history.History) (cases []scenario.Scenario) {
	const rival = "after faults, poll 1.5ttl, after A finishes, release"
	for _, at := range sites(plain) {
		if at.client != target || at.call != nemesis.Acquire || at.command <= 2 {
			continue
		}
		for _, f := range at.faults(base.Nodes, false) {
			if f.Node == nil && (f.Do == nemesis.Crash || f.Do == nemesis.HoldRequest && f.Until == nemesis.RivalGranted) {
				cases = append(cases, s.scenario(base, rival, f))
			}
		}
	}
	return cases
}
