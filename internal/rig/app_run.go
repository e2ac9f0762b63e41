package rig

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/lockrig/lockrig/history"
	osprocess "github.com/lockrig/lockrig/internal/process"
	"github.com/lockrig/lockrig/internal/rig/client"
	"github.com/lockrig/lockrig/internal/rig/relay"
	"github.com/lockrig/lockrig/internal/rig/traffic"
	"github.com/lockrig/lockrig/internal/rig/witness"
	"github.com/lockrig/lockrig/internal/subject/app"
	"github.com/lockrig/lockrig/nemesis"
)

// An appRun is the [actors] of one run of an application: its callers, and the copies' background work.
type appRun struct {
	*rig
	runMode
	app     *App
	session *app.Session
	marks   traffic.Marks
	// item is the run's own. Lower numbers are those of earlier runs.
	item   int
	actors []*actor
	// acting says that the copies' traffic may be the actors' doing.
	acting bool
	// orders has the number of each named order, and sold those that were answered as sold.
	orders map[string]string
	sold   map[string]bool
	// served counts the requests of a crowd that have been taken up.
	served int
	// paused and killed have the copies that a fault has stopped, for now or for good.
	paused, killed map[*appCopy]bool
	// resumeCopies lets the copies go on, if reset has held them.
	resumeCopies func()

	progress
	readings
	aftermath
	// log is what a run that learns has seen.
	log traffic.Run
}

// A runMode is what a run is for.
type runMode struct {
	// reads has it read the stock, the state and the check, from reader if that is set.
	reads  bool
	reader *appCopy
	// learns has it keep all that was sent, and wait long enough for work that has not been seen yet if patient.
	learns, patient bool
	// listens makes it a run with no item, in which all traffic is idle.
	listens bool
	// faults are those of a run on one copy.
	faults []nemesis.Fault
}

// actionLimit bounds a reset, or a read of the state.
const actionLimit = time.Minute

func (a *App) newRun(ctx context.Context, job Job, mode runMode) *appRun {
	r := &appRun{
		rig:     &rig{Job: job, loop: a.loop, engine: a.engine, tap: a.tap, stops: make([]int, 2), group: &client.Group{}},
		runMode: mode, app: a, session: a.file.NewSession(a.newID()), item: a.lastID,
		orders: map[string]string{}, sold: map[string]bool{}, resumeCopies: func() {},
		paused: map[*appCopy]bool{}, killed: map[*appCopy]bool{},
	}
	r.rig.actors, r.ledgers, r.hideInKey = r, []*witness.Ledger{a.ledger}, r.session.HideInKey
	r.ctx, r.abort = context.WithCancel(ctx)
	r.marks = traffic.MarksOf(r.session.Marks()...)
	return r
}

// perform leaves the history, if the run got as far as one, and any error in its result.
func (a *App) perform(ctx context.Context, job Job, mode runMode) *appRun {
	r, l := a.newRun(ctx, job, mode), a.loop
	defer r.abort()
	l.Do(func() { a.run = r })
	failed := a.engine.Failed()
	defer context.AfterFunc(failed, func() { l.Do(func() { r.fail(context.Cause(failed)) }) })()
	if r.err = r.removeOldLocks(); r.err != nil {
		return r
	}
	l.Do(func() {
		l.Rewind()
		r.tap.Remember(r.tap.Scripts())
		for _, name := range job.Scenario.Workload.Clients() {
			r.actors = append(r.actors, r.newActor(name))
		}
	})
	r.perform(ctx)
	for _, c := range a.copies {
		if r.ctx.Err() != nil || slices.ContainsFunc(job.Scenario.Plan(), func(f nemesis.Fault) bool { return r.breaks(f, c) }) {
			c.shaken = true
			l.Do(func() { clear(c.heard) })
		}
	}
	return r
}

// breaks reports whether a fault may have broken a copy's connections.
func (r *appRun) breaks(f nemesis.Fault, c *appCopy) bool {
	gentle := []nemesis.Kind{nemesis.HoldRequest, nemesis.HoldReply, nemesis.Pause, nemesis.Evict, nemesis.ClockJump, nemesis.Latency}
	return !slices.Contains(gentle, f.Do) && (f.Do.Target() == nemesis.OnServer || slices.Contains(r.linksOf(f.Client), c.name))
}

// awaitRelease reports whether background work has given its locks back.
func (r *appRun) awaitRelease() bool {
	a := r.app
	return a.locks != nil && a.Profile.App.Background && r.within(a.pace.quiet(), func() bool { return !a.ledger.Has("") })
}

func (r *appRun) removeOldLocks() error {
	a := r.app
	if a.locks == nil || r.awaitRelease() {
		return nil
	}
	var old []witness.Key
	r.loop.Do(func() { old = a.ledger.Keys() })
	return r.loop.Await(func() error {
		for _, key := range old {
			if err := r.engine.Do(1, r.ageCommand(nemesis.Fault{}, key)...); err != nil {
				return err
			}
		}
		return r.sync(r.everyNode())
	})
}

func (r *appRun) describe(h *history.Header) {
	a := r.app
	h.Copies, h.TTL = a.file.Copies, a.Profile.App.Lease
	if !a.file.IsShop() && !r.learns && r.reads {
		h.Serial = a.spec.For(r.Scenario.Workload.Calls())
	}
}

