// Package search looks for a way to break a lock that it knows nothing about:
// it aims faults at every command that the lock sends, goes on to pairs
// and to random storms, and shrinks what it finds.
package search

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/internal/result"
	"github.com/lockrig/lockrig/internal/rig"
	"github.com/lockrig/lockrig/internal/run"
	"github.com/lockrig/lockrig/internal/scenario"
)

// Options steer a search. The zero value is the default search.
type Options struct {
	// Engine is the only one to use. Left out, the search is simulated where it can be, and then goes live.
	Engine run.Engine
	Nodes  int
	// TTL is the only lease to try. Left out, the simulator tries a short and a realistic one.
	TTL  time.Duration
	Seed int64
	// Budget is the wall time to spend. Left out, the search ends soon after the single faults.
	Budget time.Duration
	FailOn checker.Severity
	Shard  Shard
	Accept []Known
	// Progress, if set, is told of each run, from one goroutine at a time.
	Progress func(Progress)
}

// Progress is how far a search has come.
type Progress struct {
	result.Stage
	// Failing counts the distinct findings so far that fail the lock.
	Failing int
}

const (
	// defaultBudget only ends a search that has gone astray.
	defaultBudget = 15 * time.Minute
	realisticTTL  = 10 * time.Second
	// searchShare of the budget goes to finding more once the lock has failed; the rest is for shrinking.
	searchShare = 0.6
)

// An Outcome is a result, and the scenario of each of its findings.
type Outcome struct {
	result.Result
	counterexamples []counterexample
}

// A counterexample is the least that it takes to see a finding.
type counterexample struct {
	Scenario scenario.Scenario
	// Engine is the one to replay it on.
	Engine run.Engine
}

type search struct {
	Options
	runner *run.Runner
	lock   *run.Lock
	began  time.Time
	// open says that the user gave a budget, so that the open-ended stages may use it up.
	open bool

	mu     sync.Mutex
	tried  result.Tried
	leads  []*lead
	runs   int
	doubts map[string]int
	notes  []string
	server string
	// unshrunk counts the counterexamples that the budget left as they were.
	unshrunk     int
	stoppedEarly bool
}

func newSearch(runner *run.Runner, l *run.Lock, options Options) *search {
	s := &search{Options: options, runner: runner, lock: l, began: time.Now(), open: options.Budget > 0, doubts: map[string]int{}}
	s.Budget, s.FailOn = cmp.Or(s.Budget, defaultBudget), cmp.Or(s.FailOn, checker.Violation)
	s.tried.Faults, s.tried.Shard = map[string]int{}, s.Shard.String()
	return s
}

// Verify searches. After an interruption it returns what it has, along with ctx's error.
func Verify(ctx context.Context, runner *run.Runner, l *run.Lock, options Options) (Outcome, error) {
	s := newSearch(runner, l, options)
	timed, cancel := context.WithDeadline(ctx, s.began.Add(s.Budget))
	defer cancel()
	err := s.explore(timed)
	if err != nil && timed.Err() == nil {
		return Outcome{}, err
	}
	if err != nil && ctx.Err() == nil && s.tried.SweepComplete {
		s.skip("the rest of what follows the single faults, such as the live engine: the budget ran out")
	}
	found, err := s.refine(ctx, timed)
	if err != nil && ctx.Err() == nil {
		return Outcome{}, err
	}
	return s.conclude(found, ctx.Err() != nil), ctx.Err()
}

func (s *search) explore(ctx context.Context) error {
	simulated, err := s.exploreSim(ctx)
	if err != nil || s.Engine == run.Sim || s.failing() > 0 || s.tooWild() {
		return err
	}
	live, err := s.plan(ctx, run.Live, s.TTL)
	if err != nil {
		return err
	}
	if simulated {
		return s.revisitLive(ctx, live)
	}
	if s.tried.SweepComplete, err = s.sweep(ctx, live); err != nil || s.failing() > 0 {
		return err
	}
	if err := s.pairs(ctx, live, s.allowance(0.6, 24)); err != nil {
		return err
	}
	return s.storms(ctx, live, s.allowance(0.9, 12))
}

