// Package loop is the one clock and the one mutex of a run. The tap, the
// nemesis and the workload keep all their state under it, so the same code
// runs on real sockets and, one event at a time, in the simulator.
package loop

import (
	"container/heap"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A Loop runs timers in order. Its methods need the lock unless they say otherwise.
type Loop struct {
	mu       sync.Mutex
	start    time.Time
	timers   timerHeap
	serial   uint64
	waiters  []*waiter
	wake     chan struct{}
	settle   func()
	stopped  bool
	lastSoon time.Duration
	skipped  atomic.Int64
	// lastJob is the last blocking job, which the next one waits for.
	lastJob chan struct{}
}

type waiter struct {
	ready func() bool
	done  chan struct{}
}

// Start runs a loop until Stop. The simulator passes settle, which returns when
// every other goroutine is blocked; the live engine passes nil.
func Start(settle func()) *Loop {
	l := &Loop{start: time.Now(), wake: make(chan struct{}, 1), settle: settle}
	go l.dispatch()
	return l
}

// Now is the time since Start, with what was skipped. It needs no lock.
func (l *Loop) Now() time.Duration { return time.Since(l.start) + l.Skipped() }

// Offset puts t on the clock of Now. It needs no lock.
func (l *Loop) Offset(t time.Time) time.Duration { return t.Sub(l.start) + l.Skipped() }

// Lock takes the lock.
func (l *Loop) Lock() { l.mu.Lock() }

// Unlock gives it back, and wakes those whose condition has come true.
func (l *Loop) Unlock() {
	l.waiters = slices.DeleteFunc(l.waiters, func(w *waiter) bool {
		if !w.ready() {
			return false
		}
		l.Soon(func() { close(w.done) })
		return true
	})
	l.mu.Unlock()
}

// Do takes the lock around fn.
func (l *Loop) Do(fn func()) {
	l.Lock()
	defer l.Unlock()
	fn()
}

// After calls fn, with the lock held, once d has passed.
func (l *Loop) After(d time.Duration, fn func()) *Timer { return l.At(l.Now()+d, 0, fn) }

// Soon is After with almost no delay, at an instant of its own. Clients that it
// wakes never set timers that tie, which would fire in random order.
func (l *Loop) Soon(fn func()) {
	l.lastSoon = max(l.lastSoon, l.Now()) + 101*time.Nanosecond
	l.At(l.lastSoon, 0, fn)
}

// At is After for a point in time. Timers due together fire by rank, and then
// in the order that they were set.
func (l *Loop) At(when time.Duration, rank uint64, fn func()) *Timer {
	l.serial++
	t := &Timer{loop: l, when: when, rank: rank, serial: l.serial, fn: fn}
	heap.Push(&l.timers, t)
	if t.index == 0 {
		l.nudge()
	}
	return t
}

// Queue runs work, which may block, after all earlier jobs, and then calls
// then with the lock held. In the simulator nothing blocks, and work too runs
// with the lock held.
func (l *Loop) Queue(work func() error, then func(error)) {
	if l.settle != nil {
		l.After(0, func() { then(work()) })
		return
	}
	previous, finished := l.lastJob, make(chan struct{})
	l.lastJob = finished
	go func() {
		defer close(finished)
		if previous != nil {
			<-previous
		}
		err := work()
		l.Do(func() { then(err) })
	}()
}

// Await runs a job and waits for it. The caller must not hold the lock.
func (l *Loop) Await(work func() error) error {
	result := make(chan error, 1)
	l.Do(func() { l.Queue(work, func(err error) { result <- err }) })
	return <-result
}

// Until blocks until ready, which is called with the lock held, is true, and
// reports false if ctx ended first. The caller must not hold the lock.
func (l *Loop) Until(ctx context.Context, ready func() bool) bool {
	w := &waiter{ready: func() bool { return ctx.Err() != nil || ready() }, done: make(chan struct{})}
	l.Do(func() { l.waiters = append(l.waiters, w) })
	select {
	case <-w.done:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// Sleep is Until for a span of time.
func (l *Loop) Sleep(ctx context.Context, d time.Duration) bool {
	done := make(chan struct{})
	l.Do(func() { l.After(d, func() { close(done) }) })
	select {
	case <-done:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// Stop ends the loop. Timers that are not yet due never fire. It takes the lock itself.
func (l *Loop) Stop() {
	l.Do(func() {
		l.stopped = true
		l.nudge()
	})
}

func (l *Loop) nudge() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

func (l *Loop) dispatch() {
	alarm := time.NewTimer(time.Hour)
	defer alarm.Stop()
	for {
		if l.settle != nil {
			l.settle()
		}
		wait, stopped := l.step()
		switch {
		case stopped:
			return
		case wait < 0:
			<-l.wake
		case wait > 0:
			alarm.Reset(wait)
			select {
			case <-alarm.C:
			case <-l.wake:
			}
		}
	}
}

// step fires the first timer if it is due. Otherwise it says how long that
// will take, which is below zero if there is none.
func (l *Loop) step() (wait time.Duration, stopped bool) {
	l.Lock()
	defer l.Unlock()
	select {
	case <-l.wake:
	default:
	}
	if l.stopped || len(l.timers) == 0 {
		return -1, l.stopped
	}
	if wait := l.timers[0].when - l.Now(); wait > 0 {
		return wait, false
	}
	heap.Pop(&l.timers).(*Timer).fn()
	return 0, false
}
