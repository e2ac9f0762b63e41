package search

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/internal/result"
	"github.com/lockrig/lockrig/internal/run"
	"github.com/lockrig/lockrig/internal/scenario"
	"github.com/lockrig/lockrig/internal/search/shrink"
)

// shrinkAll shrinks the simplest candidate of each bug first. That may show that the others only add faults to it, and those go.
func (s *search) shrinkAll(ctx, timed context.Context, all []*candidate) ([]*candidate, error) {
	// Shrinking leaves a part of the time for the replays.
	timed, cancel := context.WithTimeout(timed, (s.Budget-time.Since(s.began))*2/3)
	defer cancel()
	simplest := map[checker.Kind]*candidate{}
	for _, c := range all {
		if best := simplest[c.Kind()]; best == nil || len(c.scenario.Faults) < len(best.scenario.Faults) {
			simplest[c.Kind()] = c
		}
	}
	batch := func(engine run.Engine, reductions func(scenario.Scenario) []scenario.Scenario, chosen func(*candidate) bool) error {
		some := slices.DeleteFunc(slices.Clone(all), func(c *candidate) bool { return c.engine != engine || !chosen(c) })
		progress, width := result.Stage{Name: "shrinking", Engine: string(engine), Planned: len(some)}, s.width(engine, s.Nodes)
		return s.step(ctx, timed, progress, width, func(i int) error { return s.shrink(timed, some[i], reductions, max(width/len(some), 1)) })
	}
	err := batch(run.Sim, shrink.Smaller, func(*candidate) bool { return true })
	// Live, where each try takes real time, a finding that fails nothing is left as it is, and so is one that takes a long lease.
	grave := func(c *candidate) bool { return c.Severity.AtLeast(s.FailOn) && c.realUntil == 0 }
	err = cmp.Or(err, batch(run.Live, shrink.Smaller, func(c *candidate) bool { return grave(c) && c == simplest[c.Kind()] }))
	all = slices.DeleteFunc(all, func(c *candidate) bool {
		best := simplest[c.Kind()]
		return c.engine == run.Live && c != best && !best.needsReplays() && addsTo(c.Trigger, best.Trigger)
	})
	err = cmp.Or(err, batch(run.Live, shrink.FewerFaults, func(c *candidate) bool { return grave(c) && c != simplest[c.Kind()] }))
	return all, err
}

// shrink tries up to width smaller scenarios at once.
func (s *search) shrink(ctx context.Context, c *candidate, reductions func(scenario.Scenario) []scenario.Scenario, width int) error {
	if c.engine == run.Sim {
		width = 1
	}
	allowed := func(sc scenario.Scenario) []scenario.Scenario {
		return slices.DeleteFunc(reductions(sc), func(smaller scenario.Scenario) bool {
			// Only the simulator's second lease is the search's own to shorten.
			return smaller.TTL != sc.TTL && (s.TTL != 0 || c.engine == run.Live)
		})
	}
	err := shrink.Minimize(c.scenario, allowed, func(smaller []scenario.Scenario) (int, bool, error) {
		tried := make([]*candidate, min(len(smaller), width))
		err := inParallel(ctx, width, func(i int) bool { return i < len(tried) }, func(i int) (err error) {
			tried[i], err = s.shownBy(ctx, *c, smaller[i])
			return err
		})
		first := slices.IndexFunc(tried, func(next *candidate) bool { return next != nil })
		if first < 0 {
			return len(tried), false, err
		}
		*c = *tried[first]
		return first, true, err
	})
	if err != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.unshrunk++
	}
	return err
}

// shownBy gives the candidate with sc as its scenario, or nil unless sc shows the same finding.
// A live one has to do so twice, lest a lucky race pass for a smaller story.
func (s *search) shownBy(ctx context.Context, c candidate, sc scenario.Scenario) (*candidate, error) {
	req, times := c.request(s.lock, sc), 1
	if c.engine == run.Live {
		req.Keep, times = result.KeepHistory, 2
	}
	for range times {
		res, err := s.run(ctx, req)
		if err != nil || res.Unfired > 0 || !c.adopt(sc, res) {
			return nil, err
		}
	}
	return &c, nil
}

// run is a run that belongs to no stage.
func (s *search) run(ctx context.Context, req run.Request) (result.Result, error) {
	if err := ctx.Err(); err != nil {
		return result.Result{}, err
	}
	res, err := s.runInSlot(ctx, req)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.runs += res.Runs
	return res, err
}
