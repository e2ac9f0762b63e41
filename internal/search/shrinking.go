package search

import (
	"cmp"
	"context"
	"maps"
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
	// Live, where each try takes real time, a finding that fails nothing is left as it is, and so is one that takes a long lease.
	grave := func(c *candidate) bool { return c.Severity.AtLeast(s.FailOn) && c.realUntil == 0 }
	simplest, err := s.simplestOfEach(ctx, timed, slices.DeleteFunc(slices.Clone(all), func(c *candidate) bool { return !grave(c) }))
	batch := func(engine run.Engine, reductions func(scenario.Scenario) []scenario.Scenario, chosen func(*candidate) bool) error {
		some := slices.DeleteFunc(slices.Clone(all), func(c *candidate) bool { return c.engine != engine || !chosen(c) })
		progress, width := result.Stage{Name: "shrinking", Engine: string(engine), Planned: len(some)}, s.width(engine)
		return s.step(ctx, timed, progress, width,
			func(i int) error { return s.shrink(timed, some[i], reductions, max(width/len(some), 1)) })
	}
	err = cmp.Or(err, batch(run.Sim, shrink.Smaller, func(*candidate) bool { return true }))
	err = cmp.Or(err, batch(run.Live, shrink.Smaller, func(c *candidate) bool { return c == simplest[c.Kind()] }))
	all = slices.DeleteFunc(all, func(c *candidate) bool {
		best := simplest[c.Kind()]
		return c.engine == run.Live && best != nil && c != best && best.suspect() != run.Stall && addsTo(c.Trigger, best.Trigger)
	})
	err = cmp.Or(err, batch(run.Live, shrink.FewerFaults, func(c *candidate) bool {
		best := simplest[c.Kind()]
		return grave(c) && c != best && !addsTo(c.Trigger, best.Trigger)
	}))
	return all, err
}

func simplestFirst(a, b *candidate) int {
	if a.raced != b.raced && a.raced {
		return 1
	} else if a.raced != b.raced {
		return -1
	}
	return len(a.scenario.Faults) - len(b.scenario.Faults)
}

// mostRaces is how many stories of one bug are tried in the hope of one that does not hang on a race.
const mostRaces = 6

// simplestOfEach finds for each bug the story with the fewest faults, of those that faults and events put in order.
func (s *search) simplestOfEach(ctx, timed context.Context, all []*candidate) (map[checker.Kind]*candidate, error) {
	slices.SortStableFunc(all, simplestFirst)
	stories := map[checker.Kind][]*candidate{}
	for _, c := range all {
		stories[c.Kind()] = append(stories[c.Kind()], c)
	}
	bugs := slices.Collect(maps.Values(stories))
	err := s.step(ctx, timed, result.Stage{Name: "shrinking", Engine: string(cmp.Or(s.Engine, run.Live)), Planned: len(bugs)},
		s.width(run.Live), func(i int) error {
			for _, c := range bugs[i][:min(len(bugs[i]), mostRaces)] {
				if err := s.stagger(timed, c); err != nil || !c.raced {
					return err
				}
			}
			return nil
		})
	simplest := map[checker.Kind]*candidate{}
	for kind, some := range stories {
		simplest[kind] = slices.MinFunc(some, simplestFirst)
	}
	return simplest, err
}

// stagger finds out whether a candidate hangs on a race.
func (s *search) stagger(ctx context.Context, c *candidate) error {
	sc, differs := shrink.Staggered(c.scenario)
	if c.staggered || !differs {
		return nil
	}
	res, err := s.run(ctx, c.request(s.lock, sc))
	c.staggered, c.raced = true, err == nil && !res.Shows(c.Anomaly, c.Severity)
	return err
}

// shrink tries up to width smaller scenarios at once.
func (s *search) shrink(ctx context.Context, c *candidate, reductions func(scenario.Scenario) []scenario.Scenario, width int) error {
	if c.engine == run.Sim {
		width = 1
	}
	if err := s.stagger(ctx, c); err != nil {
		return err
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
// It has to do so with its clients out of step too, lest a lucky race pass for a smaller story.
func (s *search) shownBy(ctx context.Context, c candidate, sc scenario.Scenario) (*candidate, error) {
	req := c.request(s.lock, sc)
	if c.engine == run.Live {
		req.Keep = result.KeepHistory
	}
	res, err := s.run(ctx, req)
	if err != nil || res.Unfired > 0 || !c.adopt(sc, res) {
		return nil, err
	}
	differs := false
	if !c.raced {
		req.Scenario, differs = shrink.Staggered(sc)
	}
	if differs || c.engine == run.Live {
		if res, err = s.run(ctx, req); err != nil || !res.Shows(c.Anomaly, c.Severity) {
			return nil, err
		}
	}
	return &c, nil
}
