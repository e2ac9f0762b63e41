package search

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/internal/result"
	"github.com/lockrig/lockrig/internal/run"
)

// replays is how often a counterexample is tried on the live engine.
const replays = 5

// mostUnsteady is how many counterexamples of one bug are replayed in the hope of one that always repeats.
const mostUnsteady = 3

// quick is a run that is worth its real time even for a finding that changes nothing.
const quick = 3 * time.Second

func (c *candidate) isQuick() bool { return c.History.Events[len(c.History.Events)-1].Time < quick }

// replayAll replays one counterexample of each bug, and every finding that a stall may have faked.
func (s *search) replayAll(ctx, timed context.Context, all []*candidate) error {
	if s.Engine == run.Sim || s.endedProcess {
		return nil
	}
	done := map[*candidate]bool{}
	batch := func(width, times int, chosen func(*candidate) bool) error {
		var some []*candidate
		for _, c := range all {
			if !done[c] && c.History != nil && c.realUntil == 0 && timed.Err() == nil && chosen(c) {
				some, done[c] = append(some, c), true
			}
		}
		if err := s.replayEach(ctx, timed, some, width, times, false); err != nil {
			return err
		}
		// A process that has served other runs may have lost the state that the bug needs.
		missed := slices.DeleteFunc(some,
			func(c *candidate) bool { return c.Repeated == c.Replays || !s.fails(c) || !s.lock.ReusesProcesses() })
		return s.replayEach(ctx, timed, missed, width, times, true)
	}
	width := max(s.width(run.Live)/2, 1)
	// What can fail the lock goes first, and few at a time, so that our own load does not spoil it.
	for range mostUnsteady {
		covered := map[checker.Kind]bool{}
		for _, c := range all {
			covered[c.Kind()] = covered[c.Kind()] || c.isSteady() && !s.accepts(c)
		}
		err := batch(min(width, replays), replays, func(c *candidate) bool {
			wanted := s.fails(c) && !covered[c.Kind()]
			covered[c.Kind()] = covered[c.Kind()] || wanted
			return wanted
		})
		if err != nil {
			return err
		}
	}
	explained := func(c *candidate) bool {
		return slices.ContainsFunc(all, func(other *candidate) bool {
			return other.Kind() == c.Kind() && other.isSteady() && addsTo(c.Trigger, other.Trigger)
		})
	}
	// A hang is worth its long wait, since it may be the lock's only flaw.
	err := batch(width, run.FewestReplays, func(c *candidate) bool {
		return c.suspect() == run.Stall && !explained(c) || c.Anomaly == checker.Crash
	})
	return cmp.Or(err, batch(width, replays, func(c *candidate) bool { return c.engine == run.Sim && c.isQuick() && !s.fails(c) }))
}

// replayEach counts anew. Of a finding that fails, the first replay has fresh processes, as a user's would; with fresh, all have.
func (s *search) replayEach(ctx, timed context.Context, some []*candidate, width, times int, fresh bool) error {
	for _, c := range some {
		c.Replays, c.Repeated = 0, 0
	}
	progress := result.Stage{Name: "replaying", Engine: string(run.Live), Planned: len(some) * times}
	return s.step(ctx, timed, progress, width, func(i int) error {
		c := some[i/times]
		return s.replay(timed, c, fresh || i%times == 0 && s.fails(c))
	})
}

func (s *search) replay(ctx context.Context, c *candidate, fresh bool) error {
	_, control, err := s.runner.Resolve(ctx, s.lock, c.scenario, run.Live)
	if err != nil || control.Admits(c.scenario) != nil {
		return err
	}
	req := c.request(s.lock, c.scenario)
	req.Engine, req.FreshProcesses = run.Live, fresh
	res, err := s.runner.Replay(ctx, req, c.Finding.Finding)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.runs += res.Runs
	c.Replays, c.RepeatedOn, s.server = c.Replays+1, control.Server, control.Server
	if res.Shows(c.Anomaly, c.Severity) {
		c.Repeated++
	}
	return nil
}

// steadiestFirst orders findings by gravity, and violations by how well they repeat.
func steadiestFirst(a, b *candidate) int {
	share := func(c *candidate) float64 {
		switch {
		case c.Replays > 0:
			return float64(c.Repeated) / float64(c.Replays)
		case c.raced:
			return 0.05
		}
		return 0.1 // It may still do better than one that never repeated.
	}
	if a.Severity != b.Severity || a.Severity != checker.Violation {
		return result.GravestFirst(a.Finding, b.Finding)
	}
	return cmp.Or(cmp.Compare(share(b), share(a)), result.GravestFirst(a.Finding, b.Finding))
}
