package flawed

import (
	"strconv"

	"github.com/lockrig/lockrig/internal/catalog/kinds"
	"github.com/lockrig/lockrig/lock"
)

// LeakyPermits is a semaphore that keeps its holders in a set with one TTL.
//
// Pitfall: every grant puts that TTL back, so a crashed holder's permit never
// returns while others keep coming. Give each holder a deadline of its own.
func LeakyPermits(env lock.Env) (lock.Locker, error) { return leakyPermits.AsSemaphore(env) }

var leakyPermits = kinds.Design{
	Acquire: kinds.Script(`
if redis.call('SISMEMBER', key, token) == 0 and redis.call('SCARD', key) >= ` + strconv.Itoa(kinds.Permits) + ` then return 0 end
redis.call('SADD', key, token)
return redis.call('PEXPIRE', key, ttl) -- for the dead as well`),
	Extend: kinds.Script(`
if redis.call('SISMEMBER', key, token) == 0 then return 0 end
return redis.call('PEXPIRE', key, ttl)`),
	Release: kinds.Script(`
return redis.call('SREM', key, token)`),
}
