package search

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/lockrig/lockrig/internal/result"
	"github.com/lockrig/lockrig/internal/run"
)

// refine makes findings of the candidates. One that is sifted out waits, since what says more may not stand.
func (s *search) refine(ctx, timed context.Context, waiting []*candidate) (all []*candidate, err error) {
	for {
		kept := slices.Concat(all, waiting)
		if s.sift != nil {
			kept = s.sift(kept)
		}
		next := without(kept, all)
		if len(next) == 0 {
			slices.SortStableFunc(all, steadiestFirst)
			return all, err
		}
		standing, failure := s.refineEach(ctx, timed, next)
		all, waiting, err = append(all, standing...), without(waiting, next), cmp.Or(err, failure)
	}
}

func without(all, some []*candidate) []*candidate {
	return slices.DeleteFunc(slices.Clone(all), func(c *candidate) bool { return slices.Contains(some, c) })
}

// refineEach turns copies of the candidates into findings: shrunk, distinct, replayed live and confirmed.
// Timed ends with the budget, and ctx only on an interruption. After an error it gives those that stand as they are.
func (s *search) refineEach(ctx, timed context.Context, found []*candidate) ([]*candidate, error) {
	found = slices.SortedFunc(slices.Values(found), byRank)
	all, err := s.shrinkAll(ctx, timed, copies(found))
	all = s.distinct(all)
	recording := inParallel(ctx, s.width(run.Sim), func(i int) bool { return i < len(all) },
		func(i int) error { return s.record(ctx, all[i]) })
	if err = cmp.Or(err, recording); err == nil {
		err = s.replayAll(ctx, timed, all)
	}
	slices.SortStableFunc(all, steadiestFirst)
	all, confirming := s.confirm(ctx, timed, all, copies(found))
	return all, cmp.Or(err, confirming)
}

func copies(all []*candidate) (copied []*candidate) {
	for _, c := range all {
		copied = append(copied, new(*c))
	}
	return copied
}

// step does a part of the refining, and shows its progress. Running out of its time is no error.
func (s *search) step(ctx, timed context.Context, progress result.Stage, width int, do func(i int) error) error {
	var showing sync.Mutex
	planned := progress.Planned
	return inParallel(ctx, width, func(i int) bool { return i < planned }, func(i int) error {
		err := do(i)
		showing.Lock()
		defer showing.Unlock()
		progress.Runs++
		if s.showProgress(progress, 0); timed.Err() != nil {
			return nil
		}
		return err
	})
}

// distinct keeps the simplest of the candidates that are alike, and puts the gravest first.
func (s *search) distinct(all []*candidate) (kept []*candidate) {
	slices.SortStableFunc(all, func(a, b *candidate) int {
		return cmp.Or(result.GravestFirst(a.Finding, b.Finding), simplestFirst(a, b))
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
