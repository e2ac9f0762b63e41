package search

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/lockrig/lockrig/internal/result"
	"github.com/lockrig/lockrig/internal/run"
	"github.com/lockrig/lockrig/internal/scenario"
	"github.com/lockrig/lockrig/internal/search/shrink"
)

// replays is how often a counterexample is tried on the live engine.
const replays = 5

// refine turns the candidates into findings: shrunk, distinct, and replayed live.
// Timed ends with the budget, and ctx only on an interruption.
func (s *search) refine(ctx, timed context.Context) ([]*candidate, error) {
	all := s.candidates
	slices.SortFunc(all, byRank)
	s.candidates = nil
	err := s.shrinkAll(ctx, timed, all)
	all = s.distinct(all)
	s.candidates = all
	err = cmp.Or(err, s.each(ctx, run.Sim, func(i int) bool { return i < len(all) }, func(i int) error { return s.record(ctx, all[i]) }))
	if err == nil {
		err = s.replayAll(ctx, timed, all)
	}
	return slices.DeleteFunc(all, s.unconfirmed), err
}

// step does a part of the refining, and shows its progress. Running out of its time is no error.
func (s *search) step(ctx, timed context.Context, progress result.Stage, width int, do func(i int) error) error {
	return inParallel(ctx, width, func(i int) bool { return i < progress.Planned }, func(i int) error {
		err := do(i)
		s.mu.Lock()
		defer s.mu.Unlock()
		if progress.Runs++; s.Progress != nil {
			s.Progress(Progress{Stage: progress, Failing: s.countFailing()})
		}
		if timed.Err() != nil {
			return nil
		}
		return err
	})
}

func (s *search) shrinkAll(ctx, timed context.Context, all []*candidate) (err error) {
	// Shrinking leaves a part of the time for the replays.
	timed, cancel := context.WithTimeout(timed, (s.Budget-time.Since(s.began))*2/3)
	defer cancel()
	for _, engine := range []run.Engine{run.Sim, run.Live} {
		here := slices.DeleteFunc(slices.Clone(all), func(c *candidate) bool { return c.engine != engine })
		progress := result.Stage{Name: "shrinking", Engine: string(engine), Planned: len(here)}
		err = cmp.Or(err, s.step(ctx, timed, progress, s.width(engine, s.Nodes), func(i int) error { return s.shrink(timed, here[i]) }))
	}
	return err
}

// shrink spares a live finding that fails nothing, since each try takes real time.
func (s *search) shrink(ctx context.Context, c *candidate) error {
	if c.engine == run.Live && !c.Severity.AtLeast(s.FailOn) {
		return nil
	}
	err := shrink.Minimize(c.scenario, func(smaller scenario.Scenario) (bool, error) {
		// Only the simulator's second lease is the search's own to shorten.
		if smaller.TTL != c.scenario.TTL && (s.TTL != 0 || c.engine == run.Live) {
			return false, nil
		}
		return s.keeps(ctx, c, smaller)
	})
	if err != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.unshrunk++
	}
	return err
}

// keeps makes sc the candidate's scenario if it shows the same finding.
// A live one has to do so twice, lest a lucky race pass for a smaller story.
func (s *search) keeps(ctx context.Context, c *candidate, sc scenario.Scenario) (bool, error) {
	req, times := run.Request{Lock: s.lock, Scenario: sc, Engine: c.engine}, 1
	if c.engine == run.Live {
		req.Keep, times = result.KeepHistory, 2
	}
	next := *c
	for range times {
		if err := ctx.Err(); err != nil {
			return false, err
		}
		res, err := s.runner.Run(ctx, req)
		if err != nil {
			return false, err
		}
		s.mu.Lock()
		s.runs++
		s.mu.Unlock()
		if res.Unfired > 0 || !next.adopt(sc, res) {
			return false, nil
		}
	}
	*c = next
	return true, nil
}

// distinct keeps the simplest of the candidates that are alike, and puts the gravest first.
func (s *search) distinct(all []*candidate) (kept []*candidate) {
	slices.SortStableFunc(all, func(a, b *candidate) int {
		return cmp.Or(result.GravestFirst(a.Finding, b.Finding), len(a.scenario.Faults)-len(b.scenario.Faults))
	})
	for _, c := range all {
		if !slices.ContainsFunc(kept, func(other *candidate) bool { return s.alike(c, other) }) {
			kept = append(kept, c)
		}
	}
	return kept
}

// record runs a simulated candidate once more, for its history.
func (s *search) record(ctx context.Context, c *candidate) error {
	if c.engine != run.Sim {
		return nil
	}
	res, err := s.runner.Run(ctx, run.Request{Lock: s.lock, Scenario: c.scenario, Engine: run.Sim, Keep: result.KeepHistory})
	if !c.adopt(c.scenario, res) && err == nil {
		c.History = nil
		s.note(run.NotPinned)
	}
	return err
}
