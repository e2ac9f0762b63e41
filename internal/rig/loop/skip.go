package loop

import (
	"container/heap"
	"time"
)

// AfterReal is After for a timer that watches the machine or the lock, and that no skip brings closer.
func (l *Loop) AfterReal(d time.Duration, fn func()) *Timer {
	t := l.After(d, fn)
	t.real = true
	return t
}

// UntilNext is the time until the first timer that a skip would bring closer, or zero if there is none.
func (l *Loop) UntilNext() (next time.Duration) {
	now := l.Now()
	for _, t := range l.timers {
		if left := max(t.when-now, 1); !t.real && (next == 0 || left < next) {
			next = left
		}
	}
	return next
}

// Skip moves the clock on.
func (l *Loop) Skip(d time.Duration) {
	l.skipped.Add(int64(d))
	for _, t := range l.timers {
		if t.real {
			t.when += d
		}
	}
	heap.Init(&l.timers)
	l.nudge()
}

// Skipped is the sum of all skips so far. It needs no lock.
func (l *Loop) Skipped() time.Duration { return time.Duration(l.skipped.Load()) }
