package generate

import (
	"math/rand/v2"
	"slices"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/scenario"
	"github.com/lockrig/lockrig/nemesis"
	"github.com/lockrig/lockrig/span"
	"github.com/lockrig/lockrig/workload"
)

// SecondFaults is how many pairs are made of each first fault.
const SecondFaults = 4

// Pairs adds a second fault to a scenario that gave h. It aims at what the lock
// sent after the first, since retries and clean-ups show only then.
func Pairs(first scenario.Scenario, h *history.History, rng *rand.Rand) (pairs []scenario.Scenario) {
	fired := slices.IndexFunc(h.Events, func(e history.Event) bool { return e.F == history.Fault })
	later := slices.DeleteFunc(sites(h), func(at site) bool { return fired < 0 || at.answered < h.Events[fired].Time })
	for n := 0; n < SecondFaults && len(later) > 0; n++ {
		// The lock's answer to the first fault comes soonest, so early sites are likelier.
		faults := later[rng.IntN(1+rng.IntN(len(later)))].faults(first.Nodes, true)
		pair := first
		if pair.Faults = append(slices.Clone(first.Faults), faults[rng.IntN(len(faults))]); pair.Validate() == nil {
			pairs = append(pairs, pair)
		}
	}
	return pairs
}

// StormLength is the time over which a storm's faults fire.
var StormLength = span.TTLs(1.5)

// Storm is contention under random faults. They are written out, so that they can be taken away one by one.
func Storm(base scenario.Scenario, seed int64, kinds []nemesis.Kind) scenario.Scenario {
	base.Seed = seed
	base.Workload = workload.Spec{Contention: &workload.Contention{
		Clients: 3, Rounds: 6, Wait: span.TTLs(float64(seed & 1)), Extend: 0.3,
		Work: span.Between(span.TTLs(0.01), span.TTLs(0.2)), Rest: span.Between(span.Span{}, span.TTLs(0.3)),
	}}
	base.Storm = &nemesis.Storm{Faults: 6, Over: StormLength, Kinds: kinds}
	base.Faults, base.Storm = base.Plan(), nil
	return base
}
