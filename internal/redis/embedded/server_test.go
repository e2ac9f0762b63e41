package embedded

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockrig/lockrig/internal/redis/resp"
)

func TestFeedTakesAnySlicing(t *testing.T) {
	request := resp.AppendCommand(resp.AppendCommand([]byte("\r\nPING\r\n"), "SET", "k", "a\r\nb"), "GET", "k")
	withRig(t, func(r *rig) {
		for size := 1; size <= len(request); size++ {
			c := r.client()
			for piece := range slices.Chunk(slices.Clone(request), size) {
				c.Feed(piece)
				clear(piece)
			}
			c.got("PONG", "OK", `"a\r\nb"`)
		}
	})
}

func TestHangsUp(t *testing.T) {
	withRig(t, func(r *rig) {
		r.client().ask("*1\r\n:1\r\nPING", "ERR protocol error: expected a bulk string", hungUp)
		r.client().ask("QUIT\nPING", "OK", hungUp)

		left, stays := r.client(), r.client()
		left.Close()
		r.Close()
		left.ask("PING")
		stays.ask("PING", hungUp)
		r.client().got(hungUp)
		_, err := r.Do("PING")
		assert.ErrorContains(t, err, "closed")
	})
}

func TestOddArgumentsGetOneAnswer(t *testing.T) {
	words := strings.Fields(`string hash list zset set none 0 1 -1 2 nan inf ( [a * MATCH COUNT LIMIT RANK MAXLEN LEFT NX PX
		9223372036854775807 -9223372036854775808 WITHSCORES BYSCORE WEIGHTS`)
	words = append(words, "", "\xff\r\n")
	random := rand.New(rand.NewPCG(1, 0))
	for _, name := range slices.Sorted(maps.Keys(commands)) {
		withRig(t, func(r *rig) {
			for range 8 {
				r.client().Feed([]byte("SET string 1\nHSET hash f 1\nRPUSH list 0 1\nZADD zset 1 m\nSADD set m\n"))
				args := []string{name}
				for range max(commands[name].arity, -commands[name].arity+random.IntN(4)) - 1 {
					args = append(args, words[random.IntN(len(words))])
				}
				reply, _ := r.Do(args...)
				require.NotZero(t, reply.Kind, "%q", args)
			}
			r.client().ask("FLUSHALL\nINCR string", "OK", "1")
		})
	}
}

func TestObservesChanges(t *testing.T) {
	withRig(t, func(r *rig) {
		c := r.client()
		for _, step := range [][2]string{
			{"SET k v NX PX 250", "SET wrote(k,250ms)"},
			{"SET k w NX PX 250", "SET"},
			{"SET k v KEEPTTL", "SET wrote(k,keep)"},
			{"PEXPIRE k 100", "PEXPIRE retimed(k,100ms)"},
			{"RENAME k j", "RENAME deleted(k) wrote(j,100ms)"},
			{"PERSIST j", "PERSIST retimed(j,0s)"},
			{"set j v", "set wrote(j,0s)"},
			{"PEXPIRE j 0", "PEXPIRE deleted(j)"},
			{"DEL j", "DEL"},
			{"HINCRBY h f 1", "HINCRBY wrote(h,keep)"},
			{"HDEL h g", "HDEL"},
			{"HDEL h f", "HDEL deleted(h)"},
			{"ZADD z 1 m", "ZADD wrote(z,keep)"},
			{"ZADD z 1 m", "ZADD"},
			{"ZADD z 2 m", "ZADD wrote(z,keep)"},
			{"NOSUCH", "NOSUCH"},
		} {
			c.Feed([]byte(step[0] + "\n"))
			r.saw(c.Peer() + " " + step[1])
		}
	})
}

func TestDo(t *testing.T) {
	withRig(t, func(r *rig) {
		waiter := r.client()
		waiter.ask("BLPOP q 0")
		reply, err := r.Do("RPUSH", "q", "go")
		require.NoError(t, err)
		assert.Equal(t, integer(1), reply)
		waiter.got(`["q", "go"]`)
		r.saw("conn-1 BLPOP", "admin RPUSH wrote(q,keep)", "conn-1 deleted(q)")

		reply, err = r.Do("BLPOP", "q", "0")
		require.NoError(t, err)
		assert.True(t, reply.Null)
		_, err = r.Do("GET")
		assert.ErrorContains(t, err, "wrong number of arguments")
	})
}

