package server

import (
	"bytes"
	"io"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockrig/lockrig/internal/redis/resp"
	"github.com/lockrig/lockrig/internal/rig/witness"
)

type (
	observation  = witness.Observation
	observations = []witness.Observation
	changes      = []witness.Change
)

const keeps = witness.KeepsTTL

func TestWitnessTellsWhatEachCommandDid(t *testing.T) {
	const long = 100 * time.Second
	s := launchReal(t)
	n, conn := watch(t, s), connect(t, s)
	for _, step := range []struct {
		command string
		want    changes
	}{
		{"ECHO name", nil},
		{"set k v nx px 100000", changes{wrote("k", long)}},
		{"SET k w NX PX 100000", nil},
		{"SET k PX KEEPTTL", changes{wrote("k", keeps)}},
		{"SET k KEEPTTL", changes{wrote("k", 0)}},
		{"SETEX k 100 v", changes{wrote("k", long)}},
		{"PSETEX k 100000 v", changes{wrote("k", long)}},
		{"GETSET k KEEPTTL", changes{wrote("k", 0)}},
		{"EXPIRE k 100 NX", changes{retimed("k", long)}},
		{"PEXPIRE k 200000", changes{retimed("k", 2*long)}},
		{"GETEX k EX 100", changes{retimed("k", long)}},
		{"PERSIST k", changes{retimed("k", 0)}},
		{"PERSIST k", nil},
		{"GETDEL k", changes{deleted("k")}},
		{"MSET a 1 PX 5", changes{wrote("a", 0), wrote("PX", 0)}},
		{"INCR a", changes{wrote("a", keeps)}},
		{"RENAME a b", changes{deleted("a"), wrote("b", keeps)}},
		{"UNLINK b PX c", changes{deleted("b"), deleted("PX")}},
		{"HSET h f 1 g 1", changes{wrote("h", keeps)}},
		{"HDEL h f", changes{wrote("h", keeps)}},
		{"HDEL h g", changes{deleted("h")}},
		{"RPUSH l 1", changes{wrote("l", keeps)}},
		{"BLPOP l 0", changes{deleted("l")}},
	} {
		args := strings.Fields(step.command)
		require.False(t, send(t, conn, args...).IsError(), step.command)
		want := observation{Peer: conn.LocalAddr().String(), Args: args, Changes: step.want, Fields: witness.FieldsOf(args, time.Now())}
		assert.Equal(t, observations{want}, n.take())
	}
}

func TestWitnessSeesConditionalDeletes(t *testing.T) {
	s := launchReal(t)
	n, conn := watch(t, s), connect(t, s)
	for _, command := range [][]string{{"DELEX", "k", "IFEQ", "v"}, {"DELIFEQ", "k", "v"}} {
		send(t, conn, "SET", "k", "v")
		want := changes{wrote("k", 0), deleted("k")}
		if send(t, conn, command...).IsError() { // each product has its own, from some version on
			want = want[:1]
		}
		assert.Equal(t, want, n.changes())
	}
}

func TestWitnessTurnsDeadlinesIntoTTLs(t *testing.T) {
	s := launchReal(t)
	n := watch(t, s)
	deadline := time.Now().Add(time.Hour)
	do(t, s, "SET", "k", "v", "PXAT", strconv.FormatInt(deadline.UnixMilli(), 10))
	do(t, s, "EXPIREAT", "k", strconv.FormatInt(deadline.Unix(), 10))
	seen := n.changes()
	require.Len(t, seen, 2)
	for _, change := range seen {
		assert.InDelta(t, time.Hour, change.TTL, float64(time.Minute))
	}
}

