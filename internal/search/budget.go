package search

import (
	"context"
	"slices"
	"time"

	"github.com/lockrig/lockrig/internal/run"
)

// An allowance bounds an open-ended stage, by runs or by time.
type allowance struct {
	runs  int
	until time.Time
}

// allowance gives a share of what is left of the user's budget, or else a fixed
// number of runs, so that the default search is the same every time.
func (s *search) allowance(share float64, runs int) allowance {
	if !s.open {
		return allowance{runs: max(runs/max(s.Shard.Count, 1), 1)}
	}
	left := s.Budget - time.Since(s.began)
	return allowance{until: time.Now().Add(time.Duration(share * float64(left)))}
}

func (a allowance) covers(runs int) bool {
	if a.until.IsZero() {
		return runs < a.runs
	}
	return time.Now().Before(a.until)
}

// timeToShrink heeds a candidate that needs replays too, since it is lost without them.
func (s *search) timeToShrink() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return float64(time.Since(s.began)) > searchShare*float64(s.Budget) && slices.ContainsFunc(s.candidates, s.unaccepted)
}

// seenEnough ends the simulated sweep of a lock that has already failed, unless
// the user gave a budget. That is after a whole sweep on one node, and a part of
// the far longer one on several.
func (s *search) seenEnough(engine run.Engine) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open || engine != run.Sim || s.runs < 720/(s.Nodes*s.Nodes)+30 || s.countFailing() == 0 {
		return false
	}
	s.stoppedEarly = true
	return true
}

// stopIfFailing ends the exploring once the lock has failed. A finding that a
// stall may have faked is replayed first, since there is no way back.
func (s *search) stopIfFailing(ctx context.Context) error {
	s.mu.Lock()
	at := slices.IndexFunc(s.candidates, func(c *candidate) bool { return s.unaccepted(c) && c.needsReplays() && !c.tested })
	var doubtful *candidate
	if at >= 0 && !s.testing {
		doubtful, s.testing = s.candidates[at], true
		doubtful.tested = true
	}
	s.mu.Unlock()
	var err error
	if doubtful != nil {
		err = inParallel(ctx, s.width(run.Live, s.Nodes), func(i int) bool { return i < run.FewestReplays }, func(int) error { return s.replay(ctx, doubtful) })
		s.mu.Lock()
		s.testing = false
		s.mu.Unlock()
	}
	if s.failing() > 0 {
		s.stopExploring()
	}
	return err
}
