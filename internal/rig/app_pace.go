package rig

import (
	"slices"
	"time"

	"github.com/lockrig/lockrig/nemesis"
)

// An application does not say that it is waiting, so the rig goes by its traffic, on the real clock.

const (
	// pace is how often the rig looks.
	pace = 4 * time.Millisecond
	// quietAfter is the silence after which the copies count as having nothing more to send.
	quietAfter = 12 * time.Millisecond
	// lingerQuiet is the silence after an answer by which a request counts as over.
	lingerQuiet = 3 * time.Millisecond
	// longestWait is how many times the patience a rival gets, however busy it seems.
	longestWait = 30
	// A buyer counts as waiting after this many times the patience: when the lock has
	// refused it, when a server has not answered it, and when there is no sign of why.
	refusedWait, unansweredWait, silentWait = 1, 3, 8
)

func (r *appRun) isQuiet() bool { return time.Since(r.lastTraffic) > quietAfter }

// supervise ends the faults that wait for rivals, and skips the time in which nothing can happen.
func (r *appRun) supervise() {
	if !r.buying {
		return
	}
	again := func() { r.loop.AfterReal(pace, r.supervise) }
	for _, b := range r.buyers {
		if r.injector.Holds(b.name) {
			b.moved, r.lastWork = time.Now(), time.Now()
		}
	}
	r.injector.EndOnRivals(func(rival string, end nemesis.End) bool { return r.buyer(rival).hasReached(end) })
	all := func(is func(*buyer) bool) bool {
		return !slices.ContainsFunc(r.buyers, func(b *buyer) bool { return !b.finished && !is(b) })
	}
	awaits := func(b *buyer) bool { return b.awaited != nil && !b.awaited() }
	sleeps := slices.ContainsFunc(r.buyers, func(b *buyer) bool { return b.sleeping })
	idle := time.Since(r.lastWork)
	switch {
	case r.injector.Busy() || r.RealUntil > r.loop.Now() && r.Faulted(false):
	case all(awaits) && time.Since(r.lastTraffic) > r.app.patience && !r.Faulted(false):
		r.noFaultComing = true
	case all(awaits) && idle > silentWait*r.app.patience && slices.ContainsFunc(r.buyers, awaits):
		r.doubt("the script cannot end: every buyer that is left waits for another")
	case r.SkipAhead && sleeps && r.isQuiet() && r.loop.UntilNext() > shortestSkip &&
		all(func(b *buyer) bool { return b.sleeping || awaits(b) || r.injector.Holds(b.name) }):
		r.skip(r.loop.UntilNext(), again)
		return
	case !sleeps && r.isBlockedByOrphan(idle):
		r.lastWork = time.Now()
		r.skip(r.Scenario.TTL, again)
		return
	}
	again()
}

// isBlockedByOrphan reports whether a fault seems to have left a key that nobody works under.
func (r *appRun) isBlockedByOrphan(idle time.Duration) bool {
	return idle > unansweredWait*r.app.patience && len(r.app.keys) > 0 && len(r.Scenario.Plan()) > 0 && r.injector.Fired() && !r.injector.InForce() && r.HasKeys("") &&
		!slices.ContainsFunc(r.buyers, func(b *buyer) bool { return b.isBuying() && (b.open > 0 || b.granted && !b.asked) })
}

// hasReached reports whether a rival has got as far as the end of a fault asks.
func (b *buyer) hasReached(end nemesis.End) bool {
	waited := time.Since(b.moved) / b.run.app.patience
	switch {
	case !b.isBuying():
		return b.finished && time.Since(b.moved) > quietAfter || b.awaited != nil && !b.awaited()
	case end == nemesis.RivalsWait && time.Since(b.began) > longestWait*b.run.app.patience:
		return true
	case b.asked && end == nemesis.RivalsAnswered:
		return false
	case b.asked && !b.granted:
		return waited >= refusedWait
	case b.open > 0:
		return waited >= unansweredWait
	}
	return waited >= silentWait
}
