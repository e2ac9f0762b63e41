package rig

import (
	"context"
	"slices"
	"time"

	"github.com/lockrig/lockrig/internal/rig/traffic"
	"github.com/lockrig/lockrig/internal/scenario"
)

// A run ends when its traffic has gone quiet, which a retry's back-off or a renewal's period outlasts.
// Nothing waits for those. The runs that follow keep an ear open, and the few that had not finished are made again.

// An aftermath is what is heard of a run once it has been judged. Its times count from the run's start.
type aftermath struct {
	began time.Time
	// failedAsk is the latest command about the lock that a fault broke.
	failedAsk *traffic.Message
	// lastNamed is when its item was last named.
	lastNamed time.Duration
	// lastRenewed is when the token of failedAsk was last sent, and period the longest wait for that.
	lastRenewed, period time.Duration
}

// An Unfinished run went on after it was judged. It takes about that long to show what it does.
type Unfinished struct {
	Scenario scenario.Scenario
	Takes    time.Duration
}

// watch keeps a run that met a fault and came to no harm. One that skips ahead could not wait.
func (a *App) watch(r *appRun) {
	if len(r.Scenario.Faults) > 0 && r.Scenario.Workload.Script != nil && !r.SkipAhead && r.err == nil && r.isAsUsual() {
		stayedQuiet := func(r *appRun) bool { return time.Since(r.began) > longestWork && r.period == 0 && r.lastNamed == 0 }
		a.loop.Do(func() { a.judged = append(slices.DeleteFunc(a.judged, stayedQuiet), r) })
	}
}

// noteLate needs the loop's lock.
func (a *App) noteLate(m traffic.Message) {
	isRare := !a.habits.IsUsual(m.Shape) && !a.habits.IsIdle(m.Shape)
	for _, r := range slices.Backward(a.judged) {
		since := time.Since(r.began)
		switch {
		case since > longestWork:
			return
		case isRare && r.failedAsk != nil && m.Shape != r.failedAsk.Shape && r.failedAsk.SharesToken(m):
			r.lastRenewed, r.period = since, max(r.period, since-r.lastRenewed)
		case r.marks.In(m.Bytes):
			r.lastNamed = since
		}
	}
}

// unfinished lists the runs whose work came back and spoilt the state, and those whose lock went on being renewed.
func (a *App) unfinished(ctx context.Context) (all []Unfinished) {
	a.mu.Lock()
	defer a.mu.Unlock()
	var judged []*appRun
	a.loop.Do(func() { judged, a.judged = a.judged, nil })
	ctx, cancel := context.WithTimeout(ctx, actionLimit)
	defer cancel()
	for _, r := range judged {
		switch {
		case r.period > 0:
			// It takes two renewals to show that they go on.
			all = append(all, Unfinished{r.Scenario, r.period * 5 / 2})
		case r.lastNamed > 0:
			if r.readOnce(ctx); !r.isAsUsual() {
				all = append(all, Unfinished{r.Scenario, r.lastNamed * 5 / 4})
			}
		}
	}
	return all
}
