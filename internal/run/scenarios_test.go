package run_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/engine/server/servertest"
	"github.com/lockrig/lockrig/internal/result"
	"github.com/lockrig/lockrig/internal/run"
	"github.com/lockrig/lockrig/internal/scenario"
	"github.com/lockrig/lockrig/nemesis"
)

func builtIn(t testing.TB, name string, engine run.Engine) run.Request {
	s, err := scenario.Load(name)
	require.NoError(t, err)
	if sale := s.Workload.Sale; sale != nil && *repeat == 1 {
		sale.Buyers, sale.Stock = 300, 10
	}
	return run.Request{Lock: find(t, s.Lock), Scenario: s, Engine: engine, Keep: result.KeepHistory}
}

func violations(harms []scenario.Expectation) []scenario.Expectation {
	return slices.DeleteFunc(slices.Clone(harms), func(e scenario.Expectation) bool { return e.Severity != checker.Violation })
}

func TestScenariosInTheSimulator(t *testing.T)      { testScenarios(t, run.Sim, "embedded") }
func TestScenariosOnTheEmbeddedServer(t *testing.T) { testScenarios(t, run.Live, "embedded") }
func TestScenariosOnRealRedis(t *testing.T)         { testScenarios(t, run.Live, servertest.RealRedis(t)) }

func testScenarios(t *testing.T, engine run.Engine, program string) {
	t.Parallel()
	runner := newRunner(t, program)
	names := slices.DeleteFunc(scenario.BuiltIn(), func(name string) bool {
		needsReplica := slices.ContainsFunc(builtIn(t, name, engine).Scenario.Faults, func(f nemesis.Fault) bool { return f.Do == nemesis.Failover })
		return (needsReplica || builtIn(t, name, engine).Scenario.Topology != "") && program == "embedded"
	})
	pending := slices.Repeat(names, *repeat)
	// A stalled machine may add a limit or hide a finding, so a live run gets more chances. It may never add a violation.
	for try := 1; len(pending) > 0; try++ {
		missed := make(chan string, len(pending))
		crowdsApart(t, pending, func(t *testing.T, name string) {
			if miss := playScenario(t, runner, builtIn(t, name, engine)); miss != "" {
				require.False(t, engine == run.Sim || *repeat > 1 || try == run.LiveTries, miss)
				t.Logf("try %d of %d missed: %s", try, run.LiveTries, miss)
				missed <- name
			}
		})
		for pending = nil; len(missed) > 0; {
			pending = append(pending, <-missed)
		}
	}
}

// crowdsApart runs scripts together and then crowds one by one, since a crowd keeps a script's short lease from being granted.
func crowdsApart(t *testing.T, names []string, test func(t *testing.T, name string)) {
	var scripts, crowds []string
	for _, name := range names {
		if w := builtIn(t, name, run.Sim).Scenario.Workload; w.Script == nil && w.Contention == nil {
			crowds = append(crowds, name)
		} else {
			scripts = append(scripts, name)
		}
	}
	together(t, 8, scripts, test)
	together(t, 1, crowds, test)
}

// playScenario fails on a violation that the scenario does not expect, and describes any other difference.
func playScenario(t *testing.T, runner *run.Runner, req run.Request) (miss string) {
	expected := slices.SortedFunc(slices.Values(req.Scenario.Expect), func(a, b scenario.Expectation) int {
		return strings.Compare(a.String(), b.String())
	})
	res, err := runner.Confirmed(t.Context(), req)
	require.NoError(t, err)
	found := res.Harms()
	require.Subset(t, expected, violations(found), "%+v", res.Findings)
	checkSaved(t, res)
	if req.Scenario.Storm != nil || req.Scenario.Workload.Contention != nil {
		expected, found = violations(expected), violations(found)
	}
	if slices.Equal(expected, found) && res.VerdictOn(checker.Limit) != checker.Inconclusive {
		return ""
	}
	return fmt.Sprintf("expected %v, found %v with doubts %q", expected, found, res.Doubts)
}

// checkSaved asserts that the history's file gives the run's findings.
func checkSaved(t *testing.T, res result.Result) {
	var file bytes.Buffer
	require.NoError(t, history.Write(&file, res.History))
	saved, err := history.Read(&file, "saved")
	require.NoError(t, err)
	assert.Equal(t, res.HistoryHash, saved.Hash())
	assert.Subset(t, result.Judge(t.Context(), saved, result.KeepNothing).Harms(), res.Harms())
}

func TestTheReferenceSurvivesEachFlawedScenario(t *testing.T) {
	t.Parallel()
	runner := newRunner(t, "")
	flawed := slices.DeleteFunc(scenario.BuiltIn(), func(name string) bool { return len(violations(builtIn(t, name, run.Sim).Scenario.Expect)) == 0 })
	require.NotEmpty(t, flawed)
	crowdsApart(t, slices.Repeat(flawed, *repeat), func(t *testing.T, name string) {
		for _, engine := range []run.Engine{run.Sim, run.Live} {
			req := builtIn(t, name, engine)
			req.Lock = find(t, "reference")
			res, err := runner.Confirmed(t.Context(), req)
			require.NoError(t, err)
			assert.Empty(t, violations(res.Harms()), "%s: %+v", engine, res.Findings)
		}
	})
}

func TestAFlashSaleSellsItsStockOnlyUnderALock(t *testing.T) {
	t.Parallel()
	runner, req := newRunner(t, ""), builtIn(t, "flash-sale", run.Sim)
	sale := req.Scenario.Workload.Sale
	res, err := runner.Run(t.Context(), req)
	require.NoError(t, err)
	stats := res.Stats
	assert.Equal(t, sale.Buyers, stats.Buys)
	assert.EqualValues(t, sale.Stock, stats.Sold)
	assert.Equal(t, 1, stats.PeakInStore)
	assert.Equal(t, stats.Grants, stats.ReachedStore)
	assert.Zero(t, *stats.Left)
	stock := sale.Stock
	for _, e := range res.History.Events {
		if e.F == history.Command && e.Detail.Node == history.Store {
			if e.Detail.Call == "write" {
				stock--
			}
			require.EqualValues(t, stock, e.Value, "what the store's commands read and wrote")
		}
	}

	req.Lock = find(t, "flawed/none")
	res, err = runner.Run(t.Context(), req)
	require.NoError(t, err)
	assert.Contains(t, res.Harms(), scenario.Expectation{Anomaly: checker.Oversold, Severity: checker.Violation})
	assert.Greater(t, res.Stats.PeakInStore, 1)
}

func TestAShortLeaseOverlapsAndALongOneStalls(t *testing.T) {
	t.Parallel()
	all, err := newRunner(t, "").Repeat(t.Context(), builtIn(t, "ttl-dilemma", run.Sim), []time.Duration{50 * time.Millisecond, 30 * time.Second}, 3, func(run.Request) string { return "" })
	require.NoError(t, err)
	short, long := all.TTLs[0], all.TTLs[1]
	assert.Equal(t, 3, short.Runs)
	assert.Greater(t, short.Overlaps, short.Holds/3)
	assert.Zero(t, long.Overlaps)
	assert.Less(t, short.MaxStall, time.Second)
	assert.GreaterOrEqual(t, long.MeanStall, 29*time.Second)
}
