package kinds

import "github.com/lockrig/lockrig/lock"

// Reentrant is a hash with its owner and a field for each hold. A request that
// is sent again sets or removes the same field, where a counter would count twice.
var Reentrant = Design{
	Acquire: Script(`
if (redis.call('HGET', key, 'owner') or owner) ~= owner then return 0 end
redis.call('HSET', key, 'owner', owner, token, 1)
return redis.call('PEXPIRE', key, ttl)`),
	Extend: Script(`
if redis.call('HEXISTS', key, token) == 0 then return 0 end
return redis.call('PEXPIRE', key, ttl)`),
	Release: Script(`
if redis.call('HEXISTS', key, token) == 0 then return 0 end
if redis.call('HLEN', key) == 2 then return redis.call('DEL', key) end
return redis.call('HDEL', key, token)`),
}

// AsReentrant is a [lock.Factory] of a re-entrant lock.
func (d Design) AsReentrant(env lock.Env) (lock.Locker, error) { return reentrant{d.locker(env)}, nil }

type reentrant struct{ locker }

func (reentrant) Reentrant() bool { return true }

func (r reentrant) Thread(name string) lock.Locker {
	r.owner += ":" + name
	return r
}
