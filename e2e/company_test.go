//go:build linux

package e2e

import (
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockrig/lockrig/internal/engine/server/servertest"
)

func TestTwoRunsAtOnceDoNotMeet(t *testing.T) {
	t.Parallel()
	holder := start(t, "run", scenarioFile(t, longHold))
	holder.awaitEvent(granted)
	// The same lock, the same scenario name and the same folder.
	other := start(t, "run", scenarioFile(t, handover), "--out", holder.dir+"/lockrig-out", "--json").ends(0).result()
	assert.NotEqual(t, holder.history(), other.History)
	holder.signal(syscall.SIGINT)
	holder.ends(130, "interrupted")
	holder.historyProvesNothing()
	start(t, "check", other.History).ends(0)
}

func TestLaterSearchesKeepAnEarlierCounterexample(t *testing.T) {
	t.Parallel()
	out := t.TempDir()
	search := func(ttl string) *session {
		return start(t, "verify", "flawed/none", "--engine", "sim", "--ttl", ttl, "--out", out, "--json")
	}
	paths := []string{search("1s").ends(1).result().Findings[0].Scenario}
	before := filesIn(t, out)
	for _, s := range []*session{search("2s"), search("3s")} {
		path := s.ends(1).result().Findings[0].Scenario
		assert.NotContains(t, paths, path)
		paths = append(paths, path)
	}
	assert.Subset(t, filesIn(t, out), before)
	for _, path := range paths {
		start(t, "run", path, "--engine", "sim").ends(1, "violation")
	}
}

func TestEverythingListensOnLoopback(t *testing.T) {
	t.Parallel()
	const loopback = "0100007F:"
	// A failover adds a replica and its link.
	failover := longSale + "\nfaults:\n  - {do: failover, at: 9m}"
	for program, story := range map[string]string{"embedded": longSale, servertest.RealRedis(t): failover} {
		s := start(t, "run", scenarioFile(t, story), "--server", program)
		s.awaitEvent(sold)
		addrs := listeners(s.cmd.Process.Pid)
		for _, p := range descendants(s.cmd.Process.Pid) {
			addrs = append(addrs, listeners(p.pid)...)
		}
		require.Greater(t, len(addrs), 12, "a tap and a link for each of three clients and two servers, and the servers")
		for _, addr := range addrs {
			assert.True(t, strings.HasPrefix(addr, loopback), addr)
		}
		s.signal(syscall.SIGINT)
		s.ends(130)
	}
}
