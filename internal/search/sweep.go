package search

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/lockrig/lockrig/internal/engine/sim"
	"github.com/lockrig/lockrig/internal/result"
	"github.com/lockrig/lockrig/internal/rig"
	"github.com/lockrig/lockrig/internal/run"
	"github.com/lockrig/lockrig/internal/scenario"
	"github.com/lockrig/lockrig/internal/search/generate"
	"github.com/lockrig/lockrig/nemesis"
)

// A plan is the search on one engine with one lease.
type plan struct {
	engine  run.Engine
	base    scenario.Scenario
	control *run.Control
	// singles are the scripts with one fault each, in the order to try them.
	singles []scenario.Scenario
	// skips says that the lease is too long to wait for.
	skips bool
}

// plan records the scripts without faults, and aims a fault at each command that they show.
func (s *search) plan(ctx context.Context, engine run.Engine, ttl time.Duration) (*plan, error) {
	p, err := s.resolve(ctx, engine, ttl)
	if err != nil || engine == run.Sim && s.Engine == "" && p.control.Unsimulated() {
		return p, err
	}
	return p, s.aim(ctx, p)
}

func (s *search) resolve(ctx context.Context, engine run.Engine, ttl time.Duration) (*plan, error) {
	base := scenario.Scenario{Name: "verify", Topology: s.Topology, Nodes: s.Nodes, TTL: ttl, Seed: s.Seed, Workload: rig.Control(false)}
	base, control, err := s.runner.Resolve(ctx, s.lock, base, engine)
	if err != nil {
		return nil, err
	}
	p := &plan{engine: engine, base: base, control: control}
	p.skips, err = s.canSkip(ctx, p)
	return p, err
}

func (s *search) aim(ctx context.Context, p *plan) error {
	base, control, engine := p.base, p.control, p.engine
	s.note(control.Notes...)
	s.mu.Lock()
	s.server, s.control = control.Server, control
	s.mu.Unlock()
	all := slices.DeleteFunc(generate.Scripts(control.Profile, base.Nodes), func(sc generate.Script) bool { return !s.canRun(p, sc.Plain(base)) })
	if !control.Granted {
		// There is nothing to aim at, but the probe can still tell why.
		all = all[:1]
	}
	aimed := make([][]scenario.Scenario, len(all))
	st := s.begin("scripts", p, len(all))
	err := s.each(ctx, engine, func(i int) bool { return i < len(all) }, func(i int) error {
		res, err := s.try(ctx, st, i, all[i].Plain(base), result.KeepHistory)
		// Live, a lock that does not work is not worth a sweep.
		if err != nil || res.History == nil || !control.Granted || control.Unproven != "" && engine == run.Live {
			return err
		}
		aimed[i] = slices.DeleteFunc(all[i].Singles(base, res.History), func(sc scenario.Scenario) bool { return !s.canRun(p, sc) })
		return s.checkPinned(ctx, st, all[i].Plain(base), res.HistoryHash)
	})
	p.singles = generate.Order(aimed)
	for _, sc := range p.singles {
		if s.Shard.has(sc) {
			s.aimed[sc.Faults[len(sc.Faults)-1].Do] = true
		}
	}
	return err
}

func (s *search) checkPinned(ctx context.Context, st *stage, sc scenario.Scenario, hash string) error {
	if st.engine != run.Sim {
		return nil
	}
	again, err := s.runner.Run(ctx, run.Request{Lock: s.lock, Scenario: sc, Engine: run.Sim, Keep: result.KeepHash})
	if err == nil && again.HistoryHash != hash {
		s.note(run.NotPinned)
	}
	return err
}

func (s *search) canRun(p *plan, sc scenario.Scenario) bool {
	return s.canDo(p, sc.Faults...) && (!p.skips || !generate.RestsOnTimers(sc, p.control.Profile))
}

// canDo lists what cannot be done as skipped, unless the live engine is still to try it.
func (s *search) canDo(p *plan, faults ...nemesis.Fault) bool {
	for _, f := range faults {
		if err := p.control.Refuses(f.Do); err != nil {
			// A topology has faults of its own in place of those that it refuses, and an undeclared ability is a gap.
			needs := f.Do.Traits().Needs
			if (p.engine == run.Live || s.Engine == run.Sim) && p.base.Topology.Refuses(f.Do) == nil && needs != nemesis.NeedsCancel && needs != nemesis.NeedsClock {
				s.skip(fmt.Sprintf("%s on the %s engine: %v", f.Do, p.engine, err))
			}
			return false
		}
	}
	return true
}

// mostUnfired is the share of a sweep's faults that may fail to fire. A few do
// in real time, where a waiter need not retry as often as it did when recorded.
const mostUnfired = 0.2

// sweep tries every single fault of the shard, and reports whether it got through them.
// It calls nearEnd when it begins on the last quarter.
func (s *search) sweep(ctx context.Context, p *plan, nearEnd func()) (bool, error) {
	mine := slices.DeleteFunc(slices.Clone(p.singles), func(sc scenario.Scenario) bool { return !s.Shard.has(sc) })
	st := s.begin("single faults", p, len(mine))
	var done, unfired atomic.Int64
	err := s.each(ctx, p.engine, func(i int) bool { return i < len(mine) && !s.timeToShrink() && !s.seenEnough(p.engine) }, func(i int) error {
		if i == len(mine)*3/4 {
			nearEnd()
		}
		res, err := s.try(ctx, st, i, mine[i], result.KeepNothing)
		if err == nil {
			done.Add(1)
		}
		if err == nil && res.Unfired > 0 {
			unfired.Add(1)
		}
		return err
	})
	if n := unfired.Load(); n > 0 {
		s.skip(fmt.Sprintf("%d of the single faults on the %s engine, with a lease of %s: the lock did not send that command again", n, p.engine, p.base.TTL))
		if float64(n) > mostUnfired*float64(len(mine)) {
			s.doubts[result.Trouble{Text: "too many faults did not fire"}] += int(n)
		}
	}
	return p.control.Unproven == "" && p.control.Granted && int(done.Load()) == len(mine), err
}

// sample tries the single faults that only the live engine can do, and then others at random.
func (s *search) sample(ctx context.Context, p *plan, allowed allowance) error {
	var liveOnly, rest []scenario.Scenario
	for _, sc := range p.singles {
		switch {
		case !s.Shard.has(sc):
		case sim.Refuses(sc.Faults[len(sc.Faults)-1].Do) != nil:
			liveOnly = append(liveOnly, sc)
		default:
			rest = append(rest, sc)
		}
	}
	s.random(0).Shuffle(len(rest), func(i, j int) { rest[i], rest[j] = rest[j], rest[i] })
	all := slices.Concat(liveOnly, rest)
	st := s.begin("single faults", p, len(all))
	more := func(i int) bool { return i < len(all) && (i < len(liveOnly) || allowed.covers(i)) && !s.timeToShrink() }
	return s.each(ctx, p.engine, more, func(i int) error {
		_, err := s.try(ctx, st, i, all[i], result.KeepNothing)
		return err
	})
}
