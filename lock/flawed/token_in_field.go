package flawed

import (
	"context"
	"sync/atomic"

	"github.com/lockrig/lockrig/lock"
)

// TokenInField draws a new token for each grant, and keeps it in a field of the lock.
//
// Pitfall: threads share the field. One whose lease ran out releases with the
// token of the thread that came after it. Keep the token in the lease.
func TokenInField(env lock.Env) (lock.Locker, error) {
	latest := new(atomic.Pointer[key])
	return newLocker(env, func(ctx context.Context, k key) (lock.Lease, error) {
		if err := k.acquire(ctx); err != nil {
			return nil, err
		}
		latest.Store(&k) // one for all threads
		return tokenInField{latest}, nil
	}), nil
}

type tokenInField struct{ latest *atomic.Pointer[key] }

func (l tokenInField) Extend(ctx context.Context) error  { return l.latest.Load().Extend(ctx) }
func (l tokenInField) Release(ctx context.Context) error { return l.latest.Load().Release(ctx) }
