package server

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockrig/lockrig/internal/engine/proxy"
	"github.com/lockrig/lockrig/internal/engine/server/servertest"
	"github.com/lockrig/lockrig/internal/process"
	"github.com/lockrig/lockrig/internal/redis/embedded"
	"github.com/lockrig/lockrig/internal/rig/witness"
)

func TestNameHasProductAndVersion(t *testing.T) {
	assert.Regexp(t, `^(Redis|Valkey) \d+\.\d+\.\d+$`, launchReal(t).Name())
}

func TestLaunchFallsBackOnEmbedded(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	s := launch(t, "")
	assert.Equal(t, embedded.Name, s.Name())
	assert.True(t, s.Can(Faults))
	assert.False(t, s.Can(Failover))
	assert.ErrorIs(t, s.Failover(t.Context()), errors.ErrUnsupported)
}

func TestLaunchExplainsAFailure(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("this test needs sh")
	}
	dir, temp := t.TempDir(), t.TempDir()
	t.Setenv("TMPDIR", temp)
	program := filepath.Join(dir, "broken")
	_, err := Launch(t.Context(), program)
	assert.ErrorIs(t, err, os.ErrNotExist)

	require.NoError(t, os.WriteFile(program, []byte("#!/bin/sh\nprintf 'out of \\033luck\\n' >&2; exit 7\n"), 0o700))
	_, err = Launch(t.Context(), program)
	assert.EqualError(t, err, program+" did not start: exit status 7; its log ends:\n  out of \\x1bluck")
	left, err := os.ReadDir(temp)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestLaunchSurvivesLosingItsPort(t *testing.T) {
	onBoth(t, func(t *testing.T, rival Server) {
		program := "embedded"
		if rival.Can(Failover) {
			program = servertest.RealRedis(t)
		}
		do(t, rival, "SET", "whose", "the rival's")
		_, port, _ := net.SplitHostPort(rival.Addr())
		pickPort = func() int {
			pickPort = process.RandomPort
			taken, _ := strconv.Atoi(port)
			return taken
		}
		s := launch(t, program)
		assert.NotEqual(t, rival.Addr(), s.Addr())
		assert.True(t, do(t, s, "GET", "whose").Null)
	})
}

func TestCloseLeavesNothing(t *testing.T) {
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	s := launchReal(t)
	n := watch(t, s)
	proxies := proxy.Embedded()
	require.NoError(t, s.Persist(t.Context()))
	require.NoError(t, s.Replicate(t.Context(), proxies))
	primary, replica := s.(*local).running.Load(), s.(*local).replica.instance

	require.NoError(t, s.Close())
	assert.Error(t, primary.process.Err())
	assert.Error(t, replica.process.Err())
	left, err := os.ReadDir(temp)
	require.NoError(t, err)
	assert.Empty(t, left)
	assert.Empty(t, n.lost)
	assert.ErrorIs(t, s.Reset(t.Context(), ""), errClosed)
}

func TestErrorReplyIsAnError(t *testing.T) {
	onBoth(t, func(t *testing.T, s Server) {
		do(t, s, "SET", "k", "v")
		_, err := s.Do(t.Context(), "INCR", "k")
		assert.ErrorContains(t, err, "not an integer")
	})
}

func TestRestart(t *testing.T) {
	onBoth(t, func(t *testing.T, s Server) {
		ctx, addr, n := t.Context(), s.Addr(), watch(t, s)
		assert.ErrorIs(t, s.Start(ctx, false), errRunning)
		conn := connect(t, s)
		send(t, conn, "SET", "old", "1")
		require.NoError(t, s.Stop(ctx))
		assert.Equal(t, []witness.Change{wrote("old", 0)}, n.changes())
		_, err := roundTrip(ctx, conn, "PING")
		assert.Error(t, err)
		_, err = s.Do(ctx, "PING")
		assert.ErrorIs(t, err, errStopped)
		_, err = net.Listen("tcp", addr)
		assert.Error(t, err, "a stopped server keeps its port")

		assert.ErrorIs(t, s.Start(ctx, true), errNotPersisted)
		require.NoError(t, s.Start(ctx, false))
		assert.True(t, send(t, connect(t, s), "GET", "old").Null)

		do(t, s, "SET", "before", "1")
		require.NoError(t, s.Persist(ctx))
		do(t, s, "SET", "after", "1", "PX", "600000")
		require.NoError(t, s.Stop(ctx))
		require.NoError(t, s.Start(ctx, true))
		n.take()
		assert.Equal(t, "2", send(t, connect(t, s), "DEL", "before", "after").Text)
		assert.Equal(t, []witness.Change{deleted("before"), deleted("after")}, n.changes())
		assert.Equal(t, addr, s.Addr())
		assert.Empty(t, n.lost)
	})
}

