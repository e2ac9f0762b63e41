package flawed

import (
	"context"

	"github.com/lockrig/lockrig/internal/catalog/kinds"
	"github.com/lockrig/lockrig/lock"
)

// CallerClock is a semaphore whose clients send the time with each request.
//
// Pitfall: a client whose clock is ahead drops holders whose leases still run,
// and one whose clock is behind is dropped at once. Read TIME in the script.
func CallerClock(env lock.Env) (lock.Locker, error) {
	byCaller := func(source string) kinds.Step {
		run := kinds.Lua(`
local now = tonumber(ARGV[4]) -- by whose clock?
redis.call('ZREMRANGEBYSCORE', key, '-inf', now - 1)` + source)
		return func(ctx context.Context, a kinds.Attempt) (bool, error) { return run(ctx, a, env.Now().UnixMilli()) }
	}
	return kinds.Design{
		Acquire: byCaller(kinds.RefuseIfFull + kinds.Join),
		Extend:  byCaller(kinds.RefuseIfGone + kinds.Join),
		Release: byCaller("\nreturn redis.call('ZREM', key, token)"),
	}.AsSemaphore(env)
}
