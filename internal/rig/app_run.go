package rig

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/rig/client"
	"github.com/lockrig/lockrig/internal/rig/inject"
	"github.com/lockrig/lockrig/internal/rig/relay"
	"github.com/lockrig/lockrig/internal/rig/witness"
	"github.com/lockrig/lockrig/nemesis"
	"github.com/lockrig/lockrig/workload"
)

// An appRun is one run of an application: a rig with buyers in place of clients.
type appRun struct {
	*rig
	app    *App
	item   string
	buyers []*buyer
	// buying says that the copies' traffic is the buyers' doing, and not that of a reset or a count.
	buying bool
	// orders has the number of each named order, and sold those that were answered as sold.
	orders map[string]string
	sold   map[string]bool
	// served counts the requests of a crowd that have been taken up, and commands the traffic.
	served, commands int
	// lastTraffic is when a copy last sent or got anything, and lastWork when that was not about the lock.
	lastTraffic, lastWork time.Time
	// killed has the copies that a fault has ended.
	killed map[*appCopy]bool
	// left is the stock at the end, or else countErr says why it is not known.
	left     *int64
	countErr error
}

// actionLimit bounds a reset or a count.
const actionLimit = time.Minute

func (a *App) newRun(ctx context.Context, job Job) *appRun {
	r := &rig{Job: job, loop: a.loop, engine: a.engine, tap: a.tap, ledgers: []*witness.Ledger{a.ledger}, stops: make([]int, 2), group: &client.Group{}}
	r.ctx, r.abort = context.WithCancel(ctx)
	return &appRun{rig: r, app: a, orders: map[string]string{}, sold: map[string]bool{}, killed: map[*appCopy]bool{}}
}

// perform leaves the history, if the run got as far as one, and any error in its result.
func (a *App) perform(ctx context.Context, job Job) *appRun {
	r, l := a.newRun(ctx, job), a.loop
	defer r.abort()
	l.Do(func() { a.run = r })
	failed := a.engine.Failed()
	defer context.AfterFunc(failed, func() { l.Do(func() { r.fail(context.Cause(failed)) }) })()
	if err := r.stockUp(); err != nil {
		l.Do(func() {
			r.fail(err)
			r.close()
		})
		return r
	}
	r.buy()
	r.heal()
	r.count()
	err := l.Await(func() error { return r.sync(r.everyNode()) })
	l.Do(func() {
		if err != nil {
			r.doubt("the witness could not catch up: " + err.Error())
		}
		r.Record(history.Event{Process: history.Nemesis, Type: history.Info, F: history.End})
		if ctx.Err() != nil {
			r.doubt("the run was interrupted: " + context.Cause(ctx).Error())
		}
		r.close()
		r.recording.History = r.history
	})
	a.shaken = r.ctx.Err() != nil || slices.ContainsFunc(job.Scenario.Plan(), func(f nemesis.Fault) bool {
		return f.Do != nemesis.HoldRequest && f.Do != nemesis.HoldReply && f.Do != nemesis.Pause
	})
	return r
}

