package run_test

import (
	"cmp"
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9/logging"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/catalog"
	"github.com/lockrig/lockrig/internal/engine/live"
	"github.com/lockrig/lockrig/internal/engine/sim"
	"github.com/lockrig/lockrig/internal/result"
	"github.com/lockrig/lockrig/internal/run"
	"github.com/lockrig/lockrig/internal/scenario"
	"github.com/lockrig/lockrig/lock"
)

var (
	repeat = flag.Int("repeat", 1, "run each built-in scenario this often; above 1, at full size and with no second chance")
	seeds  = flag.Int("seeds", 3, "replay this many seeds of each lock")
)

func TestMain(m *testing.M) {
	if sim.IsWorker() {
		sim.Main(func(name string) lock.Factory {
			if entry, ok := catalog.Find(name); ok {
				return entry.Factory
			}
			return testLocks[name]
		})
	}
	logging.Disable()
	os.Exit(m.Run())
}

func newRunner(t testing.TB, program string) *run.Runner {
	r := run.New(live.Config{Program: program})
	t.Cleanup(func() { require.NoError(t, r.Close()) })
	return r
}

func find(t testing.TB, name string) *run.Lock {
	if factory, ok := testLocks[name]; ok {
		return run.InProcess(name, factory)
	}
	l, err := run.BuiltIn(name)
	require.NoError(t, err)
	return l
}

func request(t testing.TB, engine run.Engine, yaml string) run.Request {
	s, err := scenario.Read(strings.NewReader(yaml), "test")
	require.NoError(t, err)
	return run.Request{Lock: find(t, cmp.Or(s.Lock, "reference")), Scenario: s, Engine: engine, Keep: result.KeepHistory}
}

// together runs subtests at once. Live runs mostly wait, so t.Parallel's one for each core would be slow.
func together(t *testing.T, width int, names []string, test func(t *testing.T, name string)) {
	var group errgroup.Group
	group.SetLimit(width)
	for _, name := range names {
		group.Go(func() error {
			t.Run(name, func(t *testing.T) { test(t, name) })
			return nil
		})
	}
	_ = group.Wait()
}

// outcomes lists a client's completions, such as "acquire ok".
func outcomes(h *history.History, client string) (all []string) {
	for _, e := range h.Events {
		if e.Process == client && e.Type != history.Invoke {
			all = append(all, e.F.String()+" "+e.Type.String())
		}
	}
	return all
}