func TestWitnessKeepsArgumentsExact(t *testing.T) {
	s := launchReal(t)
	n := watch(t, s)
	var everyByte []byte
	for b := range 256 {
		everyByte = append(everyByte, byte(b))
	}
	key := string(everyByte) + `] "é" "\` + "\r\n$3\r\n"
	args := []string{"MSET", key, strings.Repeat("\x00big", 100_000), "", ""}
	do(t, s, args...)
	seen := n.take()
	require.Len(t, seen, 1)
	assert.Equal(t, args, seen[0].Args)
	assert.Equal(t, changes{wrote(key, 0), wrote("", 0)}, seen[0].Changes)

	args = []string{"EXISTS", " ", "", " ", " ", "a b", ""}
	do(t, s, args...)
	assert.Equal(t, args, n.take()[0].Args)
}

func TestWitnessFollowsScriptsAndTransactions(t *testing.T) {
	s := launchReal(t)
	n, conn := watch(t, s), connect(t, s)
	peer := conn.LocalAddr().String()
	script := []string{"EVAL", "redis.call('get', 'k') redis.call('set', 'k', 1) redis.call('pexpire', 'k', 60000)", "0"}
	for _, command := range [][]string{{"MULTI"}, script, {"DEL", "k"}, {"EXEC"}} {
		send(t, conn, command...)
	}
	assert.Equal(t, observations{
		{Peer: peer, Args: []string{"MULTI"}},
		{Peer: peer, Args: script},
		{Peer: peer, Changes: changes{wrote("k", 0)}},
		{Peer: peer, Changes: changes{retimed("k", time.Minute)}},
		{Peer: peer, Args: []string{"DEL", "k"}, Changes: changes{deleted("k")}},
		{Peer: peer, Args: []string{"EXEC"}},
	}, n.take())
}

func TestWitnessBlamesNobodyForServingABlockedClient(t *testing.T) {
	for _, next := range []string{"DEL l", "LPOP l", "BLPOP l 0.01"} {
		s := launchReal(t)
		n, waiter, other := watch(t, s), connect(t, s), connect(t, s)
		_, err := waiter.Write(resp.AppendCommand(nil, "BLPOP", "l", "0"))
		require.NoError(t, err)
		require.NoError(t, poll(t.Context(), func() (bool, error) { return len(n.take()) > 0, nil }))

		send(t, other, "RPUSH", "l", "x")
		send(t, other, strings.Fields(next)...)
		assert.Equal(t, observations{
			{Peer: other.LocalAddr().String(), Args: []string{"RPUSH", "l", "x"}, Changes: changes{wrote("l", keeps)}},
			{Changes: changes{deleted("l")}},
			{Peer: other.LocalAddr().String(), Args: strings.Fields(next)},
		}, n.take())
	}
}

func TestWitnessReportsExpiryWithNoCommandToFollow(t *testing.T) {
	onBoth(t, func(t *testing.T, s Server) {
		seen := make(chan witness.Observation, 8)
		require.NoError(t, s.Watch(func(o witness.Observation) { seen <- o }, nil))
		do(t, s, "SET", "k", "v", "PX", "20")
		assert.Equal(t, changes{wrote("k", 20*time.Millisecond)}, (<-seen).Changes)
		assert.Equal(t, witness.Observation{Changes: changes{{Key: "k", Effect: witness.Expired}}}, <-seen)
	})
}

func TestWitnessWatchesEveryDatabaseOfOurOwn(t *testing.T) {
	onBoth(t, func(t *testing.T, s Server) {
		n, conn := watch(t, s), connect(t, s)
		send(t, conn, "SELECT", "3")
		send(t, conn, "SET", "k", "v")
		send(t, conn, "EVAL", "redis.call('select', 5) return redis.call('hset', 'h', 'f', 1)", "0")
		seen := n.take()
		require.Len(t, seen, 4)
		assert.Equal(t, []any{3, changes{wrote("k", 0)}}, []any{seen[1].DB, seen[1].Changes})
		assert.Equal(t, []any{5, &witness.Fields{Key: "h", Names: []string{"f"}, Effect: witness.Wrote}}, []any{seen[3].DB, seen[3].Fields})
	})
}

func TestWitnessNamesTheFieldThatExpired(t *testing.T) {
	s := launchReal(t)
	if _, err := s.Do(t.Context(), "HPTTL", "h", "FIELDS", "1", "f"); err != nil {
		t.Skip("this server has no TTLs on fields")
	}
	expired := make(chan []string, 8)
	require.NoError(t, s.Watch(func(o witness.Observation) {
		if o.Fields != nil && o.Fields.Effect == witness.Expired {
			expired <- o.Fields.Names
		}
	}, nil))
	do(t, s, "HSETEX", "h", "PX", "600000", "FIELDS", "1", "stays", "v")
	do(t, s, "HSETEX", "h", "PX", "20", "FIELDS", "1", "goes", "v")
	assert.Equal(t, []string{"goes"}, <-expired)
}

func TestWitnessReportsEviction(t *testing.T) {
	s := launchReal(t)
	do(t, s, "SET", "k", "v")
	n := watch(t, s)
	do(t, s, "CONFIG", "SET", "maxmemory-policy", "allkeys-random", "maxmemory", "1")
	do(t, s, "PING")
	assert.Contains(t, n.take(), witness.Observation{Changes: changes{{Key: "k", Effect: witness.Evicted}}})
}

// Each client knows from its replies what it changed, so the witness can be checked against them.
func TestWitnessAgreesWithRacingClients(t *testing.T) {
	s := launchReal(t)
	n := watch(t, s)
	const unlock = "if redis.call('get', KEYS[1]) == ARGV[1] then return redis.call('del', KEYS[1]) end return 0"
	told := map[string]*[]witness.Effect{}
	var clients sync.WaitGroup
	for range 4 {
		conn := connect(t, s)
		me, effects := conn.LocalAddr().String(), new([]witness.Effect)
		told[me] = effects
		clients.Go(func() {
			for range 200 {
				if reply, _ := roundTrip(t.Context(), conn, "SET", "k", me, "NX", "PX", "2"); reply.Text == "OK" {
					*effects = append(*effects, witness.Wrote)
				}
				if reply, _ := roundTrip(t.Context(), conn, "EVAL", unlock, "1", "k", me); reply.Text == "1" {
					*effects = append(*effects, witness.Deleted)
				}
			}
		})
	}
	clients.Wait()
	seen := map[string][]witness.Effect{}
	for _, o := range n.take() {
		for _, change := range o.Changes {
			seen[o.Peer] = append(seen[o.Peer], change.Effect)
		}
	}
	require.NotEmpty(t, seen)
	for peer, effects := range told {
		assert.Equal(t, *effects, seen[peer])
	}
}

// BenchmarkWitness shows what watching adds to pipelined writes, server included.
func BenchmarkWitness(b *testing.B) {
	const batch = 100
	request := bytes.Repeat(resp.AppendCommand(nil, "SET", "lock:tickets", "0b9f1c1e-7d0c-4a3b-9d55-2f0a6c1e8b77", "PX", "60000"), batch)
	for name, observe := range map[string]func(witness.Observation){"unwatched": nil, "watched": func(witness.Observation) {}} {
		b.Run(name, func(b *testing.B) {
			s := launchReal(b)
			require.NoError(b, s.Watch(observe, nil))
			conn, replies := connect(b, s), make([]byte, batch*len("+OK\r\n"))
			for b.Loop() {
				_, err := conn.Write(request)
				require.NoError(b, err)
				_, err = io.ReadFull(conn, replies)
				require.NoError(b, err)
				require.NoError(b, s.Sync(b.Context()))
			}
			b.ReportMetric(float64(b.N*batch)/b.Elapsed().Seconds(), "commands/s")
		})
	}
}
