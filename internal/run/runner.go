// Package run is the way through: a scenario and a lock in, a history and its
// findings out, on either engine.
package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/lockrig/lockrig/internal/catalog"
	"github.com/lockrig/lockrig/internal/engine/live"
	"github.com/lockrig/lockrig/internal/engine/sim"
	"github.com/lockrig/lockrig/internal/process"
	"github.com/lockrig/lockrig/internal/rig"
	"github.com/lockrig/lockrig/internal/scenario"
	"github.com/lockrig/lockrig/lock"
	"github.com/lockrig/lockrig/nemesis"
)

// An Engine is where a scenario runs.
type Engine string

// The engines.
const (
	Sim  Engine = sim.Name
	Live Engine = live.Name
)

// ServeIfWorker turns a program that simulates built-in locks into a worker, if
// it was started as one. It goes first in main, or in TestMain.
func ServeIfWorker() {
	if sim.IsWorker() {
		sim.Main(func(name string) lock.Factory {
			entry, _ := catalog.Find(name)
			return entry.Factory
		})
	}
}

// A Runner owns the servers and the workers of many runs, and starts each when
// it is first needed. It is safe for concurrent use.
type Runner struct {
	servers live.Config
	workers *sim.Pool

	mu  sync.Mutex
	lab *live.Lab
}

// New makes a runner. WorkerArgs are those with which this program becomes a simulator's worker.
func New(servers live.Config, workerArgs ...string) *Runner {
	return &Runner{servers: servers, workers: sim.NewPool(workerArgs...)}
}

// Close ends all that the runner started.
func (r *Runner) Close() error {
	r.workers.Close()
	if r.lab == nil {
		return nil
	}
	return r.lab.Close()
}

// Workers is how many simulated runs go on at once.
func (r *Runner) Workers() int { return r.workers.Size() }

// SharesServers reports whether live runs go to servers that the user gave.
func (r *Runner) SharesServers() bool { return len(r.servers.Redis) > 0 }

func (r *Runner) openLab(ctx context.Context) (lab *live.Lab, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.lab == nil {
		r.lab, err = live.Open(ctx, r.servers)
	}
	return r.lab, err
}

// A Request is one run.
type Request struct {
	Lock     *Lock
	Scenario scenario.Scenario
	Engine   Engine
	Keep     rig.Keep
	// Stream, if set, gets the history of a live run as it is made.
	Stream io.Writer
}

// Run runs a scenario and judges it. After an interruption of a live run it
// returns what was recorded, along with ctx's error.
func (r *Runner) Run(ctx context.Context, req Request) (rig.Result, error) {
	s, control, err := r.Fit(ctx, req.Lock, req.Scenario, req.Engine)
	if err != nil {
		return rig.Result{}, err
	}
	for _, f := range s.Plan() {
		if err := r.Refuses(req.Lock, req.Engine, f.Do); err != nil {
			return rig.Result{}, fmt.Errorf("cannot do the fault %s: %w", f.Do, err)
		}
	}
	if control.Granted && s.Workload.Extends() && !control.Extends {
		return rig.Result{}, fmt.Errorf("the scenario extends a lease, and %s cannot", req.Lock.Label)
	}
	if control.Granted && s.Workload.Fenced && !control.Fences {
		return rig.Result{}, fmt.Errorf("the scenario's store needs fencing tokens, and %s gives none", req.Lock.Label)
	}
	return r.execute(ctx, req.Lock, req.Engine, rig.Job{Scenario: s, Profile: control.Profile, Stream: req.Stream}, req.Keep)
}

// Fit fills in what a scenario leaves to the lock, and gives the control run that goes with it.
func (r *Runner) Fit(ctx context.Context, l *Lock, s scenario.Scenario, engine Engine) (scenario.Scenario, *Control, error) {
	given := len(r.servers.Redis)
	if !l.OneNode {
		s.Nodes = cmp.Or(s.Nodes, given)
	}
	s.Nodes, s.TTL = cmp.Or(s.Nodes, l.Nodes), cmp.Or(s.TTL, scenario.DefaultTTL)
	switch {
	case l.Exec != "" && engine == Sim:
		return s, nil, errors.New("an adapter is a process of its own, so it cannot run in the simulator")
	case l.OneNode && s.Nodes > 1:
		return s, nil, fmt.Errorf("%s runs on one node, not on %d", l.Label, s.Nodes)
	case given > 0 && s.Nodes > given:
		return s, nil, fmt.Errorf("the run needs %d nodes, and --redis gives %d", s.Nodes, given)
	}
	if err := s.Validate(); err != nil {
		return s, nil, fmt.Errorf("%s: %w", cmp.Or(s.Name, "the scenario"), err)
	}
	control, err := r.control(ctx, l, controlKey{engine, s.Nodes, s.TTL})
	if err != nil {
		return s, nil, err
	}
	s.Lock, s.TTL = l.Name, control.TTL
	return s, control, nil
}

// Refuses says why a kind of fault cannot be done to a lock on an engine, or
// returns nil. For the live engine it needs an earlier Fit.
func (r *Runner) Refuses(l *Lock, engine Engine, kind nemesis.Kind) error {
	switch {
	case engine == Sim && kind == nemesis.Failover:
		return errors.New("a replica needs the live engine and real Redis")
	case engine == Sim:
		return nil
	case l.Exec != "" && kind == nemesis.Cancel:
		return errors.New("the adapter protocol cannot cancel a call")
	case l.Exec != "" && kind == nemesis.Pause && !process.CanPause:
		return errors.New("this system cannot pause a process")
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.lab.Refuses(kind)
}

func (r *Runner) execute(ctx context.Context, l *Lock, engine Engine, job rig.Job, keep rig.Keep) (rig.Result, error) {
	if engine == Sim {
		return r.workers.Run(ctx, job, keep)
	}
	lab, err := r.openLab(ctx)
	if err != nil {
		return rig.Result{}, err
	}
	outcome, err := lab.Run(ctx, l.start, job)
	if outcome == nil || err != nil && ctx.Err() == nil {
		return rig.Result{}, err
	}
	return rig.Judge(context.WithoutCancel(ctx), outcome, keep), err
}
