package ownlock

import (
	"context"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/lockrig/lockrig/lock"
	"github.com/lockrig/lockrig/locktest"
	"github.com/lockrig/lockrig/nemesis"
	"github.com/lockrig/lockrig/workload"
)

func TestMutex(t *testing.T) { locktest.Verify(t, newLocker) }

// A scenario of your own: A's release is held up until its lease has run out and B has the lock.
func TestALateReleaseLeavesTheNextHolderAlone(t *testing.T) {
	findings := locktest.Run(t, newLocker, locktest.Scenario{
		Workload: workload.Spec{Script: workload.Script{
			{Client: "A", Steps: workload.Steps("acquire, release")},
			{Client: "B", Steps: workload.Steps("after A acquires, poll, after A releases, release")},
		}},
		Faults: []nemesis.Fault{{
			Do: nemesis.HoldRequest, Client: "A", Call: nemesis.Release, Command: nemesis.Last, Until: nemesis.RivalGranted,
		}},
	}, locktest.TTL(30*time.Second))
	if len(findings) > 0 {
		t.Errorf("not even a warning is expected, but: %s", findings[0].Summary)
	}
}

func newLocker(env lock.Env) (lock.Locker, error) {
	node := env.Nodes[0]
	pool := &redis.Pool{MaxIdle: 1, Dial: func() (redis.Conn, error) {
		return redis.Dial("tcp", node.Addr, redis.DialContextFunc(node.Dial))
	}}
	return locker{Mutex{pool, env.TTL}}, nil
}

// locker and lease put Mutex in lockrig's terms.
type locker struct{ Mutex }

func (l locker) TryAcquire(ctx context.Context, name string) (lock.Lease, error) {
	token, err := l.TryLock(ctx, name)
	if err == nil && token == "" {
		err = lock.ErrBusy
	}
	return lease{l.Mutex, name, token}, err
}

type lease struct {
	Mutex
	name, token string
}

func (l lease) Release(ctx context.Context) error {
	held, err := l.Unlock(ctx, l.name, l.token)
	if err == nil && !held {
		err = lock.ErrNotHeld
	}
	return err
}
