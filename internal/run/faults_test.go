package run_test

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/engine/server/servertest"
	"github.com/lockrig/lockrig/internal/run"
)

func onBothEngines(t *testing.T, test func(t *testing.T, runner *run.Runner, engine run.Engine)) {
	t.Parallel()
	t.Run("sim", func(t *testing.T) { test(t, newRunner(t, ""), run.Sim) })
	t.Run("embedded", func(t *testing.T) { test(t, newRunner(t, "embedded"), run.Live) })
	t.Run("redis", func(t *testing.T) { test(t, newRunner(t, servertest.RealRedis(t)), run.Live) })
}

// Each fault hits A's one command. What A is told, and whether B then finds the
// lock taken, show whether the request landed and whether the reply did.
func TestAFaultMeansTheSameOnBothEngines(t *testing.T) {
	type effect struct {
		a, b string
		// takes is the least that A's acquire lasts.
		takes time.Duration
	}
	const delay = 50 * time.Millisecond
	effects := map[string]effect{
		"do: drop-request":                               {"info", "ok", 0},
		"do: error-reply":                                {"info", "ok", 0},
		"do: drop-reply":                                 {"info", "fail", 0},
		"do: late-request, until: rival-granted":         {"info", "ok", 0},
		"do: hold-request, for: 50ms":                    {"ok", "fail", delay},
		"do: hold-reply, for: 50ms":                      {"ok", "fail", delay},
		"do: pause, for: 50ms":                           {"ok", "fail", delay},
		"do: crash":                                      {"", "ok", 0},
		"do: latency, delay: 50ms":                       {"ok", "fail", delay},
		"do: slice, bytes: 1":                            {"ok", "fail", 0},
		"do: bandwidth, bytes: 1000":                     {"ok", "fail", delay},
		"do: slow-close, delay: 10ms":                    {"ok", "fail", 0},
		"do: limit-data, bytes: 5":                       {"info", "ok", 0},
		"do: reset":                                      {"info", "ok", 0},
		"do: reset, stream: downstream":                  {"info", "fail", 0},
		"do: link-down":                                  {"info", "ok", 0},
		"do: partition, for: 500ms":                      {"info", "ok", delay},
		"do: black-hole, stream: downstream, for: 500ms": {"info", "fail", delay},
		"do: restart":                                    {"info", "ok", 0},
	}
	onBothEngines(t, func(t *testing.T, runner *run.Runner, engine run.Engine) {
		plain := find(t, "plain")
		together(t, 6, slices.Sorted(maps.Keys(effects)), func(t *testing.T, fault string) {
			req := request(t, engine, `
ttl: 30s
workload: {script: {A: [acquire, after B finishes], B: [after fault, after A is refused, acquire]}}
faults:
  - {client: A, call: acquire, `+fault+`}
  - {do: evict, client: B, call: acquire, nth: 2}`)
			want := effects[fault]
			if want.a == "ok" {
				req.Scenario.Workload.Script[1].Steps[1].Cue = "acquires"
			}
			// The eviction, at B's second acquire, spares the probe a wait for an orphan to expire.
			steps := &req.Scenario.Workload.Script[1].Steps
			req.Lock, *steps = plain, append(*steps, (*steps)[2])
			res, err := runner.Run(t.Context(), req)
			require.NoError(t, err)
			require.Empty(t, res.Doubts)
			a, b := append(outcomes(res.History, "A"), "acquire "), outcomes(res.History, "B")
			assert.Equal(t, "acquire "+want.a, a[0])
			assert.Equal(t, "acquire "+want.b, b[0])
			if calls := callTimes(res.History, "A"); want.takes > 0 {
				assert.GreaterOrEqual(t, calls[1]-calls[0], want.takes)
			}
		})
	})
}

func callTimes(h *history.History, client string) (times []time.Duration) {
	for _, e := range h.Events {
		if e.Process == client {
			times = append(times, e.Time)
		}
	}
	return times
}

func TestAHeldRequestOutlivesItsSender(t *testing.T) {
	onBothEngines(t, func(t *testing.T, runner *run.Runner, engine run.Engine) {
		res, err := runner.Run(t.Context(), request(t, engine, `
lock: plain
workload: {script: {A: [acquire], B: [after A finishes, acquire, release]}}
faults: [{do: late-request, client: A, call: acquire, until: rival-released}]`))
		require.NoError(t, err)
		var creators []string
		for _, e := range res.History.Events {
			if e.F == history.KeyChange && e.Detail.Change == history.Created {
				creators = append(creators, e.Detail.Client)
			}
		}
		assert.Equal(t, []string{"B", "A", "probe"}, creators)
		assert.NotEqual(t, checker.Fail, res.VerdictOn(checker.Violation))
	})
}

func TestBlockingPubSubAndTransactionsPassTheTap(t *testing.T) {
	onBothEngines(t, func(t *testing.T, runner *run.Runner, engine run.Engine) {
		together(t, 3, []string{"blocking", "subscribing", "subscribing-resp2"}, func(t *testing.T, name string) {
			// Only a wake-up can grant B the lock: it never asks again by itself.
			res, err := runner.Run(t.Context(), request(t, engine, "lock: "+name+`
ttl: 30s
workload: {script: {A: [acquire, after fault, release], B: [after A acquires, wait 20s, release]}}
faults: [{do: flush-scripts, client: B, call: acquire, command: 2}]`))
			require.NoError(t, err)
			assert.Equal(t, []string{"acquire ok", "release ok"}, outcomes(res.History, "B"))
			assert.Equal(t, checker.Pass, res.VerdictOn(checker.Limit), "%+v", res)
			assert.Equal(t, 1, res.History.Header.KeysPerNode, "the signal list belongs to nobody")
			for _, e := range res.History.Events {
				if e.F == history.Command && strings.HasPrefix(e.Detail.Text, "DEL") {
					assert.Equal(t, "QUEUED", e.Detail.Reply)
				}
			}
		})
	})
}
