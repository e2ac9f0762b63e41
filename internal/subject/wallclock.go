package subject

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A wallClock is the [lock.Env.Now] of a Go lock.
type wallClock struct {
	ttl     time.Duration
	wasRead atomic.Bool

	mu     sync.Mutex
	offset time.Duration
	// earlier has the offsets that it had before, oldest first.
	earlier []pastOffset
}

type pastOffset struct {
	offset time.Duration
	until  time.Time
}

// now has no monotonic reading, which would hide a step.
func (k *wallClock) now() time.Time {
	k.wasRead.Store(true)
	k.mu.Lock()
	defer k.mu.Unlock()
	return time.Now().Round(0).Add(k.offset)
}

func (k *wallClock) SetClock(_ context.Context, offset time.Duration) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.offset, k.earlier = offset, append(k.earlier, pastOffset{k.offset, time.Now()})
	return nil
}

// TrueTime takes the earliest reading if the clock moved during the call, which favours the lock.
func (k *wallClock) TrueTime(stated, began time.Time) time.Time {
	k.mu.Lock()
	defer k.mu.Unlock()
	highest := k.offset
	for _, past := range slices.Backward(k.earlier) {
		if !past.until.Before(began) {
			highest = max(highest, past.offset)
		}
	}
	// A lock may read this clock for one thing and state its deadlines on time.Now.
	shifted, latest := stated.Add(-highest), time.Now().Add(k.ttl)
	if !k.wasRead.Load() || stated.After(began) && !stated.After(latest) && (shifted.After(latest) || shifted.Before(began.Add(-k.ttl))) {
		return stated
	}
	return time.Now().Add(time.Until(shifted))
}
