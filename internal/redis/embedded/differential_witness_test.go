package embedded

import (
	"maps"
	"net"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lockrig/lockrig/internal/engine/server/servertest"
	"github.com/lockrig/lockrig/internal/process"
	"github.com/lockrig/lockrig/internal/rig/witness"
)

func startRedis(t *testing.T) (addr string) {
	program := servertest.RealRedis(t)
	port, err := process.FreePort()
	require.NoError(t, err)
	addr = "127.0.0.1:" + port
	redis, err := process.Start(exec.Command(program,
		"--bind", "127.0.0.1", "--port", port, "--dir", t.TempDir(), "--save", "", "--notify-keyspace-events", "KA"))
	require.NoError(t, err)
	t.Cleanup(redis.Kill)
	require.Eventually(t, func() bool {
		socket, err := net.Dial("tcp", addr)
		return err == nil && socket.Close() == nil
	}, 10*time.Second, 5*time.Millisecond)
	return addr
}

// A sighting is one change, with the peer and the command that it is put down to.
type sighting struct {
	peer, command string
	witness.Change
}

type sightings struct {
	mu   sync.Mutex
	seen []sighting
}

func (s *sightings) observe(o witness.Observation) {
	s.mu.Lock()
	defer s.mu.Unlock()
	command := strings.ToUpper(strings.Join(o.Args[:min(1, len(o.Args))], ""))
	for _, change := range slices.Compact(o.Changes) { // an MSET may name a key twice
		s.seen = append(s.seen, sighting{o.Peer, command, change})
	}
}

func (s *sightings) take() []sighting {
	s.mu.Lock()
	defer s.mu.Unlock()
	seen := s.seen
	s.seen = nil
	return seen
}

// witnesses compares what is observed on the two servers.
type witnesses struct {
	real, embedded sightings
	monitor        *witness.Monitor
	valkey         bool
	peers          map[string]string // from the real server's names to the embedded one's
}

func (w *witnesses) start(t *testing.T, addr string) {
	socket, err := net.Dial("tcp", addr)
	require.NoError(t, err)
	w.monitor, err = witness.StartMonitor(t.Context(), socket, 0, w.real.observe, nil)
	require.NoError(t, err)
	t.Cleanup(w.monitor.Close)
}

func (w *witnesses) compare(t *testing.T, step []string) {
	require.NoError(t, w.monitor.Sync(t.Context()))
	want, got := w.real.take(), w.embedded.take()
	if len(want) > 0 && want[len(want)-1].peer == "" {
		want, got = lastPerKey(want), lastPerKey(got)
	}
	for i := range min(len(want), len(got)) {
		want[i].peer = w.peers[want[i].peer]
		if w.valkey && want[i].Effect == witness.Expired && got[i].Effect == witness.Deleted {
			want[i].Effect = witness.Deleted // Valkey calls a deadline in the past an expiry
		}
		// Events do not tell who was served after blocking, or what TTL a renamed key has.
		if want[i].peer == "" && got[i].Effect != witness.Expired {
			got[i].peer, got[i].command = "", ""
		}
		if strings.HasPrefix(got[i].command, "RENAME") || got[i].TTL > time.Minute && (got[i].TTL-want[i].TTL).Abs() < time.Minute {
			got[i].TTL = want[i].TTL
		}
	}
	if !slices.Equal(want, got) {
		t.Fatalf("after %q\nRedis    %v\nembedded %v", step, want, got)
	}
}

// lastPerKey is for steps that served blocked clients, whose events all run together.
func lastPerKey(all []sighting) []sighting {
	last := map[string]sighting{}
	for _, s := range all {
		last[s.Key] = s
	}
	return slices.SortedFunc(maps.Values(last), func(a, b sighting) int { return strings.Compare(a.Key, b.Key) })
}
