package run_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/internal/result"
	"github.com/lockrig/lockrig/internal/run"
)

const oneTurn = "workload: {script: {A: [acquire, release]}}\n"

func TestASeedFixesTheHistory(t *testing.T) {
	t.Parallel()
	runner := newRunner(t, "")
	for _, name := range []string{"reference", "renewing", "redlock", "redsync", "redislock"} {
		req := request(t, run.Sim, "lock: "+name+`
workload: {contention: {clients: 3, rounds: 4, wait: 1ttl, work: 0s..0.6ttl, extend: 0.3}}
storm: {faults: 8, over: 3ttl, kinds: [latency, partition, reset, late-request, drop-reply, pause, cancel, crash, restart]}`)
		req.Keep = result.KeepHash
		hashes := map[string]bool{}
		for seed := range *seeds {
			req.Scenario.Seed = int64(seed)
			res, pinned, err := runner.Pinned(t.Context(), req)
			require.NoError(t, err)
			assert.True(t, pinned, "%s with seed %d", name, seed)
			hashes[res.HistoryHash] = true
		}
		assert.Len(t, hashes, *seeds, name)
	}
}

func TestALockWithRandomnessOfItsOwnIsNotPinned(t *testing.T) {
	t.Parallel()
	_, pinned, err := newRunner(t, "").Pinned(t.Context(), request(t, run.Sim, "lock: unpinned\n"+oneTurn))
	require.NoError(t, err)
	assert.False(t, pinned)
}

func TestAWildLockCostsOneRun(t *testing.T) {
	t.Parallel()
	says := map[string]string{"panics": "boom", "panics-aside": "boom", "hangs": "hung", "spins": "spins", "leaks": "leaks goroutines"}
	together(t, len(says), slices.Sorted(maps.Keys(says)), func(t *testing.T, name string) {
		runner := newRunner(t, "")
		res, err := runner.Run(t.Context(), request(t, run.Sim, "lock: "+name+"\n"+oneTurn))
		require.NoError(t, err)
		require.NotEmpty(t, res.Findings)
		assert.Equal(t, checker.Crash, res.Findings[0].Anomaly)
		assert.Equal(t, checker.Warning, res.Findings[0].Severity)
		assert.Contains(t, res.Findings[0].Summary, says[name])

		for range runner.Workers() {
			res, err = runner.Run(t.Context(), request(t, run.Sim, oneTurn))
			require.NoError(t, err)
			assert.Equal(t, checker.Pass, res.VerdictOn(checker.Warning))
		}
	})
}

func TestAClientWhoseCallPanicsStopsRenewing(t *testing.T) {
	t.Parallel()
	res, err := newRunner(t, "").Run(t.Context(), request(t, run.Sim, "lock: deserter\nworkload: {script: {A: [acquire, extend]}}"))
	require.NoError(t, err)
	assert.Equal(t, checker.Crash, res.Findings[0].Anomaly)
	assert.NotEqual(t, checker.Fail, res.VerdictOn(checker.Violation), "a lease that is still renewed would be never-freed")
}

func TestALockThatEndsItsWorkerIsNotSentToTheLiveEngine(t *testing.T) {
	t.Parallel()
	req := request(t, run.Sim, "lock: panics-aside\n"+oneTurn)
	_, control, err := newRunner(t, "").Resolve(t.Context(), req.Lock, req.Scenario, run.Sim)
	require.NoError(t, err)
	assert.False(t, control.Granted)
	assert.False(t, control.Unsimulated())
}

func TestWhatCannotRunIsASetUpError(t *testing.T) {
	t.Parallel()
	runner := newRunner(t, "embedded")
	for yaml, complaint := range map[string]string{
		"lock: exotic\n" + oneTurn:                                          "lacks Lua cmsgpack, which this lock uses: run it with --engine live",
		"lock: will-not-start\n" + oneTurn:                                  "the lock did not start: no licence",
		"faults: [{do: failover}]\n" + oneTurn:                              "a replica needs",
		"nodes: 3\n" + oneTurn:                                              "reference runs on one node",
		"faults: [{do: stop, node: 2}]\n" + oneTurn:                         "there is no node 2 among 1",
		"lock: plain\nworkload: {script: {A: [acquire, extend]}}":           "plain cannot",
		"workload: {stock: 1, fenced: true, script: {A: [acquire, buy]}}\n": "needs fencing tokens",
	} {
		for _, engine := range []run.Engine{run.Sim, run.Live} {
			_, err := runner.Run(t.Context(), request(t, engine, yaml))
			assert.ErrorContains(t, err, complaint, engine)
		}
	}
}

func TestARunThatShowsNothingIsInconclusive(t *testing.T) {
	t.Parallel()
	runner := newRunner(t, "")
	for yaml, doubt := range map[string]string{
		"faults: [{do: drop-reply, client: A, call: release, command: 5}]\n" + oneTurn:                  "fire",
		"workload: {script: {A: [acquire, after B finishes], B: [after A finishes, acquire, release]}}": "waits for another",
	} {
		res, err := runner.Run(t.Context(), request(t, run.Sim, yaml))
		require.NoError(t, err)
		assert.Equal(t, checker.Inconclusive, res.VerdictOn(checker.Limit))
		assert.Contains(t, strings.Join(res.Doubts, "\n"), doubt)
	}
}
