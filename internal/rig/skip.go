package rig

import (
	"slices"
	"time"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/rig/witness"
	"github.com/lockrig/lockrig/nemesis"
	"github.com/lockrig/lockrig/span"
)

// A long lease need not be waited for. Whenever nothing can happen before the
// next timer, the rig shortens the keys' TTLs and moves its own clock on by as
// much. No timer of a lock sees that, so to the lock it is a pause of every client.

const (
	// lull is how long nothing must have been recorded before a skip.
	lull = 2 * time.Millisecond
	// stuckAfter is how long a call under a fault must have been silent to count as held up.
	stuckAfter = 25 * time.Millisecond
	// shortestSkip is worth its commands to the servers.
	shortestSkip = 30 * time.Millisecond
)

// A skipper is the rig's state for skipping ahead.
type skipper struct {
	// lastEvent is when anything was last recorded, and lastHeard when each client was.
	lastEvent time.Time
	lastHeard map[string]time.Time
	// postponed has what the witness saw during a skip, which is entered once the clock has moved.
	postponed []func()
	skipping  bool
}

func (s *skipper) hear(e *history.Event) {
	if s.lastHeard == nil {
		return
	}
	s.lastEvent = time.Now()
	if s.lastHeard[e.Process] = s.lastEvent; e.Detail != nil {
		s.lastHeard[e.Detail.Client] = s.lastEvent
	}
}

// begin starts the faults, and the skipping if the job asks for it.
func (r *rig) begin() {
	if r.injector.Start(); r.SkipAhead {
		r.lastHeard = map[string]time.Time{}
		r.loop.AfterReal(r.RealUntil, r.skipIfIdle)
	}
}

func (r *rig) skipIfIdle() {
	again := func() { r.loop.AfterReal(lull, r.skipIfIdle) }
	switch gap := r.loop.UntilNext(); {
	case r.closed:
	case gap < shortestSkip || r.skipping || r.injector.Busy() || !r.actors.atRest():
		again()
	default:
		r.skip(gap, again)
	}
}

func (r clients) atRest() bool {
	landing := !r.tap.Quiet() && !r.injector.InForce()
	if time.Since(r.lastEvent) < lull || landing || r.group.Done() {
		return false
	}
	return r.group.Idle(func(client string) bool {
		faulted := r.injector.InForceOn(client) || r.Scenario.Workload.Threads && r.injector.InForce()
		return faulted && time.Since(r.lastHeard[client]) > stuckAfter
	})
}

// skip takes a length of time off every key of the lock, and adds it to the clock.
func (r *rig) skip(by time.Duration, done func()) {
	by = by.Truncate(time.Millisecond)
	jump := nemesis.Fault{Do: nemesis.ClockJump, By: span.Span{Fixed: by}}
	nodes := r.everyNode()
	sync := func() error { return r.sync(nodes) }
	r.job(jump, sync, func() {
		r.skipping = true
		r.ageKeys(jump, nodes)
		r.job(jump, sync, func() {
			r.loop.Skip(by)
			r.recording.SkippedIn = append(r.recording.SkippedIn, r.group.Acquiring()...)
			for _, enter := range r.postponed {
				enter()
			}
			r.skipping, r.postponed = false, nil
			done()
		})
	})
}

// asTimePassing turns the rig's own shortening of keys into what the time that it stands for would have done.
func asTimePassing(o witness.Observation) witness.Observation {
	o.Changes = slices.DeleteFunc(slices.Clone(o.Changes),
		func(c witness.Change) bool { return c.Effect == witness.Retimed || c.Effect == witness.Wrote })
	for i := range o.Changes {
		o.Changes[i].Effect = witness.Expired
	}
	if f := o.Fields; f != nil && f.Effect == witness.Deleted {
		o.Fields = new(*f)
		o.Fields.Effect = witness.Expired
	} else if f != nil && f.Effect != witness.Expired {
		o.Fields = nil
	}
	return o
}

// enter gives an observation to its node's ledger.
func (r *rig) enter(node int, o witness.Observation, cause *history.Event) {
	if !r.skipping {
		r.ledgers[node-1].Enter(r.loop.Now(), o, cause)
		return
	}
	if cause == nil {
		o = asTimePassing(o)
	}
	r.postponed = append(r.postponed, func() { r.ledgers[node-1].Enter(r.loop.Now(), o, cause) })
}
