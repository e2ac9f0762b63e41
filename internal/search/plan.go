package search

import (
	"context"
	"fmt"
	"time"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/plain"
	"github.com/lockrig/lockrig/internal/result"
	"github.com/lockrig/lockrig/internal/run"
	"github.com/lockrig/lockrig/internal/scenario"
	"github.com/lockrig/lockrig/nemesis"
	"github.com/lockrig/lockrig/workload"
)

// A plan is what stages on one engine with one lease share.
type plan struct {
	engine run.Engine
	// base is what their scenarios are made from. The control run completes it, before the first of them begins.
	base    scenario.Scenario
	control *run.Control
	// prepare, if set, follows the control run.
	prepare func(context.Context, *plan) error
	// skips says that the lease is too long to wait for.
	skips bool
}

// resolve makes a plan's control run, unless that is done.
func (s *search) resolve(ctx context.Context, p *plan) error {
	if p.control != nil {
		return nil
	}
	base, control, err := s.runner.Resolve(ctx, s.lock, p.base, p.engine)
	if err != nil {
		return err
	}
	if p.base, p.control, s.Nodes = base, control, base.Nodes; p.prepare != nil {
		return p.prepare(ctx, p)
	}
	s.adopt(p)
	return nil
}

// adopt makes a plan's control run the one that the result speaks of.
func (s *search) adopt(p *plan) {
	s.note(p.control.Notes...)
	s.server, s.control = p.control.Server, p.control
}

func (p *plan) where() string {
	if p.base.Topology != "" {
		return fmt.Sprintf(" on the %s topology", p.base.Topology)
	}
	if p.control != nil && p.control.App != nil {
		return "" // it has one engine, and its own lease
	}
	return fmt.Sprintf(" on the %s engine, with a lease of %s", p.engine, p.base.TTL)
}

// canDo lists what cannot be done as skipped, unless the live engine is still to try it.
func (s *search) canDo(p *plan, faults ...nemesis.Fault) bool {
	for _, f := range faults {
		err := p.control.Refuses(f.Do)
		if err == nil {
			continue
		}
		// A topology has faults of its own in place of those that it refuses, and an undeclared ability is a gap.
		needs := f.Do.Traits().Needs
		toldElsewhere := p.base.Topology.Refuses(f.Do) != nil || needs == nemesis.NeedsCancel || needs == nemesis.NeedsClock
		if lastChance := p.engine == run.Live || s.Engine == run.Sim; lastChance && !toldElsewhere {
			s.skip(fmt.Sprintf("%s on the %s engine: %v", f.Do, p.engine, err))
		}
		return false
	}
	return true
}

// longLease is the longest one that a live search waits for.
const longLease = 2 * time.Second

// canSkip tests, for a long lease, that skipping ahead frees this lock: it does
// not if the lease is a deadline that the clients themselves compare.
func (s *search) canSkip(ctx context.Context, p *plan) (bool, error) {
	if p.base.Topology != "" || p.base.TTL <= longLease || p.control.Unproven != "" {
		return false, nil
	}
	if p.control.NoWitness == "" {
		sc := p.base
		sc.Workload = workload.Spec{Script: workload.Script{
			{Client: "A", Steps: workload.Steps("acquire, work 1ms")},
			{Client: "B", Steps: workload.Steps("after fault, sleep 1.1ttl, poll 0.3ttl, release")},
		}}
		sc.Faults = []nemesis.Fault{{Do: nemesis.Crash, Client: "A", Call: nemesis.Work}}
		res, err := s.run(ctx, run.Request{Lock: s.lock, Scenario: sc, Engine: run.Live, SkipAhead: true, Keep: result.KeepHistory})
		// A key with no TTL is not freed by any time, skipped or not.
		if err != nil || res.Stats.Grants == 2 || keptForEver(res.History) {
			return err == nil, err
		}
	}
	s.note(fmt.Sprintf("lockrig cannot free this lock by shortening its keys' TTLs, so each lease of %s is waited for",
		plain.Duration(p.base.TTL)))
	return false, nil
}

func keptForEver(h *history.History) (forEver bool) {
	for _, e := range h.Events {
		if e.F == history.KeyChange {
			forEver = e.TTL == 0 && (e.Detail.Change == history.Created || e.Detail.Change == history.Overwritten)
		}
	}
	return forEver
}
