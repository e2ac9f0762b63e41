package flawed

import (
	"context"
	"errors"
	"time"

	"github.com/lockrig/lockrig/lock"
)

// CreepingWatchdog renews in the background, and signals a loss at its own deadline.
//
// Pitfall: each renewal adds a TTL to the last deadline, while Redis counts from
// the renewal. The longer the hold, the later a holder that is cut off is told.
// Count the deadline from before each request.
func CreepingWatchdog(env lock.Env) (lock.Locker, error) {
	return newLocker(env, func(ctx context.Context, k key) (lock.Lease, error) {
		until := time.Now().Add(k.validity())
		if err := k.acquire(ctx); err != nil {
			return nil, err
		}
		watchdog, stop := context.WithCancel(context.Background())
		l := creepingWatchdog{k, stop, make(chan struct{})}
		go l.renew(watchdog, until)
		return l, nil
	}), nil
}

type creepingWatchdog struct {
	key
	stop context.CancelFunc
	lost chan struct{}
}

func (l creepingWatchdog) renew(ctx context.Context, until time.Time) {
	for sleep(ctx, l.ttl/4) == nil {
		attempt, cancel := context.WithTimeout(ctx, l.ttl/4)
		err := l.expire(attempt)
		cancel()
		if err == nil {
			until = until.Add(l.validity()) // Redis has a TTL from now, not from then
		} else if ctx.Err() == nil && (errors.Is(err, lock.ErrNotHeld) || time.Now().After(until)) {
			close(l.lost)
			return
		}
	}
}

func (l creepingWatchdog) Lost() <-chan struct{} { return l.lost }

func (l creepingWatchdog) Release(ctx context.Context) error {
	l.stop()
	return l.key.Release(ctx)
}