func TestRestart(t *testing.T) {
	withRig(t, func(r *rig) {
		c := r.client()
		sha := sha1Hex("return 1")
		c.ask("SET k v PX 100\nEVAL 'return 1' 0\nBLPOP q 1", "OK", "1")
		time.Sleep(40 * time.Millisecond)
		r.Restart(true)
		c.got(hungUp)
		r.client().ask("PTTL k\nSCRIPT EXISTS "+sha, "60", "[0]")

		r.Restart(false)
		r.client().ask("EXISTS k\nINCR k", "0", "1")
		time.Sleep(time.Minute)
		r.client().ask("GET k", `"1"`)
		c.got()
	})
}

func TestANewServerInheritsNothing(t *testing.T) {
	var popped []string
	for range 5 {
		withRig(t, func(r *rig) {
			c := r.client()
			c.ask("DBSIZE\nSADD s a b c d e f g h", "0", "8")
			reply, _ := r.Do("SPOP", "s")
			popped = append(popped, reply.Text)
			c.ask("SELECT 3\nDBSIZE\nINCR n", "OK", "0", "1")
			r.Close()
		})
	}
	assert.Len(t, slices.Compact(popped), 1)
}

func TestKeysExpireOnceTheirMillisecondIsOver(t *testing.T) {
	withRig(t, func(r *rig) {
		c := r.client()
		time.Sleep(700 * time.Microsecond)
		c.ask("SET late v PX 500\nSET b v PX 100\nSET a v PX 100\nTIME", "OK", "OK", "OK", `["946684800", "700"]`)
		time.Sleep(100300*time.Microsecond - 1)
		c.ask("PTTL a\nPEXPIRETIME a", "0", "946684800100")
		r.take(&r.observed)
		time.Sleep(time.Nanosecond)
		r.saw("expired(b)", "expired(a)")
		time.Sleep(400 * time.Millisecond)
		r.saw("expired(late)")
	})
}

func TestOneTimerAndLazyExpiry(t *testing.T) {
	withRig(t, func(r *rig) {
		var delays []time.Duration
		r.options.After = func(d time.Duration, _ func()) { delays = append(delays, d) }
		c := r.client()
		c.ask("SET k v PX 100\nDEL k\nSET k v PX 100", "OK", "1", "OK")
		c.ask("SET later v EX 9000000000000000", "OK")
		c.ask("SET sooner v PX 10", "OK")
		assert.Equal(t, []time.Duration{101 * time.Millisecond, 11 * time.Millisecond}, delays)

		r.take(&r.observed)
		time.Sleep(time.Second)
		c.ask("DBSIZE", "1")
		r.saw("expired(sooner)", "expired(k)", "conn-1 DBSIZE")
	})
}

func TestDatabasesAreApart(t *testing.T) {
	withRig(t, func(r *rig) {
		a, b := r.client(), r.client()
		a.ask("SELECT 1\nHSET k f v\nPEXPIRE k 5", "OK", "1", "1")
		b.ask("HSET k f w\nPTTL k\nFLUSHDB", "1", "-1", "OK")
		a.ask("HGET k f\nPTTL k", `"v"`, "5")
	})
}

func TestTransactions(t *testing.T) {
	withRig(t, func(r *rig) {
		c := r.client()
		c.ask("MULTI\nSET k v PX 5\nBLPOP q 0\nEXEC", "OK", "QUEUED", "QUEUED", "[OK, (nil)]")
		r.saw("conn-1 MULTI", "conn-1 SET wrote(k,5ms)", "conn-1 BLPOP", "conn-1 EXEC")

		c.ask("WATCH k\nMULTI\nDEL k", "OK", "OK", "QUEUED")
		time.Sleep(6 * time.Millisecond)
		c.ask("EXEC", "(nil)")
		c.ask("WATCH k\nMULTI\nSET k v\nEXEC", "OK", "OK", "QUEUED", "[OK]")
		c.ask("WATCH k\nFLUSHALL\nMULTI\nEXEC", "OK", "OK", "OK", "(nil)")
	})
}

