package search

import (
	"context"
	"slices"
	"time"

	"github.com/lockrig/lockrig/internal/result"
	"github.com/lockrig/lockrig/internal/run"
)

// quick is a run that is worth its real time even for a finding that changes nothing.
const quick = 3 * time.Second

func (c *candidate) isQuick() bool { return c.History.Events[len(c.History.Events)-1].Time < quick }

func (s *search) replayAll(ctx, timed context.Context, all []*candidate) error {
	// What the summary tells is replayed first and alone, so that our own load does not spoil it.
	var alone, together []*candidate
	for _, c := range all {
		switch {
		case !s.worthReplaying(c, all):
		case s.isFirstFailing(c, all) && c.isQuick():
			alone = append(alone, c)
		default:
			together = append(together, c)
		}
	}
	batch := func(some []*candidate, width int) error {
		if timed.Err() != nil {
			return nil
		}
		progress := result.Stage{Name: "replaying", Engine: string(run.Live), Planned: len(some) * replays}
		return s.step(ctx, timed, progress, width, func(i int) error { return s.replay(timed, some[i/replays]) })
	}
	if err := batch(alone, 1); err != nil {
		return err
	}
	return batch(together, s.width(run.Live, s.Nodes)/2)
}

// worthReplaying spares the live engine a finding that takes long to see, unless it is
// the first of a failing anomaly, and spares lockrig itself a lock that ends its process.
func (s *search) worthReplaying(c *candidate, all []*candidate) bool {
	if s.Engine == run.Sim || c.History == nil || s.endedProcess {
		return false
	}
	return s.isFirstFailing(c, all) || c.needsReplays() || c.isQuick() && (c.Severity.AtLeast(s.FailOn) || c.engine == run.Sim)
}

// isFirstFailing reports whether a candidate is the first of an anomaly that can fail the lock.
func (s *search) isFirstFailing(c *candidate, all []*candidate) bool {
	first := slices.IndexFunc(all, func(other *candidate) bool { return other.Anomaly == c.Anomaly })
	return c == all[first] && c.Severity.AtLeast(s.FailOn)
}

func (s *search) replay(ctx context.Context, c *candidate) error {
	_, control, err := s.runner.Resolve(ctx, s.lock, c.scenario, run.Live)
	if err != nil || control.Admits(c.scenario) != nil {
		return err
	}
	res, err := s.runner.Replay(ctx, run.Request{Lock: s.lock, Scenario: c.scenario, Engine: run.Live}, c.Finding.Finding)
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

// unconfirmed reports whether a live finding has to go, as one that a stall may have faked.
func (s *search) unconfirmed(c *candidate) bool {
	if c.engine != run.Live {
		return false
	}
	stands, doubt := run.Tally{Replays: c.Replays, Repeated: c.Repeated}.Confirm(c.Finding.Finding)
	if doubt != "" && s.fails(c) {
		s.doubts[result.Trouble{ID: result.Stalled, Text: doubt}]++
	}
	return !stands
}
