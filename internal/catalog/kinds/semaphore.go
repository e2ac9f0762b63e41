package kinds

import (
	"strconv"

	"github.com/lockrig/lockrig/lock"
)

// Permits is how many each built-in semaphore has.
const Permits = 2

// Pieces of the scripts of a sorted set that scores each holder's token by its deadline.
var (
	// DropExpired gives back the places of those that crashed or overran, by the server's clock.
	DropExpired = `
local now = serverTime()
redis.call('ZREMRANGEBYSCORE', key, '-inf', now - 1)`
	// RefuseIfFull lets a request that is sent again find its own token.
	RefuseIfFull = `
if not redis.call('ZSCORE', key, token) and redis.call('ZCARD', key) >= ` + strconv.Itoa(Permits) + ` then return 0 end`
	RefuseIfGone = `
if not redis.call('ZSCORE', key, token) then return 0 end`
	// Join makes the key last as long as the newest lease.
	Join = `
redis.call('ZADD', key, now + ttl, token)
return redis.call('PEXPIRE', key, ttl)`
)

// Semaphore counts the holders and adds one in a single script.
var Semaphore = Design{
	Acquire: Script(DropExpired + RefuseIfFull + Join),
	Extend:  Script(DropExpired + RefuseIfGone + Join),
	Release: Script(DropExpired + `
return redis.call('ZREM', key, token)`),
}

// AsSemaphore is a [lock.Factory] of a semaphore.
func (d Design) AsSemaphore(env lock.Env) (lock.Locker, error) { return semaphore{d.locker(env)}, nil }

type semaphore struct{ locker }

func (semaphore) Permits() int { return Permits }
