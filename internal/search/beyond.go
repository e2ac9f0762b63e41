package search

import (
	"context"
	"slices"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/rig"
	"github.com/lockrig/lockrig/internal/run"
	"github.com/lockrig/lockrig/internal/scenario"
	"github.com/lockrig/lockrig/nemesis"
	"github.com/lockrig/lockrig/span"
	"github.com/lockrig/lockrig/workload"
)

// secondFaults is how many pairs are made of each first fault.
const secondFaults = 4

// pairs adds a second fault to one of the singles. It aims at what the lock
// sent after the first, since retries and clean-ups show only then.
func (s *search) pairs(ctx context.Context, p *plan, allowed allowance) error {
	if len(p.singles) == 0 {
		return nil
	}
	st := s.begin("pairs", p, 0)
	more := func(i int) bool { return allowed.covers(i*secondFaults) && !s.timeToShrink() }
	return s.each(ctx, p.engine, more, func(i int) error {
		rng := s.random(i)
		first := p.singles[rng.IntN(len(p.singles))]
		result, _, err := s.try(ctx, st, i*(secondFaults+1), first, rig.Everything)
		if err != nil || result.History == nil {
			return err
		}
		events := result.History.Events
		fired := slices.IndexFunc(events, func(e history.Event) bool { return e.F == history.Fault })
		later := slices.DeleteFunc(places(result.History), func(at place) bool { return fired < 0 || at.answered < events[fired].Time })
		for n := 0; n < secondFaults && len(later) > 0 && err == nil; n++ {
			// The lock's answer to the first fault comes soonest, so early places are likelier.
			faults := later[rng.IntN(1+rng.IntN(len(later)))].faults(p.base.Nodes, true)
			second, pair := faults[rng.IntN(len(faults))], first
			if pair.Faults = append(slices.Clone(first.Faults), second); s.canDo(p.engine, second) && pair.Validate() == nil {
				_, _, err = s.try(ctx, st, i*(secondFaults+1)+n+1, pair, rig.Nothing)
			}
		}
		return err
	})
}

// storms are contention under random faults, each seed with its own mix of kinds.
func (s *search) storms(ctx context.Context, p *plan, allowed allowance) error {
	if !p.control.Granted {
		return nil
	}
	kinds := s.stormKinds(p.engine)
	st := s.begin("random runs", p, 0)
	return s.each(ctx, p.engine, func(i int) bool { return allowed.covers(i) && !s.timeToShrink() }, func(i int) error {
		rng, mix := s.random(i), nemesis.Weather()
		if i%2 == 1 {
			mix = slices.Clone(kinds)
		}
		rng.Shuffle(len(mix), func(a, b int) { mix[a], mix[b] = mix[b], mix[a] })
		_, _, err := s.try(ctx, st, i, storm(p.base, s.Seed+s.Shard.nth(i)+1, mix[:1+rng.IntN(5)]), rig.Nothing)
		return err
	})
}

func (s *search) stormKinds(engine run.Engine) []nemesis.Kind {
	return slices.DeleteFunc(nemesis.Kinds(), func(k nemesis.Kind) bool {
		// A node has one replica, so it cannot fail over twice.
		return k == nemesis.Failover || s.runner.Refuses(s.lock, engine, k) != nil
	})
}

var stormLength = span.TTLs(1.5)

// storm has its faults written out, so that they can be taken away one by one.
func storm(base scenario.Scenario, seed int64, kinds []nemesis.Kind) scenario.Scenario {
	base.Seed = seed
	base.Workload = workload.Spec{Contention: &workload.Contention{
		Clients: 3, Rounds: 6, Wait: span.TTLs(float64(seed & 1)), Extend: 0.3,
		Work: span.Between(span.TTLs(0.01), span.TTLs(0.2)), Rest: span.Between(span.Span{}, span.TTLs(0.3)),
	}}
	base.Storm = &nemesis.Storm{Faults: 6, Over: stormLength, Kinds: kinds}
	base.Faults, base.Storm = base.Plan(), nil
	return base
}
