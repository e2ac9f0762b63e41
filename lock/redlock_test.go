package lock_test

import (
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockrig/lockrig/lock"
	"github.com/lockrig/lockrig/lock/internal/bubble"
)

func TestRedlockRefusesOneServerTwice(t *testing.T) {
	at := func(addr string, db int) *redis.Client { return redis.NewClient(&redis.Options{Addr: addr, DB: db}) }
	watched := func(name string) *redis.Client {
		return redis.NewFailoverClient(&redis.FailoverOptions{MasterName: name, SentinelAddrs: []string{"127.0.0.1:1"}})
	}
	a, b, otherDB, x, y := at("127.0.0.1:1", 0), at("127.0.0.1:2", 0), at("127.0.0.1:1", 1), watched("x"), watched("y")
	for _, client := range []*redis.Client{a, b, otherDB, x, y} {
		t.Cleanup(func() { _ = client.Close() })
	}
	for _, clients := range [][]redis.UniversalClient{{a, b, a}, {a, b, otherDB}, {x, y, x}} {
		_, err := lock.NewRedlock(clients, ttl)
		require.ErrorContains(t, err, "clients 0 and 2 are of one server")
	}
	_, err := lock.NewRedlock([]redis.UniversalClient{a, b, x, y}, ttl)
	require.NoError(t, err)
}

func TestDeadMinorityCostsATenthOfTheTTL(t *testing.T) {
	bubble.Run(t, lock.Redlock, 5, func(t *testing.T, w *bubble.World) {
		a, b := w.Client(), w.Client()
		for _, link := range []*bubble.Link{a.Links[0], a.Links[1], b.Links[4]} {
			link.BlackHole()
		}
		start := time.Now()
		lease := a.Take("x")
		require.NoError(t, lease.Extend(t.Context()))
		assert.Equal(t, 2*ttl/10, time.Since(start))

		// Two yes, two no, and silence from the node that would decide.
		require.ErrorIs(t, b.Try("x"), lock.ErrBusy)
		assert.Equal(t, 4*ttl/10, time.Since(start))
		assert.Equal(t, 3, w.Keys("x"))

		require.NoError(t, lease.Release(t.Context()))
		assert.Zero(t, w.Keys("x"))
	})
}

func TestSlowMajorityIsWaitedFor(t *testing.T) {
	bubble.Run(t, lock.Redlock, 5, func(t *testing.T, w *bubble.World) {
		a := w.Client()
		plan(a.Links[:3], bubble.Fault{HoldReply: ttl / 2})
		assert.Equal(t, validity-ttl/2, time.Until(until(a.Take("x"))))
	})
}

func TestHalfIsNoMajority(t *testing.T) {
	for _, nodes := range []int{2, 4, 5} {
		bubble.Run(t, lock.Redlock, nodes, func(t *testing.T, w *bubble.World) {
			a := w.Client()
			rest := a.Links[nodes/2:]
			plan(rest, bubble.Fault{Error: "ERR once"})
			requireUnknown(t, a.Try("x"))
			assert.Zero(t, w.Keys("x"))

			lease := a.Take("x")
			plan(rest, bubble.Fault{Error: "ERR once"})
			requireUnknown(t, lease.Extend(t.Context()))
			for _, server := range w.Servers[nodes/2:] {
				server.Del("x")
			}
			require.ErrorIs(t, lease.Extend(t.Context()), lock.ErrNotHeld)
		})
	}
}

func TestClaimOvertakenByTheReleaseIsUndone(t *testing.T) {
	bubble.Run(t, lock.Redlock, 5, func(t *testing.T, w *bubble.World) {
		a := w.Client()
		plan(a.Links[:1], bubble.Fault{HoldRequest: ttl / 2})
		require.NoError(t, a.Take("x").Release(t.Context()))
		time.Sleep(ttl / 2)
		assert.Zero(t, w.Keys("x"))
	})
}
