package rig

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/lockrig/lockrig/internal/rig/traffic"
	"github.com/lockrig/lockrig/internal/rig/witness"
	"github.com/lockrig/lockrig/internal/scenario"
	"github.com/lockrig/lockrig/internal/subject/app"
	"github.com/lockrig/lockrig/span"
	"github.com/lockrig/lockrig/workload"
)

const (
	// NominalLease stands for the lease of an application that shows none.
	NominalLease = 10 * time.Second
	// warmRuns of each call fill a copy's pools and prepare its statements, after which
	// every call sends the same. A slow application gets fewer, once warmTime is spent.
	warmRuns, warmTime = 12, 2 * time.Second
	// idleTime is how long a copy has to send nothing new, for its health checks and polls to count as known.
	idleTime = 600 * time.Millisecond
)

// learn shows that the file means what it says, and finds the application's habits and its
// locks. The first copy goes alone, since it may set up the database, and so that no work has a rival.
func (a *App) learn(ctx context.Context) error {
	first, began := a.copies[0], time.Now()
	if err := a.start(ctx, first); err != nil {
		return cmp.Or(a.run.err, err)
	}
	startup := time.Since(began)
	learnKind := a.learnSerial
	if a.file.IsShop() {
		learnKind = a.proveShop
	}
	for _, step := range []func(context.Context) error{
		a.listen,
		func(ctx context.Context) error { return a.settle(ctx, first) },
		func(ctx context.Context) error { return a.learnPace(ctx, first) },
		learnKind,
		a.startOthers,
		a.findState,
	} {
		if err := cmp.Or(step(ctx), ctx.Err()); err != nil {
			return err
		}
	}
	a.Profile.App.Startup = max(startup, a.Profile.App.Startup, time.Millisecond)
	return nil
}

func (a *App) controlJob(script workload.Script, stock int64) Job {
	s := scenario.Scenario{Nodes: 1, TTL: cmp.Or(a.Profile.App.Lease, NominalLease), Workload: workload.Spec{Script: script, Stock: stock}}
	return Job{Scenario: s, Profile: a.Profile}
}

// listen learns what the first copy sends with no work to do. A worker may take a while to send anything.
func (a *App) listen(ctx context.Context) error {
	if len(a.file.Start) == 0 {
		return nil
	}
	c, began, enough := a.copies[0], time.Now(), idleTime
	hasWorker := len(a.file.Start) > 1 || !a.file.Listens() || a.Profile.App.Background
	if hasWorker {
		enough = 4 * idleTime
	}
	nap := workload.Script{{Client: "A", Steps: []workload.Step{{Verb: workload.Sleep, For: span.Span{Fixed: idleTime / 2}}}}}
	for news := began; ; {
		r := a.perform(ctx, a.controlJob(nap, 0), runMode{learns: true, listens: true})
		r.log.Call = "nothing"
		a.control = append(a.control, r.log)
		var silent bool
		if a.loop.Do(func() { silent = len(c.heard) == 0 }); !r.lastNews.IsZero() {
			news = r.lastNews
		}
		switch waited := time.Since(began); {
		case r.err != nil || ctx.Err() != nil:
			return r.err
		case c.Ended() != nil:
			return c.Explain(fmt.Errorf("the application ended by itself (%w); start must stay in the foreground", c.Ended()))
		case silent && hasWorker && waited < longestWork/3:
		case time.Since(news) > enough || waited > 8*enough:
			if hasWorker {
				a.Profile.App.Startup = max(a.Profile.App.Startup, news.Sub(began))
			}
			return nil
		}
	}
}

// alone makes calls on one copy, each when the one before has finished. A shop is given that stock.
func (a *App) alone(ctx context.Context, c *appCopy, calls []string, stock int64, mode runMode) (*appRun, error) {
	caller := workload.Role{Client: string(rune('A' + c.number - 1))}
	for _, name := range calls {
		if a.file.IsShop() {
			caller.Steps = append(caller.Steps, workload.Step{Verb: workload.Buy})
		} else {
			caller.Steps = append(caller.Steps, workload.Step{Verb: workload.Call, Name: name})
		}
	}
	script := workload.Script{caller}
	for i := range max(len(calls), 1) {
		script = append(script, workload.Role{Client: "W" + strconv.Itoa(i+1), Steps: []workload.Step{{Verb: workload.Background}}})
	}
	if !a.file.IsShop() {
		stock = 0
	}
	job := a.controlJob(script, stock)
	job.Scenario.Faults, mode.reader = mode.faults, c
	r := a.perform(ctx, job, mode)
	if mode.learns && a.locks == nil {
		r.log.Call = fmt.Sprint(calls)
		a.control = append(a.control, r.log)
	}
	return r, cmp.Or(ctx.Err(), r.err)
}

