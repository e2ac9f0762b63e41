package flawed

import (
	"github.com/lockrig/lockrig/internal/catalog/kinds"
	"github.com/lockrig/lockrig/lock"
)

// DoubleRelease is a semaphore whose release gives back a permit, whether or not it still has one.
//
// Pitfall: a release that is sent again, or that comes after its lease ran out,
// gives back somebody else's. Remove the lease's own token, and nothing else.
func DoubleRelease(env lock.Env) (lock.Locker, error) {
	d := kinds.Semaphore
	d.Release, d.NoCleanUp = giveOneBack, true
	return d.AsSemaphore(env)
}

var giveOneBack = kinds.Script(kinds.DropExpired + `
if redis.call('ZREM', key, token) == 0 then redis.call('ZPOPMIN', key) end -- permits are all alike
return 1`)
