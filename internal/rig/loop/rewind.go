package loop

import "time"

// Rewind sets the clock back to zero and drops every timer, so that the loop can serve another run.
func (l *Loop) Rewind() {
	for len(l.timers) > 0 {
		l.timers[0].Stop()
	}
	l.skipped.Store(-int64(time.Since(l.start)))
	l.lastSoon = 0
}
