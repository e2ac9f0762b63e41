package flawed

import (
	"github.com/lockrig/lockrig/internal/catalog/kinds"
	"github.com/lockrig/lockrig/lock"
)

// InnerRelease lets its owner in again, and deletes the key at any release.
//
// Pitfall: the inner release frees the lock while the outer hold is still at
// work. Delete the key only when its last hold is released.
func InnerRelease(env lock.Env) (lock.Locker, error) {
	d := kinds.Reentrant
	d.Release, d.NoCleanUp = deleteAtAnyDepth, true
	return d.AsReentrant(env)
}

var deleteAtAnyDepth = kinds.Script(`
if redis.call('HEXISTS', key, token) == 0 then return 0 end
return redis.call('DEL', key) -- and the outer holds with it`)