func TestBlockedClientsAreServedInTurn(t *testing.T) {
	withRig(t, func(r *rig) {
		gone, first, second, third, pusher := r.client(), r.client(), r.client(), r.client(), r.client()
		gone.ask("BLPOP q 0")
		first.ask("BLMOVE q done LEFT LEFT 0\nLLEN done")
		second.ask("BRPOP other q 0")
		third.ask("BLPOP q 0.25\nPING")
		gone.Close()

		pusher.ask("MULTI\nRPUSH q x\nDEL q\nEXEC", "OK", "QUEUED", "QUEUED", "[1, 1]")
		first.got()
		pusher.ask("RPUSH q a b", "2")
		first.got(`"a"`, "1")
		second.got(`["q", "b"]`)

		time.Sleep(250 * time.Millisecond)
		third.got()
		time.Sleep(time.Millisecond)
		third.got("(nil)", "PONG")
	})
}

func TestAMoveWakesTheNextWaiter(t *testing.T) {
	withRig(t, func(r *rig) {
		mover, popper, scorer := r.client(), r.client(), r.client()
		scorer.ask("BZPOPMIN b 0")
		popper.ask("BLPOP b 0")
		mover.ask("BRPOPLPUSH a b 0")
		r.client().ask("LPUSH a x\nZADD b 2 m", "1", "1")
		mover.got(`"x"`)
		popper.got(`["b", "x"]`)
		scorer.got(`["b", "m", "2"]`)
	})
}

func TestWaitFindsNoReplicas(t *testing.T) {
	withRig(t, func(r *rig) {
		c := r.client()
		c.ask("WAIT 0 0\nWAIT 1 50", "0")
		time.Sleep(51 * time.Millisecond)
		c.got("0")
	})
}

func TestPublishReachesSubscribersInOrder(t *testing.T) {
	withRig(t, func(r *rig) {
		var order []int
		for i := range 20 {
			r.Connect(func([]byte) { order = append(order, i) }, func() {}).Feed([]byte("SUBSCRIBE ch\n"))
		}
		subscribed := slices.Clone(order)
		listener, publisher := r.client(), r.client()
		listener.ask("PSUBSCRIBE c*\nPING", `["psubscribe", "c*", 1]`, `["pong", ""]`)
		publisher.ask(`EVAL "return redis.call('publish', 'ch', 0)" 0`, "21")
		listener.got(`["pmessage", "c*", "ch", "0"]`)
		assert.Equal(t, subscribed, order[20:])
		listener.Close()
		publisher.ask("PUBLISH ch 0", "20")
	})
}

func TestGlob(t *testing.T) {
	for pattern, want := range map[string]bool{
		"lock:*": true, "*/b": true, "l?ck*a*b*": true, `[j-m]ock\:[^b]/[ab]`: true, "**b": true,
		"lock": false, "*a": false, "[^l]*": false, "lock:a/b?": false, "[": false,
		strings.Repeat("*", 1000) + "x": false,
	} {
		assert.Equal(t, want, matchGlob(pattern, "lock:a/b"), pattern)
	}
}

func TestUnsupportedNamesWhatIsLacking(t *testing.T) {
	for request, want := range map[string]string{
		"xread STREAMS s 0":                         "XREAD",
		"SET k v ifeq w":                            "SET IFEQ",
		"client tracking on":                        "CLIENT TRACKING",
		"SUBSCRIBE __keyspace@0__:k":                "keyspace notifications",
		`EVAL "return cmsgpack.pack(1)" 0`:          "Lua cmsgpack",
		`EVAL "pcall(function() return bit end)" 0`: "Lua bit",
		`EVAL "redis.pcall('delifeq', 'k', 'v')" 0`: "DELIFEQ",
		`EVAL "local t = {} t[1] = t return t" 0`:   "Lua replies nested this deep",
		"MULTI\nSET k v IFNE w\nEXEC":               "SET IFNE",
		"NOSUCH":                                    "",
		"SET k v NX XX":                             "",
		"CLIENT MAINT_NOTIFICATIONS on":             "",
		`EVAL "return nosuch" 0`:                    "",
		"EVALSHA 0 0":                               "",
	} {
		var last string
		New(Options{}).Connect(func(frame []byte) { last = resp.Brief(frame) }, func() {}).Feed([]byte(request + "\n"))
		got, ok := Unsupported(last)
		assert.Equal(t, want, got, last)
		assert.Equal(t, want != "", ok, last)
	}
}
