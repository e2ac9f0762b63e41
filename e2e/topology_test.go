//go:build linux

package e2e

import (
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockrig/lockrig/internal/engine/server/servertest"
	"github.com/lockrig/lockrig/internal/engine/topology"
	"github.com/lockrig/lockrig/nemesis"
)

func TestNoServerOfATopologyOutlivesASIGKILL(t *testing.T) {
	t.Parallel()
	s := start(t, "run", scenarioFile(t, longSale), "--topology", "sentinel", "--server", servertest.RealRedis(t))
	s.awaitEvent(sold)
	require.Len(t, s.children(isServer), 7, "the first server, a primary, its replica, three sentinels and the store")
	s.assertChildrenHoldTheLifeline()
	s.signal(syscall.SIGKILL)
	s.ends(-1)
}

func TestATopologyNeedsARealServer(t *testing.T) {
	t.Parallel()
	start(t, "verify", "reference", "--topology", "cluster", "--server", "embedded").ends(2, "redis-server")
}

func TestARunningSentinelOrClusterIsWitnessedAndLeftAlone(t *testing.T) {
	t.Parallel()
	for _, kind := range []nemesis.Topology{nemesis.Sentinel, nemesis.Cluster} {
		theirs, err := topology.Start(t.Context(), servertest.RealRedis(t), kind)
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, theirs.Close()) })
		endpoints := theirs.Endpoints()
		url := "redis://" + endpoints[slices.IndexFunc(endpoints, func(e topology.Endpoint) bool { return e.Seed })].Names[0]

		s := start(t, "run", scenarioFile(t, handover), "--redis", url).ends(0)
		assert.Contains(t, filesIn(t, s.dir)[s.history()], seenByWitness)
		assert.Contains(t, filesIn(t, s.dir)[s.history()], `"topology":"`+string(kind)+`"`)
		start(t, "run", string(kind)+"-failover", "--redis", url).ends(2, "cannot do the fault")
		assert.NoError(t, theirs.Check(t.Context()))
	}
}
