// Package search looks for a way to break a lock that it knows nothing about:
// it aims faults at every command that the lock sends, goes on to pairs
// and to random storms, and shrinks what it finds. This package schedules the runs.
package search

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/internal/result"
	"github.com/lockrig/lockrig/internal/rig"
	"github.com/lockrig/lockrig/internal/run"
	"github.com/lockrig/lockrig/internal/scenario"
	"github.com/lockrig/lockrig/nemesis"
)

// Options steer a search. The zero value is the default search.
type Options struct {
	// Engine is the only one to use. Left out, the search is simulated where it can be, and then goes live.
	Engine run.Engine
	Nodes  int
	// Topology makes the search live, with that topology's faults and a sample of the rest.
	Topology nemesis.Topology
	// TTL is the only lease to try. Left out, the simulator tries a short and a realistic one.
	TTL  time.Duration
	Seed int64
	// Budget is the wall time to spend. Left out, the search ends soon after the single faults.
	Budget time.Duration
	FailOn checker.Severity
	Shard  Shard
	Accept []Known
	// FailFast stops at the first finding that fails the lock.
	FailFast bool
	// Jobs is the most runs that go on at once. Left out, it depends on the engine and the subject.
	Jobs int
	// Progress, if set, is told of each run, from one goroutine at a time.
	Progress func(Progress)
}

const (
	// defaultBudget only ends a search that has gone astray.
	defaultBudget = 15 * time.Minute
	realisticTTL  = 10 * time.Second
	// searchShare of the budget goes to finding more once the lock has failed; the rest is for shrinking.
	searchShare = 0.6
)

type search struct {
	Options
	runner *run.Runner
	lock   *run.Lock
	began  time.Time
	// open says that the user gave a budget, so that the open-ended stages may use it up.
	open bool
	// stopExploring cancels the runs that look for more.
	stopExploring func()
	// slots has a place for each live run that may go on at once.
	slots chan struct{}

	mu         sync.Mutex
	tried      result.Tried
	candidates []*candidate
	runs       int
	doubts     map[result.Trouble]int
	notes      []string
	server     string
	// control is that of the latest plan.
	control *run.Control
	// aimed has the kinds of the single faults that were planned.
	aimed map[nemesis.Kind]bool
	// unshrunk counts the counterexamples that the budget left as they were.
	unshrunk     int
	stoppedEarly bool
	// skipsTimers says that the lock's own timers were tried in a few cases only.
	skipsTimers bool
	// sharedLock says that threads have been rivals.
	sharedLock bool
	// testing says that stopIfFailing is replaying a candidate.
	testing bool
	// endedProcess says that the lock ended a simulator's worker. Live, it would end lockrig.
	endedProcess bool
}

func newSearch(runner *run.Runner, l *run.Lock, options Options) *search {
	s := &search{Options: options, runner: runner, lock: l, began: time.Now(), open: options.Budget > 0, doubts: map[result.Trouble]int{}, aimed: map[nemesis.Kind]bool{}}
	s.Budget, s.FailOn = cmp.Or(s.Budget, defaultBudget), cmp.Or(s.FailOn, checker.Violation)
	s.tried.Faults, s.tried.Shard = map[string]int{}, s.Shard.String()
	return s
}

// Verify searches. After an interruption it returns what it has, along with ctx's error.
func Verify(ctx context.Context, runner *run.Runner, l *run.Lock, options Options) (result.Result, error) {
	s := newSearch(runner, l, options)
	timed, cancel := context.WithDeadline(ctx, s.began.Add(s.Budget))
	defer cancel()
	exploring, stop := context.WithCancel(timed)
	defer stop()
	s.stopExploring = stop
	err := s.explore(exploring)
	if exploring.Err() != nil && timed.Err() == nil {
		s.stoppedEarly, err = !s.tried.SweepComplete, nil
	}
	if err != nil && timed.Err() == nil {
		return result.Result{}, err
	}
	if err != nil && ctx.Err() == nil && s.tried.SweepComplete {
		s.skip("the rest of what follows the single faults, such as the live engine: the budget ran out")
	}
	found, err := s.refine(ctx, timed)
	if err != nil && ctx.Err() == nil {
		return result.Result{}, err
	}
	out, err := s.conclude(found, ctx.Err() != nil)
	return out, cmp.Or(ctx.Err(), err)
}

func (s *search) explore(ctx context.Context) error {
	if s.lock.Traits().App {
		return s.exploreApp(ctx)
	}
	simulated, err := s.exploreSim(ctx)
	if err != nil || s.Engine == run.Sim || s.failing() > 0 || s.endedProcess || simulated && s.control.Unproven != "" {
		return err
	}
	live, err := s.resolve(ctx, run.Live, s.TTL)
	if err != nil {
		return err
	}
	s.control, s.Nodes = live.control, live.base.Nodes
	s.slots = make(chan struct{}, s.width(run.Live, s.Nodes))
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return s.exploreLive(ctx, live, simulated) })
	// The simulator has tried the lock's timers on this lease already.
	if s.skipsTimers = live.skips && !simulated; s.skipsTimers {
		group.Go(func() error { return s.onTimers(ctx, live) })
	}
	return group.Wait()
}

func (s *search) exploreLive(ctx context.Context, p *plan, simulated bool) (err error) {
	switch err := s.aim(ctx, p); {
	case err != nil:
		return err
	case p.base.Topology != "":
		return s.exploreTopology(ctx, p)
	case simulated:
		return s.revisitLive(ctx, p)
	}
	worthMore := func() bool { return s.failing() == 0 && p.control.Unproven == "" }
	// A few pairs and random runs would leave the machine idle, so they go on beside the sweep's last part.
	var beside errgroup.Group
	s.tried.SweepComplete, err = s.sweep(ctx, p, func() {
		if !s.open && worthMore() {
			beside.Go(func() error { return s.pairs(ctx, p, s.allowance(0, 24)) })
			beside.Go(func() error { return s.storms(ctx, p, s.allowance(0, 12)) })
		}
	})
	if err = cmp.Or(err, beside.Wait()); err != nil || !s.open || !worthMore() {
		return err
	}
	return cmp.Or(s.pairs(ctx, p, s.allowance(0.6, 0)), s.storms(ctx, p, s.allowance(0.9, 0)))
}

// exploreSim reports whether the lock could be simulated.
func (s *search) exploreSim(ctx context.Context) (bool, error) {
	if s.Engine == run.Live || s.Engine == "" && (s.Topology != "" || s.lock.Topology != "" || !s.lock.Traits().Simulates) {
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
			whole, err = s.sweep(ctx, p, func() {})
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
	if s.tried.SweepComplete = complete; s.failing() > 0 || s.control.Unproven != "" {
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
