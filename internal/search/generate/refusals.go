package generate

import (
	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/scenario"
	"github.com/lockrig/lockrig/nemesis"
	"github.com/lockrig/lockrig/span"
)

// refusedThenFree is an acquire that is refused just before the holder leaves.
// Whatever it sends next finds no key, and may take a path that nothing else reaches.
func refusedThenFree() Script {
	return Script{
		a: "after B acquires, acquire, work 0.1ttl, release", b: "acquire, after fault, sleep 0.02ttl, release", followsRefusal: true,
		given: []nemesis.Fault{{Do: nemesis.HoldReply, Client: target, Call: nemesis.Acquire, Until: nemesis.HolderReleased, For: span.TTLs(0.5)}},
	}
}

// afterRefusal aims at the commands that follow the refusal of refusedThenFree.
func (s Script) afterRefusal(base scenario.Scenario, plain *history.History) (cases []scenario.Scenario) {
	const rival = "after faults, poll 1.5ttl, after A finishes, release"
	for _, at := range sites(plain) {
		if at.client != target || at.call != nemesis.Acquire || at.command == 1 {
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
