package flawed

import (
	"github.com/lockrig/lockrig/internal/catalog/kinds"
	"github.com/lockrig/lockrig/lock"
)

// FirstReaderTTL is a read-write lock whose key gets its TTL when it is made.
//
// Pitfall: a reader that joins later outlives the key, and a writer comes in
// beside it. Make the key last as long as the newest lease.
func FirstReaderTTL(env lock.Env) (lock.Locker, error) {
	d := kinds.ReadWrite
	d.Acquire = joinWithoutTTL
	return d.AsReadWrite(env)
}

var joinWithoutTTL = kinds.Script(kinds.DropExpired + kinds.RefuseIfExcluded + `
redis.call('ZADD', key, now + ttl, token)
if not first then redis.call('PEXPIRE', key, ttl) end -- and never again
return 1`)
