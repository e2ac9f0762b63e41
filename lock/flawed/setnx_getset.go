package flawed

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/lockrig/lockrig/lock"
)

// SetNXGetSet stores the lease's deadline as the key's value, and takes over
// with GETSET once that has passed. It dates from before SET had NX and PX.
//
// Pitfall: one client's clock writes the deadline and another's reads it, so a
// client whose clock is ahead takes a lock that is still held. Let Redis expire the key.
func SetNXGetSet(env lock.Env) (lock.Locker, error) {
	return newLocker(env, func(ctx context.Context, k key) (lock.Lease, error) {
		now := env.Now()
		k.token = strconv.FormatInt(now.Add(k.ttl).UnixMicro(), 10)
		if err := k.inTime(ctx, func(ctx context.Context) error { return takeOver(ctx, k, now) }); err != nil {
			return nil, err
		}
		return setNXGetSet{k, now.Add(k.validity())}, nil
	}), nil
}

func takeOver(ctx context.Context, k key, now time.Time) error {
	if set, err := k.client.SetNX(ctx, k.name, k.token, 0).Result(); set || err != nil {
		return err
	}
	deadline, err := k.client.Get(ctx, k.name).Int64()
	if errors.Is(err, redis.Nil) || err == nil && deadline >= now.UnixMicro() { // by whose clock?
		return lock.ErrBusy
	}
	if err != nil {
		return err
	}
	replaced, err := k.client.GetSet(ctx, k.name, k.token).Int64()
	if errors.Is(err, redis.Nil) {
		return nil
	}
	return answer(replaced == deadline, err, lock.ErrBusy)
}

type setNXGetSet struct {
	own   key
	until time.Time
}

func (l setNXGetSet) Until() time.Time                  { return l.until }
func (l setNXGetSet) Release(ctx context.Context) error { return l.own.Release(ctx) }