// observe does what meets no fault. If a copy serves it, that copy's traffic is meanwhile nobody's work.
func (r *appRun) observe(c *appCopy, byRequest bool, do func()) {
	if byRequest {
		r.loop.Do(func() { c.observed++ })
		defer r.loop.Do(func() { c.observed-- })
	}
	do()
}

// play returns when every caller has finished, and so has the work that they left.
func (r *appRun) play() bool {
	r.loop.Do(func() {
		r.cued, r.lastTraffic, r.lastWork = time.Now(), time.Now(), time.Now()
		r.began = time.Now()
		r.begin()
		r.resumeCopies()
		r.supervise()
	})
	var all sync.WaitGroup
	for _, actor := range r.actors {
		all.Go(actor.act)
	}
	all.Wait()
	// Background work may meet its fault only now, as a timer's always does.
	isFree := func() bool { return !r.injector.AwaitsRivals() }
	for held := r.app.Profile.App.Background && !r.listens; held && r.loop.Until(r.ctx, isFree); {
		r.awaitWork()
		r.loop.Do(func() { held = !isFree() })
	}
	// A commit may come after the answer, and a fault may be waiting for it.
	r.within(patience, r.isQuiet)
	return r.ctx.Err() == nil
}

// inspect lets what was held land, and then reads what the run has left.
func (r *appRun) inspect() {
	r.within(time.Second, func() bool { return r.tap.Quiet() && !r.anyTurnHeld() })
	r.within(patience, r.isQuiet)
	if r.app.Profile.App.Background && !r.listens {
		r.awaitWork()
	}
	if r.reads {
		r.read()
	}
	r.loop.Do(func() {
		for _, actor := range r.actors {
			actor.endWork()
		}
		r.giveUp()
		r.markHealed()
		r.recordReadings()
	})
}

func (r *appRun) anyTurnHeld() bool {
	for _, c := range r.app.copies {
		for _, link := range c.relays {
			if !link.Quiet() {
				return true
			}
		}
	}
	return false
}

func (r *appRun) giveUp() {
	for _, c := range r.app.copies {
		for _, link := range c.relays {
			// A poll may be waiting for the next run's work.
			link.GiveUp(func(t *relay.Turn) bool {
				x := r.app.open[t.Event().Detail]
				return x != nil && x.kind != idle
			})
		}
		c.woken = nil
		clear(c.workedOn)
	}
	r.acting = false
}

// stop ends the faults even in a run that was cut short, since the links serve the next one.
func (r *appRun) stop() {
	r.loop.Do(func() {
		r.resumeCopies()
		if r.injector != nil {
			r.injector.Heal()
		}
	})
	r.loop.Until(context.WithoutCancel(r.ctx), func() bool { return r.injector == nil || !r.injector.Busy() })
	r.loop.Do(r.giveUp)
}

// copyOf is where an actor's traffic comes from. A caller's goes by its first
// letter: A and A2 call the first copy, B the second, and so on round.
func (r *appRun) copyOf(name string) *appCopy {
	if actor := r.actor(name); actor != nil && actor.copy != nil {
		return actor.copy
	}
	return r.app.copies[int(name[0]-'A')%len(r.app.copies)]
}

func (r *appRun) linksOf(client string) (names []string) {
	for _, c := range r.app.copies {
		if client == "" || r.copyOf(client) == c {
			names = append(names, c.name)
		}
	}
	return names
}

// processesOf is what a pause or a crash hits: a call that is a command, or else the whole copy.
func (r *appRun) processesOf(name string) []*osprocess.Process {
	if actor := r.actor(name); actor.process != nil && actor.isCalling() {
		return []*osprocess.Process{actor.process}
	}
	return r.copyOf(name).Processes()
}

// Pause holds the traffic too, which has to do where a process cannot be stopped.
func (r *appRun) Pause(name string) (resume func()) {
	c := r.copyOf(name)
	processes, resumeTraffic := r.processesOf(name), c.holdTraffic()
	r.paused[c] = true
	for _, p := range processes {
		_ = p.Pause()
	}
	return func() {
		for _, p := range processes {
			_ = p.Resume() // fails only if it is gone
		}
		resumeTraffic()
		r.paused[c] = false
	}
}

func (r *appRun) Crash(name string) {
	c, processes := r.copyOf(name), r.processesOf(name)
	r.killed[c] = true
	// The processes must be gone before their links are, or they would go on to handle the error.
	resume := r.Pause(name)
	r.job(nemesis.Fault{}, func() error {
		for _, p := range processes {
			p.Kill()
		}
		return nil
	}, func() {
		c.wire.Crash()
		for _, link := range c.relays {
			link.Cut()
		}
		resume()
		c.wire = r.tap.Client(c.name)
	})
}

// noteEnd deals with a copy that ended or hung, and that no fault has killed.
func (r *appRun) noteEnd(by *actor, why string) {
	switch c := cmp.Or(by.copy, r.copyOf(by.name)); {
	case r.killed[c] || r.ctx.Err() != nil:
	case len(r.Scenario.Plan()) == 0:
		r.fail(c.Explain(fmt.Errorf("with no fault at all, %s %s", c.name, why)))
	default:
		r.Record(history.Event{Process: by.name, Type: history.Info, F: history.Crash, Error: c.name + " " + why})
		r.Crash(by.name)
	}
}
