package flawed

import (
	"github.com/lockrig/lockrig/internal/catalog/kinds"
	"github.com/lockrig/lockrig/lock"
)

// ReentryCounter counts its owner's holds with HINCRBY.
//
// Pitfall: a client sends a command again when its reply is lost. The count then
// rises twice and the lock outlives its last release, or falls twice and an inner
// release frees it. Give each hold a token, and add or remove that.
func ReentryCounter(env lock.Env) (lock.Locker, error) { return reentryCounter.AsReentrant(env) }

var reentryCounter = kinds.Design{
	Acquire: kinds.Script(`
if redis.call('EXISTS', key) == 1 and redis.call('HEXISTS', key, owner) == 0 then return 0 end
redis.call('HINCRBY', key, owner, 1) -- however often it is sent
return redis.call('PEXPIRE', key, ttl)`),
	Extend: kinds.Script(`
if redis.call('HEXISTS', key, owner) == 0 then return 0 end
return redis.call('PEXPIRE', key, ttl)`),
	Release: kinds.Script(`
if redis.call('HEXISTS', key, owner) == 0 then return 0 end
if redis.call('HINCRBY', key, owner, -1) == 0 then redis.call('DEL', key) end
return 1`),
	NoCleanUp: true,
}