func (r *appRun) replies() []app.Reply { return r.actors[0].replies }

// eachAlone is the shortest runs that do any work.
func (a *App) eachAlone() (all [][]string) {
	for _, name := range a.file.CallNames() {
		all = append(all, []string{name})
	}
	if all == nil {
		return [][]string{nil}
	}
	return all
}

// settle learns a timer's habits afresh, since what it has sent so far is a mix of its start, the work that
// was due then, and its polls. One that has sent nothing yet is given work, as only that shows when it has started.
func (a *App) settle(ctx context.Context, c *appCopy) error {
	if !a.file.IsTimer() {
		return nil
	}
	var heard bool
	if a.loop.Do(func() { heard = len(c.heard) > 0 }); !heard {
		if _, err := a.alone(ctx, c, nil, 0, runMode{patient: true}); err != nil {
			return err
		}
		if err := a.listen(ctx); err != nil {
			return err
		}
	}
	a.loop.Do(func() { a.habits, a.control = traffic.Habits{}, nil })
	return a.listen(ctx)
}

// learnPace makes each call again and again. It waits long for work that comes
// after the answer, until it has timed that, and takes the times of the latest runs.
func (a *App) learnPace(ctx context.Context, c *appCopy) error {
	profile := a.Profile.App
	var timed []*appRun
	for round, began := 1, time.Now(); round <= traffic.SteadyRuns+1 || round <= warmRuns && time.Since(began) < warmTime; round++ {
		for _, calls := range a.eachAlone() {
			patient := round == 1 || profile.Background && round <= traffic.SteadyRuns
			r, err := a.alone(ctx, c, calls, 1, runMode{learns: true, patient: patient})
			if err == nil {
				err = a.checkFirstAnswers(r)
			}
			if err != nil {
				return err
			}
			timed = append(timed[max(len(timed)-traffic.SteadyRuns*len(a.eachAlone()), 0):], r)
			a.loop.Do(func() { a.learnFrom(r, timed) })
		}
		if round > 1 {
			continue
		}
		// A worker that was slow to start has done so by now.
		if profile.Background && !a.file.IsTimer() {
			if err := a.listen(ctx); err != nil {
				return err
			}
		}
		began = time.Now()
	}
	return nil
}

func (a *App) learnFrom(r *appRun, timed []*appRun) {
	if slices.ContainsFunc(r.actors, func(w *actor) bool { return w.isWorker && w.copy != nil }) {
		a.Profile.App.Background = true
	}
	var shapes []string
	for _, sent := range r.log.Sent {
		if sent.By != "" {
			shapes = append(shapes, sent.Shape)
		}
	}
	a.habits.SawRun(r.log.Call+fmt.Sprint(r.Scenario.Workload.Calls()), shapes)
	a.pace.silence, a.pace.tail = 0, 0
	for _, r := range timed {
		a.pace.silence, a.pace.tail = max(a.pace.silence, r.longestSilence), max(a.pace.tail, r.longestTail)
		a.pace.pickup = max(a.pace.pickup, r.longestPickup)
	}
}

// learnLocks ends the following of every key.
func (a *App) learnLocks() {
	locks, profile := traffic.LearnLocks(a.control), a.Profile.App
	a.loop.Do(func() {
		a.locks, a.ledger = locks, witness.NewLedger(1, a.lockOf, a.record)
		a.Profile.Keys, profile.OtherLocks = slices.Repeat([]KeyPattern{{Opaque: true}}, len(locks.Taken)), locks.Others
		if locks.Lease > 0 {
			profile.Lease = max(locks.Lease.Round(scenario.ShortestTTL), scenario.ShortestTTL)
		}
	})
}

// startOthers warms each copy up as the first was.
func (a *App) startOthers(ctx context.Context) error {
	if err := a.start(ctx, a.copies...); err != nil {
		return err
	}
	for _, c := range a.copies[1:] {
		for round, began := 1, time.Now(); round == 1 || round <= warmRuns && time.Since(began) < warmTime; round++ {
			for _, calls := range a.eachAlone() {
				r, err := a.alone(ctx, c, calls, 1, runMode{})
				if err = cmp.Or(err, a.checkFirstAnswers(r)); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
