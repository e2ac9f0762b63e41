package flawed

import (
	"context"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/lockrig/lockrig/lock"
)

// IgnoresWait sends WAIT after its SET, so that a failover should keep the key.
//
// Pitfall: WAIT does not fail when its time is up. It answers with the number of
// replicas that have the write, and 0 is no error. Check the count.
func IgnoresWait(env lock.Env) (lock.Locker, error) {
	return newLocker(env, func(ctx context.Context, k key) (lock.Lease, error) {
		if err := k.attempt(ctx, k.setAndWait); err != nil {
			return nil, err
		}
		return k, nil
	}), nil
}

func (k key) setAndWait(ctx context.Context) error {
	pipe := k.client.Pipeline()
	set := pipe.Do(ctx, "SET", k.name, k.token, "NX", "GET", "PX", k.ttl.Milliseconds())
	wait := pipe.Do(ctx, "WAIT", 1, min(k.ttl/4, time.Second).Milliseconds())
	_, _ = pipe.Exec(ctx)
	holder, err := set.Text()
	if errors.Is(err, redis.Nil) || holder == k.token {
		return wait.Err() // nil, even if no replica answered
	}
	return answer(false, err, lock.ErrBusy)
}
