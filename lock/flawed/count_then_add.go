package flawed

import (
	"context"

	"github.com/lockrig/lockrig/internal/catalog/kinds"
	"github.com/lockrig/lockrig/lock"
)

// CountThenAdd is a semaphore that counts its holders, and then adds itself.
//
// Pitfall: two clients can both see the last permit free. Count and add in one script.
func CountThenAdd(env lock.Env) (lock.Locker, error) {
	d := kinds.Semaphore
	d.Acquire = func(ctx context.Context, a kinds.Attempt) (bool, error) {
		if _, err := dropExpired(ctx, a); err != nil {
			return false, err
		}
		if holders, err := a.Client.ZCard(ctx, a.Name).Result(); err != nil || holders >= kinds.Permits {
			return false, err
		}
		return join(ctx, a) // whoever has come since
	}
	return d.AsSemaphore(env)
}

var (
	dropExpired = kinds.Script(kinds.DropExpired + "\nreturn 1")
	join        = kinds.Script(kinds.DropExpired + kinds.Join)
)
