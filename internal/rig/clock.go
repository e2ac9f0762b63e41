package rig

import (
	"time"

	"github.com/lockrig/lockrig/internal/subject"
)

// A clock is the wall clock of a process, which its threads share.
type clock struct {
	offset time.Duration
	// settled is closed when the latest change has been made.
	settled chan struct{}
}

// MoveClock moves the wall clock of the client's process, and calls done once it has moved.
func (r *rig) MoveClock(client string, by time.Duration, done func()) {
	p := r.byName[client].process
	earlier, now := p.clock.settled, clock{p.clock.offset + by, make(chan struct{})}
	p.clock = now
	clocked, _ := p.subject.(subject.Clocked)
	go func() {
		defer close(now.settled)
		if earlier != nil {
			<-earlier
		}
		// It fails only if the process is gone or has broken its protocol.
		failed := clocked != nil && clocked.SetClock(r.ctx, now.offset) != nil
		r.loop.Do(func() {
			if failed {
				r.noteFailure(p)
			}
			r.loop.Soon(done)
		})
	}()
}

// setClocks makes clocks wrong before any client begins, and reports whether the run can go on.
func (r *rig) setClocks() bool {
	var set bool
	r.loop.Do(func() { set = r.injector.SetClocks() })
	return !set || r.loop.Until(r.ctx, func() bool { return !r.injector.Busy() })
}
