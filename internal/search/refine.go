package search

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/lockrig/lockrig/internal/result"
	"github.com/lockrig/lockrig/internal/run"
)

// refine turns the candidates into findings: shrunk, distinct, and replayed live.
// Timed ends with the budget, and ctx only on an interruption.
func (s *search) refine(ctx, timed context.Context) ([]*candidate, error) {
	all := s.candidates
	if s.lock.Traits().App {
		all = explained(all)
	}
	slices.SortFunc(all, byRank)
	if first := slices.IndexFunc(all, func(c *candidate) bool { return s.unaccepted(c) && !c.needsReplays() }); s.FailFast && first >= 0 {
		all = all[first : first+1]
	}
	s.candidates = nil
	all, err := s.shrinkAll(ctx, timed, all)
	all = s.distinct(all)
	s.candidates = all
	err = cmp.Or(err, s.each(ctx, run.Sim, func(i int) bool { return i < len(all) }, func(i int) error { return s.record(ctx, all[i]) }))
	if err == nil {
		err = s.replayAll(ctx, timed, all)
	}
	all = slices.DeleteFunc(all, s.unconfirmed)
	slices.SortStableFunc(all, steadiestFirst)
	if err == nil {
		all, err = s.confirmSkipped(ctx, timed, all)
	}
	return all, err
}

// step does a part of the refining, and shows its progress. Running out of its time is no error.
func (s *search) step(ctx, timed context.Context, progress result.Stage, width int, do func(i int) error) error {
	began := time.Now()
	return inParallel(ctx, width, func(i int) bool { return i < progress.Planned }, func(i int) error {
		err := do(i)
		s.mu.Lock()
		defer s.mu.Unlock()
		progress.Runs++
		s.showProgress(progress, began)
		if timed.Err() != nil {
			return nil
		}
		return err
	})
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
