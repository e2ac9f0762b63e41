package search

import (
	"context"
	"fmt"
	"slices"

	"github.com/lockrig/lockrig/internal/result"
	"github.com/lockrig/lockrig/internal/run"
	"github.com/lockrig/lockrig/internal/scenario"
	"github.com/lockrig/lockrig/internal/search/generate"
	"github.com/lockrig/lockrig/nemesis"
)

// sampledOnTopology is how many single faults are drawn at random, beside those that are always tried.
const sampledOnTopology = 32

// exploreTopology tries the topology's own faults, and a sample of the ordinary ones.
func (s *search) exploreTopology(ctx context.Context, p *plan) error {
	s.tried.SweepComplete = false
	whole, err := s.sampleOnTopology(ctx, p)
	if err != nil || p.control.Unproven != "" || s.failing() > 0 {
		return err
	}
	if err := p.control.Refuses(nemesis.KillPrimary); err != nil {
		s.skip(fmt.Sprintf("elections and the other faults of the %s topology: %v", p.base.Topology, err))
		s.tried.SweepComplete = whole
		return nil
	}
	base := p.base
	base.TTL = max(base.TTL, generate.ElectionLease)
	long := &plan{engine: run.Live}
	if long.base, long.control, err = s.runner.Resolve(ctx, s.lock, base, run.Live); err != nil {
		return err
	}
	if long.base.TTL < generate.ElectionLease {
		s.note(fmt.Sprintf("the lock's lease of %s may be over before an election is, so a key that a failover loses may not show", long.base.TTL))
	}
	all, err := s.tryAll(ctx, "topology faults", long, generate.Topology(long.control.Profile, long.base))
	s.tried.SweepComplete = whole && all
	return err
}

// sampleOnTopology always tries two faults of each kind, and those that let a rival in between two commands, which show most flaws.
func (s *search) sampleOnTopology(ctx context.Context, p *plan) (bool, error) {
	var chosen, rest []scenario.Scenario
	tried := map[nemesis.Kind]int{}
	for _, sc := range p.singles {
		f := sc.Faults[len(sc.Faults)-1]
		if tried[f.Do]++; tried[f.Do] <= 2 || f.Do == nemesis.HoldRequest && f.Until == nemesis.RivalGranted || f.Do == nemesis.Crash {
			chosen = append(chosen, sc)
		} else {
			rest = append(rest, sc)
		}
	}
	s.random(0).Shuffle(len(rest), func(i, j int) { rest[i], rest[j] = rest[j], rest[i] })
	if len(rest) > sampledOnTopology && !s.open {
		s.skip(fmt.Sprintf("%d of the ordinary single faults on the %s topology: give a --budget for all of them", len(rest)-sampledOnTopology, p.base.Topology))
		rest = rest[:sampledOnTopology]
	}
	return s.tryAll(ctx, "single faults", p, slices.Concat(chosen, rest))
}

// tryAll tries the shard's part of some scenarios, and reports whether it got through them.
func (s *search) tryAll(ctx context.Context, name string, p *plan, all []scenario.Scenario) (bool, error) {
	all = slices.DeleteFunc(all, func(sc scenario.Scenario) bool { return !s.Shard.has(sc) })
	st := s.begin(name, p, len(all))
	err := s.each(ctx, p.engine, func(i int) bool { return i < len(all) && !s.timeToShrink() }, func(i int) error {
		res, err := s.try(ctx, st, i, all[i], result.KeepNothing)
		if err == nil && res.Unfired > 0 {
			s.skip(fmt.Sprintf("%s on the %s topology: it did not fire, or had no effect", trigger(all[i].Faults), p.base.Topology))
		}
		return err
	})
	return s.tried.Stages[st.index].Runs == len(all), err
}
