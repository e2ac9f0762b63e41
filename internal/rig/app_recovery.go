package rig

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lockrig/lockrig/internal/rig/traffic"
	"github.com/lockrig/lockrig/internal/subject/app"
	"github.com/lockrig/lockrig/nemesis"
)

// The copies outlast a run, so each run has to find them working. One that had stopped would pass every later run.

const (
	// recoveries is how often a copy may fail to work after a fault before it is started anew.
	recoveries = 4
	// standsByAfter is how long a copy that is starting has to send nothing new, to count as a standby.
	standsByAfter = 5 * time.Second
)

// recover has the application running and working again.
func (a *App) recover(ctx context.Context) error {
	for _, c := range a.copies {
		c.shaken = c.shaken || !c.isRunning()
	}
	if err := a.start(ctx, a.copies...); err != nil {
		return err
	}
	for _, c := range a.copies {
		for tries, began := 1, time.Now(); c.shaken; tries++ {
			// After a new start, earlier work may come first, or the lease of a lock that is not known.
			complaint, err := a.tryOut(ctx, c, runMode{patient: tries > recoveries})
			switch c.shaken = err != nil || complaint != ""; {
			case !c.shaken:
			case ctx.Err() != nil, tries > recoveries && err != nil:
				return err
			case tries > recoveries && (!a.Profile.App.Background || time.Since(began) > a.file.StartWithin):
				return c.Explain(fmt.Errorf("the application no longer works, even when it is started anew: %s", complaint))
			case tries == recoveries || !c.isRunning():
				// Another copy may be the one that is stuck, with the lock in its hands.
				if tries == recoveries {
					a.kill()
				}
				if err := a.start(ctx, a.copies...); err != nil {
					return err
				}
			default:
				time.Sleep(time.Duration(min(tries-1, recoveries)) * patience)
			}
		}
	}
	return nil
}

// tryOut complains of a copy whose first call does not do what it did before any fault.
func (a *App) tryOut(ctx context.Context, c *appCopy, mode runMode) (complaint string, err error) {
	calls := a.eachAlone()[0]
	r, err := a.alone(ctx, c, calls, 1, mode)
	if err != nil {
		return "", err
	}
	usual, known := a.spec.Run(calls)
	for i, reply := range r.replies() {
		if known && (reply.Answer == nil || reply.Answer.Status != usual.Answers[i].Status) || !known && reply.Outcome != app.Sold {
			return reply.Text, nil
		}
	}
	if a.Profile.App.Background && r.lastBackground.IsZero() {
		return "no background work was done", nil
	}
	return "", nil
}

// rally starts anew each copy whose worker a fault has ended, if the faults to come need a rival.
// One worker is enough for the work, so nothing else would show that the other has gone.
func (a *App) rally(ctx context.Context, faults []nemesis.Fault) error {
	if !slices.ContainsFunc(faults, func(f nemesis.Fault) bool { return f.Until.OnCallers() }) {
		return nil
	}
	for _, c := range a.running() {
		if !a.pollsWithin(ctx, c, faultedWork+a.pace.pickupLimit()) {
			c.Kill()
		}
	}
	return a.start(ctx, a.copies...)
}

// rivals is what the runs have shown of a second worker. One that a fault has stopped
// may go on polling, and every run without it would come to no harm.
type rivals struct {
	// haveCome says that one has been seen to take a message while another was held under
	// the lock, and mayStayAway that not even a new start has always brought one.
	haveCome, mayStayAway bool
}

// wereMissedBy reports whether a run lacked the second worker that earlier ones had. Such a run is made again
// and not judged: a message that the stopped worker has kept would be held against this run's faults.
func (seen rivals) wereMissedBy(r *appRun) bool {
	return r.rivalDue && !r.rivalCame && seen.haveCome && !seen.mayStayAway && r.err == nil
}

// noteRival follows what becomes of a message that is queued while a worker is held under its lock.
func (r *appRun) noteRival(x *exchange) {
	held := slices.IndexFunc(r.actors, func(a *actor) bool { return a.isWorker && a.isGranted() && !a.released && r.isHeld(a) })
	switch {
	case held < 0 || !x.marked:
	case x.actor != nil && x.actor.isCalling():
		r.rivalDue = true
	case x.actor != r.actors[held]:
		r.rivalCame = true
	}
}

// noteHeard finds a standby's way to look for work: it keeps asking to be the leader, which is no habit of a copy that works.
func (a *App) noteHeard(c *appCopy, m traffic.Message) {
	if !c.heard[m.Shape] {
		c.heard[m.Shape], c.lastNew, c.retries = true, time.Now(), 0
		return
	}
	// A pool that fills sends the same many times too, but all at once.
	if !c.starting || time.Since(c.lastRetry) < patience/2 {
		return
	}
	var namesLock bool
	if m.Link == "" && a.locks != nil {
		_, namesLock = a.locks.NamedIn(m.Args)
	}
	if !namesLock && a.habits.IsIdle(m.Shape) {
		return
	}
	if c.lastRetry, c.retries = time.Now(), c.retries+1; c.retries > mostRepeats && time.Since(c.lastNew) > standsByAfter {
		a.pace.wakes(m.Shape)
	}
}

// awaitPolling waits until a copy that has just started looks for work.
func (a *App) awaitPolling(ctx context.Context, c *appCopy) error {
	a.loop.Do(func() { c.starting = true })
	defer a.loop.Do(func() { c.starting = false })
	switch {
	case a.pollsWithin(ctx, c, a.file.StartWithin) || ctx.Err() != nil:
		return ctx.Err()
	case c.Ended() != nil:
		return c.Explain(errors.New("the application ended before it looked for work: " + c.Ended().Error()))
	}
	return c.Explain(a.file.Mistake("start", "%s did not look for work within %s, in any way that has brought some before", c.name,
		a.file.StartWithin))
}

// pollsWithin waits until a copy looks for work in a way that has brought some before.
func (a *App) pollsWithin(ctx context.Context, c *appCopy, limit time.Duration) (polls bool) {
	for began := time.Now(); ; time.Sleep(5 * glance) {
		a.loop.Do(func() {
			polls = len(a.pace.polls) == 0
			for shape := range a.pace.polls {
				polls = polls || c.heard[shape]
			}
			for _, x := range a.open {
				polls = polls || x.copy == c && x.Blocks() && a.pace.polls[x.Shape]
			}
		})
		if polls || ctx.Err() != nil || c.Ended() != nil || time.Since(began) > limit {
			return polls
		}
	}
}