// stockUp removes the locks that earlier runs left, and gives a new item its stock.
func (r *appRun) stockUp() error {
	a := r.app
	var stale []witness.Key
	r.loop.Do(func() {
		if r.item = a.newID(); len(a.keys) > 0 {
			stale = a.ledger.Keys()
		}
	})
	for _, key := range stale {
		if err := r.loop.Await(func() error { return r.engine.Do(1, r.ageCommand(nemesis.Fault{}, key)...) }); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(r.ctx, actionLimit)
	defer cancel()
	stock, _ := r.Scenario.Workload.Inventory()
	// A fault may have left broken connections in a pool, each of which costs one request.
	err := a.copies[0].Reset(ctx, r.item, *stock)
	for tries := 1; err != nil && a.keys != nil && tries < recoveries; tries++ {
		err = a.copies[0].Reset(ctx, r.item, *stock)
	}
	if err != nil {
		return a.copies[0].Explain(err)
	}
	return r.loop.Await(func() error { return r.sync(r.everyNode()) })
}

// buy returns when every buyer has finished.
func (r *appRun) buy() {
	s, l := r.Scenario, r.loop
	l.Do(func() {
		l.Rewind()
		r.open()
		r.tap.Remember(r.tap.Scripts())
		for _, name := range s.Workload.Clients() {
			r.buyers = append(r.buyers, &buyer{name: name, run: r, copy: r.app.copyOf(name)})
		}
		r.injector = inject.New(l, r, inject.Plan{Faults: s.Plan(), Clients: s.Workload.Clients(), Nodes: 1, TTL: s.TTL})
	})
	l.Until(r.ctx, func() bool { return !r.injector.Busy() })
	l.Do(func() {
		r.buying, r.lastTraffic, r.lastWork = true, time.Now(), time.Now()
		r.injector.Start()
		r.supervise()
	})
	var all sync.WaitGroup
	for _, b := range r.buyers {
		all.Go(b.act)
	}
	all.Wait()
}

// heal ends the faults even in a run that was cut short, since the links serve the next one.
func (r *appRun) heal() {
	// A commit may come after the answer, and a fault may be waiting for it.
	r.within(r.app.patience, r.isQuiet)
	r.loop.Do(r.injector.Heal)
	r.loop.Until(context.WithoutCancel(r.ctx), func() bool { return !r.injector.Busy() })
	r.within(time.Second, func() bool {
		return r.tap.Quiet() && !slices.ContainsFunc(r.app.copies, func(c *appCopy) bool {
			return slices.ContainsFunc(c.relays, func(link *relay.Relay) bool { return !link.Quiet() })
		})
	})
	r.within(r.app.patience, r.isQuiet)
	r.loop.Do(func() {
		for _, c := range r.app.copies {
			for _, link := range c.relays {
				link.GiveUp()
			}
		}
		r.buying = false
		r.Record(history.Event{Process: history.Nemesis, Type: history.Info, F: history.Heal})
	})
}

// count reads the stock, from whichever copy can tell: a fault may have left broken connections in a pool.
func (r *appRun) count() {
	if r.app.file.Stock == nil || r.ctx.Err() != nil {
		return
	}
	ctx, cancel := context.WithTimeout(r.ctx, actionLimit)
	defer cancel()
	e := history.Event{Process: workload.Probe, Type: history.Invoke, F: history.Stock}
	r.loop.Do(func() { r.Record(e) })
	e.Type, e.Error = history.Info, "no copy told the stock"
	for _, c := range slices.Backward(slices.Repeat(r.app.copies, 2)) {
		left, err := c.Stock(ctx, r.item)
		if err == nil {
			e.Type, e.Error, e.Value, r.left, r.countErr = history.OK, "", left, &left, nil
			break
		}
		r.countErr = c.Explain(err)
	}
	r.loop.Do(func() { r.Record(e) })
}

// copyOf goes by a buyer's first letter: A and A2 buy from the first copy, B from the second, and so on round.
func (a *App) copyOf(buyer string) *appCopy {
	return a.copies[int(buyer[0]-'A')%len(a.copies)]
}

// The methods below make an appRun the [inject.World]. A fault on a buyer hits its copy.

func (r *appRun) Pause(name string) (resume func()) {
	c := r.app.copyOf(name)
	resumes := []func(){c.wire.Pause()}
	for _, link := range c.relays {
		resumes = append(resumes, link.Pause())
	}
	// A signal fails if the process is gone, or on a system where holding its traffic has to do.
	_ = c.Pause()
	return func() {
		_ = c.Resume()
		for _, resume := range resumes {
			resume()
		}
	}
}

func (r *appRun) Crash(name string) {
	c := r.app.copyOf(name)
	r.killed[c] = true
	// The process must be gone before its links are, or it would go on to handle the error.
	resume := r.Pause(name)
	r.job(nemesis.Fault{}, func() error { c.Kill(); return nil }, func() {
		c.wire.Crash()
		for _, link := range c.relays {
			link.Cut()
		}
		resume()
	})
}

func (r *appRun) HasKeys(string) bool { return r.rig.HasKeys("") }

func (r *appRun) Apply(f nemesis.Fault, key string, done func(inject.Undo)) {
	if f.Do.OnTopology() {
		if f.Client != "" {
			f.Client = r.app.copyOf(f.Client).name
		}
		r.applyToGroup(f, key, done)
		return
	}
	if f.Do.Target() != nemesis.OnLink {
		r.rig.Apply(f, key, done)
		return
	}
	var copies []string
	for _, c := range r.app.copies {
		if f.Client == "" || r.app.copyOf(f.Client) == c {
			copies = append(copies, c.name)
		}
	}
	undo := r.addToxics(f, copies, f.Nodes(1))
	r.job(f, nil, func() { done(undo) })
}

// noteEnd deals with a copy that left a buy unanswered, and that no fault has killed.
func (r *appRun) noteEnd(b *buyer, why string) {
	switch {
	case r.killed[b.copy] || r.ctx.Err() != nil:
	case len(r.Scenario.Plan()) == 0:
		r.fail(b.copy.Explain(fmt.Errorf("with no fault at all, %s %s", b.copy.name, why)))
	default:
		r.Record(history.Event{Process: b.name, Type: history.Info, F: history.Crash, Error: b.copy.name + " " + why})
		r.Crash(b.name)
	}
}