func TestEveryAcknowledgedWriteIsObservedAcrossRestarts(t *testing.T) {
	onBoth(t, func(t *testing.T, s Server) {
		n := watch(t, s)
		ctx, stopWriting := context.WithCancel(t.Context())
		defer stopWriting()
		progress := make(chan struct{})
		var acknowledged []string
		var writer sync.WaitGroup
		writer.Go(func() {
			c := newClient(func(ctx context.Context) (net.Conn, error) { return dialTCP(ctx, s.Addr()) })
			defer c.close()
			for i := 0; ctx.Err() == nil; i++ {
				if _, err := c.do(ctx, "SET", strconv.Itoa(i), "1"); err == nil {
					acknowledged = append(acknowledged, strconv.Itoa(i))
					select {
					case progress <- struct{}{}:
					default:
					}
				}
			}
		})
		for range 8 {
			<-progress
			require.NoError(t, s.Stop(ctx))
			require.NoError(t, s.Start(ctx, false))
		}
		stopWriting()
		writer.Wait()

		observed := map[string]bool{}
		for _, change := range n.changes() {
			observed[change.Key] = true
		}
		for _, key := range acknowledged {
			require.True(t, observed[key], "write %s", key)
		}
		assert.Empty(t, n.lost)
	})
}

func TestResetUndoesEveryFault(t *testing.T) {
	faults := map[string]func(context.Context, Server) error{
		"none":      func(context.Context, Server) error { return nil },
		"stopped":   func(ctx context.Context, s Server) error { return s.Stop(ctx) },
		"persisted": func(ctx context.Context, s Server) error { return s.Persist(ctx) },
	}
	onBoth(t, func(t *testing.T, s Server) {
		n := watch(t, s)
		for name, fault := range faults {
			sha := do(t, s, "SCRIPT", "LOAD", "return 1").Text
			do(t, s, "SET", "k", "v")
			require.NoError(t, fault(t.Context(), s), name)
			require.NoError(t, s.Reset(t.Context(), ""), name)
			n.take()

			assert.Equal(t, "0", do(t, s, "SCRIPT", "EXISTS", sha).Items[0].Text, name)
			do(t, s, "SET", "k", "v", "NX")
			assert.Equal(t, []witness.Change{wrote("k", 0)}, n.changes(), name)
			require.NoError(t, s.Stop(t.Context()))
			assert.ErrorIs(t, s.Start(t.Context(), true), errNotPersisted, name)
			require.NoError(t, s.Start(t.Context(), false))
		}
		assert.Empty(t, n.lost)
	})
}

func TestFailoverLosesWhatTheReplicaLacks(t *testing.T) {
	s := launchReal(t)
	ctx, n, first := t.Context(), watch(t, s), s.Addr()
	proxies := proxy.Embedded()
	defer func() { assert.NoError(t, proxies.Close()) }()
	assert.ErrorContains(t, s.Failover(ctx), "no replica")

	for range 2 {
		do(t, s, "SET", "early", "1")
		require.NoError(t, s.Replicate(ctx, proxies))
		do(t, s, "SET", "late", "1")
		assert.Equal(t, "0", do(t, s, "WAIT", "1", "20").Text)
		require.NoError(t, s.Failover(ctx))

		assert.NotEqual(t, first, s.Addr())
		send(t, connect(t, s), "DEL", "early", "late")
		assert.Equal(t, []witness.Change{wrote("early", 0), wrote("late", 0), deleted("early")}, n.changes())
		require.NoError(t, s.Reset(ctx, ""))
	}
	assert.Empty(t, n.lost)
}

func TestDeathOfTheServerIsNamed(t *testing.T) {
	s := launchReal(t)
	n := watch(t, s)
	s.(*local).running.Load().process.Kill()
	assert.ErrorContains(t, n.awaitLoss(), "died")
	assert.ErrorContains(t, s.Sync(t.Context()), "died")

	require.NoError(t, s.Reset(t.Context(), ""))
	do(t, s, "SET", "k", "v")
	assert.Equal(t, []witness.Change{wrote("k", 0)}, n.changes())
}

func TestWatchNilStops(t *testing.T) {
	onBoth(t, func(t *testing.T, s Server) {
		n := watch(t, s)
		require.NoError(t, s.Watch(nil, nil))
		do(t, s, "SET", "k", "v")
		assert.Empty(t, n.take())
		assert.Empty(t, n.lost)
	})
}

func TestCancelledCommandLeavesTheClientUsable(t *testing.T) {
	s := launchReal(t)
	ctx, cancel := context.WithCancel(t.Context())
	require.NoError(t, s.Watch(func(witness.Observation) { cancel() }, nil))
	_, err := s.Do(ctx, "BLPOP", "nothing", "0")
	assert.ErrorIs(t, err, context.Canceled)
	assert.Equal(t, "PONG", do(t, s, "PING").Text)
}
