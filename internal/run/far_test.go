package run_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/internal/engine/live"
	"github.com/lockrig/lockrig/internal/engine/proxy"
	"github.com/lockrig/lockrig/internal/engine/server"
	"github.com/lockrig/lockrig/internal/engine/server/servertest"
	"github.com/lockrig/lockrig/internal/result"
	"github.com/lockrig/lockrig/internal/run"
)

// No timer is late here, and yet every try of a correct lock runs out of time.
func TestAServerTooFarForTheTTLIsNotAStuckLock(t *testing.T) {
	t.Parallel()
	theirs, err := server.Launch(t.Context(), servertest.RealRedis(t))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, theirs.Close()) })
	proxies := proxy.Embedded()
	t.Cleanup(func() { assert.NoError(t, proxies.Close()) })
	distance, err := proxies.Open(theirs.Addr())
	require.NoError(t, err)
	_, err = distance.Add(proxy.Toxic{Type: "latency", Attributes: map[string]any{"latency": 30}})
	require.NoError(t, err)
	runner := run.New(live.Config{Redis: []string{"redis://" + distance.Addr()}})
	t.Cleanup(func() { assert.NoError(t, runner.Close()) })

	req := request(t, run.Live, "lockrig: 1\nworkload: {script: {A: [acquire, release]}}")
	req.Scenario.TTL = 40 * time.Millisecond
	res, err := runner.Confirmed(t.Context(), req)
	require.NoError(t, err)
	assert.Equal(t, checker.Inconclusive, res.VerdictOn(checker.Violation), "%+v", res.Findings)
	assert.Equal(t, result.Stalled, res.Trouble.ID)
}
