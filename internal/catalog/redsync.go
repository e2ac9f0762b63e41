package catalog

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-redsync/redsync/v4"
	redsyncredis "github.com/go-redsync/redsync/v4/redis"
	"github.com/go-redsync/redsync/v4/redis/goredis/v9"
	"github.com/redis/go-redis/v9"

	"github.com/lockrig/lockrig/lock"
)

const redsyncModule = "github.com/go-redsync/redsync/v4"

// redsyncLocker is redsync with its default options, but for the expiry.
type redsyncLocker struct {
	library *redsync.Redsync
	clients []redis.UniversalClient
	ttl     time.Duration
}

func newRedsync(env lock.Env) (lock.Locker, error) {
	l := redsyncLocker{clients: env.Clients(), ttl: env.TTL}
	var pools []redsyncredis.Pool
	for _, client := range l.clients {
		pools = append(pools, goredis.NewPool(client))
	}
	l.library = redsync.New(pools...)
	return l, nil
}

func (l redsyncLocker) TryAcquire(ctx context.Context, name string) (lock.Lease, error) {
	return l.acquire(ctx, name, (*redsync.Mutex).TryLockContext)
}

// Acquire gives up after redsync's 32 tries.
func (l redsyncLocker) Acquire(ctx context.Context, name string) (lock.Lease, error) {
	return l.acquire(ctx, name, (*redsync.Mutex).LockContext)
}

func (l redsyncLocker) acquire(ctx context.Context, name string, take func(*redsync.Mutex, context.Context) error) (lock.Lease, error) {
	mutex := l.library.NewMutex(name, redsync.WithExpiry(l.ttl))
	err := take(mutex, ctx)
	if err != nil {
		return nil, redsyncAnswer(false, err, lock.ErrBusy)
	}
	return redsyncLease{mutex}, nil
}

func (l redsyncLocker) Close() (err error) {
	for _, client := range l.clients {
		err = errors.Join(err, client.Close())
	}
	return err
}

type redsyncLease struct{ mutex *redsync.Mutex }

func (l redsyncLease) Until() time.Time { return l.mutex.Until() }

func (l redsyncLease) Extend(ctx context.Context) error {
	ok, err := l.mutex.ExtendContext(ctx)
	return redsyncAnswer(ok, err, lock.ErrNotHeld)
}

func (l redsyncLease) Release(ctx context.Context) error {
	ok, err := l.mutex.UnlockContext(ctx)
	return redsyncAnswer(ok, err, lock.ErrNotHeld)
}

// redsyncAnswer tells a refusal from a failure: redsync has five errors for
// the first, and wraps every one of the second in a RedisError.
func redsyncAnswer(ok bool, err, refusal error) error {
	if ok {
		return nil
	}
	if _, failed := errors.AsType[*redsync.RedisError](err); failed {
		return err
	}
	return fmt.Errorf("%w: %w", refusal, err)
}
