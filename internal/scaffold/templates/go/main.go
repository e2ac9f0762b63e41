// Put your own lock in the places marked CHANGE.
package main

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/lockrig/lockrig/internal/scaffold/templates/go/lockrig"

	"github.com/redis/go-redis/v9"
)

const ifOwner = `if redis.call("GET", KEYS[1]) ~= ARGV[1] then return 0 end return redis.call`

func main() {
	lockrig.Serve(lockrig.About{Name: "my-go-lock", Can: []string{"extend", "threads", "cancel", "clock"}, Poll: 10 * time.Millisecond}, open)
}

func open(run *lockrig.Run) (lock lockrig.Lock, err error) {
	addr, err := run.Addr() // CHANGE: connect. A silent retry would hide an unknown outcome.
	client := redis.NewClient(&redis.Options{Addr: addr, ReadTimeout: time.Second, MaxRetries: -1})
	now, valid := run.Clock(), run.TTL*99/100-2*time.Millisecond
	lock.Acquire = func(ctx context.Context, lease *lockrig.Lease) (bool, error) { // CHANGE: ask once.
		lease.Handle, lease.Until = rand.Text(), now().Add(valid) // only if your lock states a deadline
		began := time.Now()
		granted, err := client.SetNX(ctx, lease.Name, lease.Handle, run.TTL).Result()
		if err != nil || granted && time.Since(began) > valid { // the key may be there, and is of no use
			_, _ = lock.Release(context.WithoutCancel(ctx), lease)
			return false, err
		}
		return granted, nil
	}
	lock.Extend = func(ctx context.Context, lease *lockrig.Lease) (bool, error) { // CHANGE: go back to a full TTL.
		lease.Until = now().Add(valid)
		began := time.Now()
		extended, err := client.Eval(ctx, ifOwner+`("PEXPIRE", KEYS[1], ARGV[2])`, []string{lease.Name},
			lease.Handle, run.TTL.Milliseconds()).Bool()
		return extended && time.Since(began) <= valid, err
	}
	lock.Release = func(ctx context.Context, lease *lockrig.Lease) (bool, error) { // CHANGE: false if the lease had ended.
		return client.Eval(ctx, ifOwner+`("DEL", KEYS[1])`, []string{lease.Name}, lease.Handle).Bool()
	}
	lock.Close = client.Close // CHANGE: stop whatever renews or reconnects.
	return lock, err
}
