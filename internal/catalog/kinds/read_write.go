package kinds

import "github.com/lockrig/lockrig/lock"

// RefuseIfExcluded looks at one holder only, since a writer is always alone.
const RefuseIfExcluded = `
local first = redis.call('ZRANGE', key, 0, 0)[1]
if first and first ~= token and (first:sub(1, 1) == 'w' or token:sub(1, 1) == 'w') then return 0 end`

// ReadWrite is the semaphore's sorted set, with another rule of who may join.
// Readers that keep coming can keep a writer out.
var ReadWrite = Design{
	Acquire: Script(DropExpired + RefuseIfExcluded + Join),
	Extend:  Semaphore.Extend,
	Release: Semaphore.Release,
}

// AsReadWrite is a [lock.Factory] of a read-write lock.
func (d Design) AsReadWrite(env lock.Env) (lock.Locker, error) { return readWrite{d.locker(env)}, nil }

type readWrite struct{ locker }

func (l readWrite) Shared() lock.Locker {
	l.mode = "r"
	return l.locker
}
