package rig

import (
	"fmt"
	"slices"
	"time"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/rig/client"
	"github.com/lockrig/lockrig/internal/rig/tap"
	"github.com/lockrig/lockrig/internal/subject"
	"github.com/lockrig/lockrig/lock"
)

// startLimit is for a Go lock whose factory hangs. An adapter's own limit comes sooner, and quotes its log.
const startLimit = 4 * time.Minute

// A process is one instance of the subject, with its links and the client that calls it.
type process struct {
	name string
	wire *tap.Client
	// env has its links.
	env    lock.Env
	store  *lock.Node
	client *client.Client
	// subject is nil until the process has started, and stays so if it could not.
	subject subject.Process
	ready   bool
	paused  int
}

func (r *rig) link(p *process) error {
	numbers := r.everyNode()
	if r.Scenario.Workload.UsesStore() {
		numbers = append(numbers, history.Store)
	}
	for _, n := range numbers {
		access, err := r.engine.Listen(p.name, n, p.wire.Accept)
		if err != nil {
			return err
		}
		if n == history.Store {
			p.store = new(node(access))
		} else {
			give(&p.env, r.Scenario.Topology, access)
		}
	}
	return nil
}

// startAll starts processes, and reports whether the run can go on.
func (r *rig) startAll(processes []*process) bool {
	r.loop.Do(func() {
		for _, p := range processes {
			p.client = r.group.NewClient(r.ctx, p.name)
			r.loop.Soon(func() { go r.start(p) })
		}
	})
	allReady := func() bool { return !slices.ContainsFunc(processes, func(p *process) bool { return !p.ready }) }
	if !r.within(startLimit, allReady) && r.ctx.Err() == nil {
		r.loop.Do(func() { r.fail(fmt.Errorf("%w within %s", ErrNotStarted, startLimit)) })
	}
	return r.ctx.Err() == nil
}

func (r *rig) start(p *process) {
	p.env.TTL = r.Scenario.TTL
	started, err := r.subject.Start(r.ctx, p.env)
	r.loop.Lock()
	defer r.loop.Unlock()
	p.ready = true
	switch {
	case r.ctx.Err() != nil:
		if err == nil {
			go started.Close(r.ctx, nil)
		}
	case err == nil:
		p.subject = started
		p.client.Attach(started, storeClient(p.store))
		r.recording.Name, r.recording.TTL = started.Describe()
		go r.watchFailure(p)
	case r.injector.InForce() && !subject.IsSetUpError(err):
		p.client.Fail("it did not start under a fault: " + err.Error())
	default:
		r.fail(fmt.Errorf("%w: %w%s", ErrNotStarted, err, startHint(r.Scenario.Topology)))
	}
}

func (r *rig) watchFailure(p *process) {
	select {
	case <-r.ctx.Done():
	case <-p.subject.Failure():
		r.loop.Do(func() { r.noteFailure(p) })
	}
}

func (r *rig) noteFailure(p *process) {
	switch err := p.subject.Err(); {
	case err == nil:
	case subject.IsSetUpError(err):
		r.fail(err)
	default:
		p.client.Fail(err.Error())
	}
}

// Pause holds a process's traffic and steps, and stops the process itself if it can be stopped.
func (r *rig) Pause(name string) (resume func()) {
	p := r.byName[name]
	resumeWire, resumeSteps := p.wire.Pause(), p.client.Pause()
	if p.paused++; p.subject != nil {
		p.subject.Pause()
	}
	return func() {
		if p.paused--; p.subject != nil && p.paused == 0 {
			p.subject.Resume()
		}
		resumeWire()
		resumeSteps()
	}
}

func (r *rig) Crash(name string) {
	p := r.byName[name]
	p.client.Crash()
	r.loop.After(0, p.wire.Crash)
	if p.subject != nil && !r.SparesProcesses {
		p.subject.Kill()
	}
}
