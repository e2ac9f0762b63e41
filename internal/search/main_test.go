package search

import (
	"os"
	"testing"

	"github.com/redis/go-redis/v9/logging"
	"github.com/stretchr/testify/require"

	"github.com/lockrig/lockrig/internal/engine/live"
	"github.com/lockrig/lockrig/internal/run"
)

func TestMain(m *testing.M) {
	run.ServeIfWorker()
	logging.Disable()
	os.Exit(m.Run())
}

var correctLocks = []string{"reference", "renewing", "fenced", "redlock", "redislock"}

func newRunner(t testing.TB, program string) *run.Runner {
	r := run.New(live.Config{Program: program})
	t.Cleanup(func() { require.NoError(t, r.Close()) })
	return r
}

func builtIn(t testing.TB, name string) *run.Lock {
	l, err := run.BuiltIn(name)
	require.NoError(t, err)
	return l
}
