package server

import (
	"context"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockrig/lockrig/internal/engine/server/servertest"
	"github.com/lockrig/lockrig/internal/redis/resp"
	"github.com/lockrig/lockrig/internal/rig/witness"
)

func launch(t testing.TB, program string) Server {
	t.Helper()
	s, err := Launch(t.Context(), program)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, s.Close()) })
	return s
}

func launchReal(t testing.TB) Server {
	t.Helper()
	return launch(t, servertest.RealRedis(t))
}

// onBoth runs a test on the embedded server and on a real one.
func onBoth(t *testing.T, test func(*testing.T, Server)) {
	t.Run("embedded", func(t *testing.T) { test(t, launch(t, "embedded")) })
	t.Run("real", func(t *testing.T) { test(t, launchReal(t)) })
}

func do(t testing.TB, s Server, args ...string) resp.Value {
	t.Helper()
	reply, err := s.Do(t.Context(), args...)
	require.NoError(t, err)
	return reply
}

func connect(t testing.TB, s Server) net.Conn {
	t.Helper()
	conn, err := s.Dial(t.Context(), s.Addr())
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func send(t testing.TB, conn net.Conn, args ...string) resp.Value {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	reply, err := roundTrip(ctx, conn, args...)
	require.NoError(t, err)
	return reply
}

// An observer keeps what a witness says.
type observer struct {
	t      testing.TB
	server Server
	lost   chan error
	mu     sync.Mutex
	seen   []witness.Observation
}

func watch(t testing.TB, s Server) *observer {
	t.Helper()
	n := &observer{t: t, server: s, lost: make(chan error, 8)}
	require.NoError(t, s.Watch(func(o witness.Observation) {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.seen = append(n.seen, o)
	}, func(err error) { n.lost <- err }))
	return n
}

// take syncs, and returns what has been observed since the last take.
func (n *observer) take() []witness.Observation {
	n.t.Helper()
	require.NoError(n.t, n.server.Sync(n.t.Context()))
	n.mu.Lock()
	defer n.mu.Unlock()
	seen := n.seen
	n.seen = nil
	return seen
}

func (n *observer) changes() []witness.Change {
	n.t.Helper()
	var changes []witness.Change
	for _, o := range n.take() {
		changes = append(changes, o.Changes...)
	}
	return changes
}

func (n *observer) awaitLoss() error {
	n.t.Helper()
	select {
	case err := <-n.lost:
		return err
	case <-time.After(patience):
		require.FailNow(n.t, "the witness was not reported lost")
		return nil
	}
}

func wrote(key string, ttl time.Duration) witness.Change {
	return witness.Change{Key: key, Effect: witness.Wrote, TTL: ttl}
}

func retimed(key string, ttl time.Duration) witness.Change {
	return witness.Change{Key: key, Effect: witness.Retimed, TTL: ttl}
}

func deleted(key string) witness.Change { return witness.Change{Key: key, Effect: witness.Deleted} }
