package flawed

import (
	"context"

	"github.com/google/uuid"

	"github.com/lockrig/lockrig/lock"
)

// ProcessToken draws one random token when it starts, and uses it for every grant.
//
// Pitfall: the token tells processes apart, and not their threads. One whose
// lease ran out releases the next thread's key. Draw a token for each attempt.
func ProcessToken(env lock.Env) (lock.Locker, error) {
	token := uuid.NewString()
	return newLocker(env, func(ctx context.Context, k key) (lock.Lease, error) {
		k.token = token // the same for all threads
		err := k.inTime(ctx, func(ctx context.Context) error {
			set, err := k.client.SetNX(ctx, k.name, k.token, k.ttl).Result()
			return answer(set, err, lock.ErrBusy)
		})
		if err != nil {
			return nil, err
		}
		return k, nil
	}), nil
}