// exploreSim reports whether the lock could be simulated.
func (s *search) exploreSim(ctx context.Context) (bool, error) {
	if s.Engine == run.Live || s.Engine == "" && s.lock.Exec != "" {
		return false, nil
	}
	ttls := []time.Duration{s.TTL}
	if s.TTL == 0 {
		ttls = []time.Duration{scenario.DefaultTTL, realisticTTL}
	}
	var plans []*plan
	complete := true
	for _, ttl := range ttls {
		if len(plans) > 0 && s.seenEnough(run.Sim) {
			complete = false
			break
		}
		p, err := s.plan(ctx, run.Sim, ttl)
		if s.Engine == "" && (errors.Is(err, rig.ErrNotStarted) || err == nil && p.control.Unsimulated()) {
			s.skip("the simulator: the lock does not work there, as happens if it ignores Node.Dial")
			return false, nil
		}
		var whole bool
		if err == nil {
			whole, err = s.sweep(ctx, p)
		}
		if lacking, ok := errors.AsType[*rig.UnsupportedError](err); ok && s.Engine == "" {
			s.skip("the simulator: its server lacks " + lacking.Command)
			return false, nil
		}
		if err != nil {
			return false, err
		}
		plans, complete = append(plans, p), complete && whole
	}
	if s.tried.SweepComplete = complete; s.failing() > 0 {
		return true, nil
	}
	share := 0.15
	if s.Engine == run.Sim {
		share = 0.3
	}
	for _, p := range plans {
		if err := s.pairs(ctx, p, s.allowance(share, 400/p.base.Nodes)); err != nil {
			return false, err
		}
	}
	return true, s.storms(ctx, plans[0], s.allowance(3*share, 100/plans[0].base.Nodes))
}

// revisitLive follows a whole sweep in the simulator with what only the live
// engine can do, a sample of the rest, and toxiproxy's weather.
func (s *search) revisitLive(ctx context.Context, p *plan) error {
	if err := s.sample(ctx, p, s.allowance(0.6, 200/p.base.Nodes)); err != nil {
		return err
	}
	return s.storms(ctx, p, s.allowance(0.8, 24/p.base.Nodes))
}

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

func (s *search) skip(what string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Contains(s.tried.Skipped, what) {
		s.tried.Skipped = append(s.tried.Skipped, what)
	}
}

func (s *search) note(notes ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, note := range notes {
		if !slices.Contains(s.notes, note) {
			s.notes = append(s.notes, note)
		}
	}
}

func (s *search) conclude(found []*lead, interrupted bool) Outcome {
	s.tried.Elapsed = time.Since(s.began)
	out := Outcome{Result: result.Result{
		Verdict: checker.Pass, FailOn: s.FailOn, Lock: s.lock.Name, Runs: s.runs, Seed: s.Seed,
		Engine: string(s.Engine), Server: s.server, Notes: s.notes, Tried: &s.tried,
	}}
	for doubt, runs := range s.doubts {
		out.Doubts = append(out.Doubts, fmt.Sprintf("%s (%d of the runs)", doubt, runs))
	}
	slices.Sort(out.Doubts)
	switch {
	case interrupted:
		out.Doubts = append(out.Doubts, "the search was interrupted")
	case s.stoppedEarly:
		s.skip("the rest of the single faults, since the lock fails already; give a --budget to go on")
	case !s.tried.SweepComplete && len(out.Doubts) == 0:
		out.Doubts = append(out.Doubts, fmt.Sprintf("the budget of %s ran out before every single fault was tried; give a larger --budget", s.Budget))
	}
	if s.unshrunk > 0 {
		out.Notes = append(out.Notes, fmt.Sprintf("time ran out before %d of the counterexamples were fully shrunk", s.unshrunk))
	}
	if len(out.Doubts) > 0 || !s.tried.SweepComplete {
		out.Verdict = checker.Inconclusive
	}
	for _, l := range found {
		if s.fails(l) {
			out.Verdict = checker.Fail
		}
		out.Findings = append(out.Findings, l.present(s.accepts(l)))
		c := l.counterexample()
		if !s.lock.Listed {
			c.Scenario.Lock = ""
		}
		out.counterexamples = append(out.counterexamples, c)
	}
	return out
}
