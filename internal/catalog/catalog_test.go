package catalog

import (
	"context"
	"io"
	"os"
	"runtime/debug"
	"strings"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockrig/lockrig/lock"
)

const ttl = time.Minute

func open(t testing.TB, l Lock, addrs []string) lock.Locker {
	env := lock.Env{TTL: ttl, Now: time.Now}
	for _, addr := range addrs {
		env.Nodes = append(env.Nodes, lock.Node{Addr: addr, Options: &redis.Options{Addr: addr, ContextTimeoutEnabled: true}})
	}
	locker, err := l.Factory(env)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, locker.(io.Closer).Close()) })
	return locker
}

// onRedis runs a test for every lock that talks to Redis, and for redsync on three nodes too.
func onRedis(t *testing.T, test func(t *testing.T, a, b lock.Locker, servers []*miniredis.Miniredis)) {
	quorum, _ := Find("redsync")
	quorum.Nodes = 3
	for _, l := range append(All(), quorum) {
		if l.Name == "flawed/none" || l.Topology != "" {
			continue
		}
		t.Run(l.Name, func(t *testing.T) {
			var servers []*miniredis.Miniredis
			var addrs []string
			for range l.Nodes {
				server := miniredis.RunT(t)
				servers, addrs = append(servers, server), append(addrs, server.Addr())
			}
			test(t, open(t, l, addrs), open(t, l, addrs), servers)
		})
	}
}

func TestEveryLockTakesTurns(t *testing.T) {
	onRedis(t, func(t *testing.T, a, b lock.Locker, _ []*miniredis.Miniredis) {
		if _, counts := a.(lock.Semaphore); counts {
			t.Skip("a semaphore admits both")
		}
		ctx := t.Context()
		first, err := a.TryAcquire(ctx, "x")
		require.NoError(t, err)
		_, err = b.TryAcquire(ctx, "x")
		require.ErrorIs(t, err, lock.ErrBusy)
		extender, extends := first.(lock.Extender)
		require.Equal(t, !strings.HasSuffix(t.Name(), "setnx-getset"), extends)
		if extends {
			require.NoError(t, extender.Extend(ctx))
		}
		require.NoError(t, first.Release(ctx))
		if extends {
			require.ErrorIs(t, extender.Extend(ctx), lock.ErrNotHeld)
		}
		require.ErrorIs(t, first.Release(ctx), lock.ErrNotHeld)

		second, err := b.(lock.Waiter).Acquire(ctx, "x")
		require.NoError(t, err)
		require.NoError(t, second.Release(ctx))
	})
}

func TestAFailureIsNotARefusal(t *testing.T) {
	onRedis(t, func(t *testing.T, a, b lock.Locker, servers []*miniredis.Miniredis) {
		ctx := context.Background()
		held, err := a.TryAcquire(ctx, "x")
		require.NoError(t, err)
		for _, server := range servers {
			server.SetError("ERR out of order")
		}
		_, err = b.TryAcquire(ctx, "y")
		errs := []error{err}
		if extender, ok := held.(lock.Extender); ok {
			errs = append(errs, extender.Extend(ctx))
		}
		for _, err := range append(errs, held.Release(ctx)) {
			require.ErrorContains(t, err, "out of order")
			assert.NotErrorIs(t, err, lock.ErrBusy)
			assert.NotErrorIs(t, err, lock.ErrNotHeld)
		}
	})
}

func TestEntries(t *testing.T) {
	for _, l := range All() {
		found, ok := Find(l.Name)
		require.True(t, ok, l.Name)
		assert.Equal(t, l.About, found.About, "two locks are named %s", l.Name)
		assert.Equal(t, strings.HasPrefix(l.Name, "flawed/"), l.Flaw != "", l.Name)

		filename, code, ok := Source(l.Name)
		require.True(t, ok, l.Name)
		onDisk, err := os.ReadFile("../../" + filename)
		require.NoError(t, err)
		assert.Equal(t, string(onDisk), code)
		assert.Equal(t, l.Flaw != "", strings.Contains(code, "Pitfall:"), l.Name)
	}
	for _, name := range []string{"", "plain-del", "flawed/sound", "flawed/plain_del"} {
		_, found := Find(name)
		_, _, hasSource := Source(name)
		assert.False(t, found || hasSource, name)
	}
}

func TestVersion(t *testing.T) {
	deps := []*debug.Module{
		{Path: redsyncModule, Version: "v4.1.2"},
		{Path: redislockModule, Version: "v0.1.0", Replace: &debug.Module{Version: "v0.2.0"}},
	}
	assert.Equal(t, "4.1.2", version(deps, redsyncModule))
	assert.Equal(t, "0.2.0", version(deps, redislockModule))
	assert.Empty(t, version(nil, redsyncModule))
}
