package catalog

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/bsm/redislock"
	"github.com/redis/go-redis/v9"

	"github.com/lockrig/lockrig/lock"
)

const redislockModule = "github.com/bsm/redislock"

// redislockLocker is bsm/redislock on the first node. The library states no deadline.
type redislockLocker struct {
	library *redislock.Client
	client  redis.UniversalClient
	ttl     time.Duration
}

func newRedislock(env lock.Env) (lock.Locker, error) {
	client := env.Client()
	return redislockLocker{library: redislock.New(client), client: client, ttl: env.TTL}, nil
}

func (l redislockLocker) TryAcquire(ctx context.Context, name string) (lock.Lease, error) {
	return l.obtain(ctx, name, nil)
}

// Acquire gives up after one TTL if ctx has no deadline, as the library does.
func (l redislockLocker) Acquire(ctx context.Context, name string) (lock.Lease, error) {
	retry := redislock.LinearBackoff(min(l.ttl/10, 100*time.Millisecond))
	return l.obtain(ctx, name, &redislock.Options{RetryStrategy: retry})
}

func (l redislockLocker) obtain(ctx context.Context, name string, options *redislock.Options) (lock.Lease, error) {
	held, err := l.library.Obtain(ctx, name, l.ttl, options)
	if err != nil {
		return nil, redislockAnswer(err, lock.ErrBusy)
	}
	return redislockLease{held, l.ttl}, nil
}

func (l redislockLocker) Close() error { return l.client.Close() }

type redislockLease struct {
	held *redislock.Lock
	ttl  time.Duration
}

func (l redislockLease) Extend(ctx context.Context) error {
	return redislockAnswer(l.held.Refresh(ctx, l.ttl, nil), lock.ErrNotHeld)
}

func (l redislockLease) Release(ctx context.Context) error {
	return redislockAnswer(l.held.Release(ctx), lock.ErrNotHeld)
}

func redislockAnswer(err, refusal error) error {
	if errors.Is(err, redislock.ErrNotObtained) || errors.Is(err, redislock.ErrLockNotHeld) {
		return fmt.Errorf("%w: %w", refusal, err)
	}
	return err
}
