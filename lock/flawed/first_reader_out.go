package flawed

import (
	"github.com/lockrig/lockrig/internal/catalog/kinds"
	"github.com/lockrig/lockrig/lock"
)

// FirstReaderOut is a read-write lock whose release deletes the key.
//
// Pitfall: the first reader to leave lets a writer in beside the others.
// Remove only the lease's own token.
func FirstReaderOut(env lock.Env) (lock.Locker, error) {
	d := kinds.ReadWrite
	d.Release = deleteForAll
	return d.AsReadWrite(env)
}

var deleteForAll = kinds.Script(kinds.DropExpired + kinds.RefuseIfGone + `
return redis.call('DEL', key) -- and the other readers with it`)
