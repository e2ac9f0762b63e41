package rig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/rig/witness"
	"github.com/lockrig/lockrig/internal/scenario"
	"github.com/lockrig/lockrig/internal/subject/app"
	"github.com/lockrig/lockrig/workload"
)

const (
	// controlBuys in each copy fill its pools and prepare its statements, after which every buy sends the same.
	controlBuys = 12
	// leastPatience allows for a busy machine.
	leastPatience = 100 * time.Millisecond
	// NominalLease stands for the lease of an application that shows none.
	NominalLease = 10 * time.Second
	// recoveries is how often a copy may fail to sell after a fault before it is started anew.
	recoveries = 4
)

// plainRun has the copies, one after the other, each sell so many items.
func (a *App) plainRun(ctx context.Context, buys int) (*appRun, error) {
	spec := workload.Spec{Stock: int64(buys * len(a.copies))}
	for i := range a.copies {
		steps := slices.Repeat([]workload.Step{{Verb: workload.Buy}}, buys)
		if i > 0 {
			steps = slices.Insert(steps, 0, workload.Step{Verb: workload.After, Name: spec.Script[i-1].Client, Cue: workload.Finishes})
		}
		spec.Script = append(spec.Script, workload.Role{Client: string(rune('A' + i)), Steps: steps})
	}
	r := a.perform(ctx, Job{Scenario: scenario.Scenario{Nodes: 1, TTL: cmp.Or(a.Profile.App.Lease, NominalLease), Workload: spec}, Profile: a.Profile})
	return r, cmp.Or(ctx.Err(), r.err)
}

// learn shows that the application sells, counts and uses Redis, and finds its lock's keys.
func (a *App) learn(ctx context.Context) error {
	if err := a.start(ctx); err != nil {
		return cmp.Or(a.run.err, err)
	}
	// One buy shows soonest that nothing works, and each further item shows more of how keys are named.
	var runs []*history.History
	for _, buys := range []int{1, controlBuys, 2} {
		r, err := a.plainRun(ctx, buys)
		if err == nil {
			err = r.unproven()
		}
		if err != nil {
			return err
		}
		runs = append(runs, r.history)
	}
	keys, lease := learnKeys(runs)
	a.loop.Do(func() {
		a.keys, a.ledger, a.patience = keys, witness.NewLedger(1, a.lockOf, a.record), max(leastPatience, 3*usualBuy(runs[1]))
		a.Profile.Keys = slices.Repeat([]KeyPattern{{Opaque: true}}, len(keys))
		a.Profile.App.Lease, a.Profile.App.Startup = lease, a.copies[0].startup
	})
	r, err := a.plainRun(ctx, 1)
	if err == nil {
		a.Profile.App.SeesStock = slices.ContainsFunc(r.history.Events, func(e history.Event) bool { return e.F == history.Command && e.Key == "" })
	}
	return err
}

// unproven says why a run without faults does not show that the application works here.
func (r *appRun) unproven() error {
	const lead = "with no fault at all, "
	stock, sales := *r.history.Header.Stock, int64(0)
	for _, b := range r.buyers {
		sales += int64(b.sales)
		reached := slices.ContainsFunc(r.history.Events, func(e history.Event) bool {
			return e.F == history.Command && e.Detail.Copy == b.copy.number && e.Detail.Node != history.Store
		})
		switch {
		case b.unsold != nil && b.unsold.Outcome == app.Unknown:
			return b.copy.Explain(fmt.Errorf(lead+"a buy got an answer that the file does not list: %s", b.unsold.Text))
		// A buy may come before the late release of the one before it.
		case b.unsold != nil && (b.unsold.Outcome != app.Busy || b.sales == 0):
			return b.copy.Explain(fmt.Errorf(lead+"a buy of an item that was in stock was answered %s: %s", b.unsold.Outcome, b.unsold.Text))
		case !reached:
			return b.copy.Explain(errors.New("the application sold, but none of its commands reached the Redis that lockrig gave it, " +
				"so no fault can reach its lock. It has to connect to {redis}, and to no server of its own"))
		}
	}
	for _, name := range r.app.file.LinkNames() {
		if !slices.ContainsFunc(r.history.Events, func(e history.Event) bool {
			return e.F == history.Command && e.Detail.Node == history.Store && e.Detail.Text == name
		}) {
			return r.buyers[0].copy.Explain(fmt.Errorf("no buy used the link %[1]s, so no fault can reach that server. The application has to connect to {%[1]s}", name))
		}
	}
	switch {
	case r.countErr != nil:
		return r.countErr
	case r.left != nil && *r.left != stock-sales:
		return r.buyers[0].copy.Explain(fmt.Errorf(lead+"a stock of %d was %d after %d sales. "+
			`Each sale has to take one before it is answered, from a stock that the copies share; if it is counted later, leave out "stock"`, stock, *r.left, sales))
	}
	return nil
}

// usualBuy is the median time of a buy.
func usualBuy(h *history.History) time.Duration {
	var times []time.Duration
	var began time.Duration
	for _, e := range h.Events {
		if e.F == history.Buy && e.Type == history.Invoke {
			began = e.Time
		} else if e.F == history.Buy {
			times = append(times, e.Time-began)
		}
	}
	slices.Sort(times)
	return times[len(times)/2]
}

// recover has every copy running and selling again. One that had stopped selling would pass every later run.
func (a *App) recover(ctx context.Context) error {
	for tries := 1; a.shaken || slices.ContainsFunc(a.copies, func(c *appCopy) bool { return !c.isRunning() }); tries++ {
		if err := a.start(ctx); err != nil {
			return err
		}
		r, err := a.plainRun(ctx, 2)
		unwell := slices.DeleteFunc(slices.Clone(r.buyers), func(b *buyer) bool { return b.latest.Outcome == app.Sold })
		a.shaken = err != nil || len(unwell) > 0
		switch {
		case !a.shaken:
		case ctx.Err() != nil, tries > recoveries && err != nil:
			return err
		case tries > recoveries:
			b := unwell[0]
			return b.copy.Explain(fmt.Errorf("the application no longer sells, even when it is started anew: %s", strings.TrimSpace(b.latest.Text)))
		case tries == recoveries:
			a.kill()
		default:
			time.Sleep(time.Duration(tries) * leastPatience)
		}
	}
	return nil
}
