package flawed

import (
	"context"
	"errors"
	"fmt"
	"math/rand"
	"time"

	"github.com/google/uuid"
	"github.com/redis/go-redis/v9"

	"github.com/lockrig/lockrig/lock"
)

// A key is one attempt at one name on one server. Its methods are all correct.
type key struct {
	client      redis.UniversalClient
	name, token string
	ttl         time.Duration
}

// A locker makes a Locker and a Waiter of a function that tries once.
type locker struct {
	client redis.UniversalClient
	ttl    time.Duration
	try    func(context.Context, key) (lock.Lease, error)
}

func newLocker(env lock.Env, try func(context.Context, key) (lock.Lease, error)) locker {
	return locker{client: env.Client(), ttl: env.TTL, try: try}
}

func (l locker) newKey(name string) key {
	return key{client: l.client, name: name, token: uuid.NewString(), ttl: l.ttl}
}

func (l locker) TryAcquire(ctx context.Context, name string) (lock.Lease, error) {
	return l.try(ctx, l.newKey(name))
}

func (l locker) Acquire(ctx context.Context, name string) (lock.Lease, error) {
	return whileBusy(ctx, l.ttl, func() (lock.Lease, error) { return l.TryAcquire(ctx, name) })
}

func (l locker) Close() error { return l.client.Close() }

// whileBusy repeats try, with jittered pauses, for as long as it is refused.
func whileBusy(ctx context.Context, ttl time.Duration, try func() (lock.Lease, error)) (lock.Lease, error) {
	pause := min(ttl/20, 250*time.Millisecond)
	for {
		lease, err := try()
		if !errors.Is(err, lock.ErrBusy) {
			return lease, err
		}
		if cause := sleep(ctx, pause+time.Duration(rand.Int63n(int64(pause)+1))); cause != nil {
			return nil, fmt.Errorf("%w: %w", err, cause)
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err()
}

// validity is the TTL less a margin for clock drift.
func (k key) validity() time.Duration { return k.ttl - k.ttl/100 - time.Millisecond }

// acquire is the correct way to take the key.
func (k key) acquire(ctx context.Context) error { return k.attempt(ctx, k.setIfFree) }

// attempt gives take less than a TTL, and cleans up if the outcome is unknown.
func (k key) attempt(ctx context.Context, take func(context.Context) error) error {
	err := k.inTime(ctx, take)
	if err != nil && !errors.Is(err, lock.ErrBusy) {
		k.cleanUp(ctx)
	}
	return err
}

// inTime does not pass on a yes that took a whole lease to arrive.
func (k key) inTime(ctx context.Context, request func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, k.validity())
	defer cancel()
	if err := request(ctx); err != nil {
		return err
	}
	return ctx.Err()
}

// setIfFree is SET NX PX.
func (k key) setIfFree(ctx context.Context) error { return k.setNX(ctx, "PX", k.ttl.Milliseconds()) }

// setNX accepts our own token, which is what go-redis's retry finds after a lost reply.
func (k key) setNX(ctx context.Context, options ...any) error {
	holder, err := k.client.Do(ctx, append([]any{"SET", k.name, k.token, "NX", "GET"}, options...)...).Text()
	if errors.Is(err, redis.Nil) {
		return nil
	}
	return answer(holder == k.token, err, lock.ErrBusy)
}

var (
	deleteIfOwner = redis.NewScript(`return redis.call('GET', KEYS[1]) == ARGV[1] and redis.call('DEL', KEYS[1]) or 0`)
	expireIfOwner = redis.NewScript(`return redis.call('GET', KEYS[1]) == ARGV[1] and redis.call('PEXPIRE', KEYS[1], ARGV[2]) or 0`)
)

// Release compares and deletes in one step.
func (k key) Release(ctx context.Context) error {
	deleted, err := deleteIfOwner.Run(ctx, k.client, []string{k.name}, k.token).Bool()
	return answer(deleted, err, lock.ErrNotHeld)
}

// Extend compares and sets the TTL in one step.
func (k key) Extend(ctx context.Context) error { return k.inTime(ctx, k.expire) }

func (k key) expire(ctx context.Context) error {
	extended, err := expireIfOwner.Run(ctx, k.client, []string{k.name}, k.token, k.ttl.Milliseconds()).Bool()
	return answer(extended, err, lock.ErrNotHeld)
}

// cleanUp releases a key that may or may not have been set, even if ctx has ended.
func (k key) cleanUp(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), k.ttl/2)
	defer cancel()
	_ = k.Release(ctx)
}

var errUnreachable = errors.New("no renewal was answered before the lease ran out")

// keepAlive renews a key that was asked for at start. It returns nil when ctx
// ends, lock.ErrNotHeld when Redis refuses, or else errUnreachable.
func (k key) keepAlive(ctx context.Context, start time.Time) error {
	for until := start.Add(k.validity()); ; {
		if sleep(ctx, min(k.ttl/4, time.Until(until)/2)) != nil {
			return nil
		}
		start = time.Now()
		attempt, cancel := context.WithDeadline(ctx, until)
		err := k.expire(attempt)
		cancel()
		switch {
		case ctx.Err() != nil:
			return nil
		case err == nil:
			until = start.Add(k.validity())
		case errors.Is(err, lock.ErrNotHeld):
			return err
		case time.Until(until) < k.ttl/10:
			return errUnreachable
		}
	}
}

// answer turns Redis's yes or no into nil or the refusal.
func answer(yes bool, err, refusal error) error {
	if err == nil && !yes {
		return refusal
	}
	return err
}
