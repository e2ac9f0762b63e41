//go:build linux && adapters

package e2e

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockrig/lockrig/checker"
)

// findingLines has a line for each violation and avoidable warning: "ANOMALY SEVERITY CAUSE TRIGGER REPEATED/REPLAYS SENDER: COMMAND".
func findingLines(t *testing.T, s *session) (verdict checker.Verdict, lines string) {
	<-s.exited
	var r struct {
		Verdict  checker.Verdict
		Findings []struct {
			checker.Finding
			Trigger           string
			Replays, Repeated int
		}
	}
	require.NoError(t, json.Unmarshal(s.stdout.Bytes(), &r), s.output())
	for _, f := range r.Findings {
		if f.Severity == checker.Violation || f.Avoidable == checker.Avoidable {
			lines += fmt.Sprintf("%s %s %s %s %d/%d %s: %s\n",
				f.Anomaly, f.Severity, f.CauseID, f.Trigger, f.Repeated, f.Replays, f.SentBy, f.Command)
		}
	}
	return r.Verdict, lines
}

// Each lock of testdata/reported.py has a bug that was reported against a real library. Most take a whole search.
func TestAwkwardBugsOfRealLibrariesAreFound(t *testing.T) {
	testdata, err := filepath.Abs("testdata")
	require.NoError(t, err)
	output, err := exec.CommandContext(t.Context(), "make", "-C", "../adapter", "setup-redis-py").CombinedOutput()
	require.NoError(t, err, "%s", output)
	python := filepath.Join(testdata, "../../adapter/redis-py/.venv/bin/python")

	for _, c := range []struct {
		lock, command string
		// finds are patterns for findingLines, and never is one that must not match.
		finds []string
		never string
	}{
		{lock: "GuardedDel", command: "verify", finds: []string{`wrong-owner-delete violation unchecked-delete .* release: DEL`}},
		{lock: "SharedSeed", command: "verify --fail-fast", finds: []string{`wrong-owner-delete violation shared-token none 5/5`}},
		{lock: "FairQueue", command: "verify --fail-fast", finds: []string{`unavailable violation stale-queue-entry .*: RPUSH`}},
		{lock: "FairQueue fixed", command: "verify", never: "violation"},
		{lock: "LostWakeUp", command: "verify", finds: []string{`unavailable violation release-missed .*: BLPOP`}},
		{lock: "CountsTheWait", command: "verify", finds: []string{`late-grant warning deadline-counts-the-wait`}, never: "violation"},
		{lock: "SlowExtend", command: "run $/slow-extend.yaml", finds: []string{`late-grant warning extend-time-unchecked`}},
		{lock: "SlowExtend", command: "verify", finds: []string{`late-grant warning extend-time-unchecked`}, never: "violation"},
		{lock: "ZombieReader", command: "run $/zombie.yaml", finds: []string{`never-freed violation renewed-by-others .* B's background work`}},
		{lock: "ZombieReader", command: "verify --fail-fast", finds: []string{`never-freed violation renewed-by-others`}},
		{lock: "ZombieReader fixed", command: "run $/zombie.yaml", never: "violation"},
		{lock: "FallsBehind", command: "verify --accept silent-loss", finds: []string{`dropped-lease \w+ renewal-lags`}},
		{lock: "FallsBehind fixed", command: "run $/steady-lag.yaml", never: "dropped-lease"},
		{lock: "Hoards", command: "verify --accept silent-loss", finds: []string{`never-freed violation ttl-too-long .* background work`}},
		{lock: "Retakes", command: "run $/come-and-gone.yaml", finds: []string{`silent-loss violation renewal-retakes-key`}},
		{lock: "Retakes", command: "verify", finds: []string{`violation renewal-retakes-key`, `violation loss-not-signalled`}},
	} {
		args := strings.Fields(strings.ReplaceAll(c.command, "$", testdata))
		t.Run(c.lock+"/"+args[0], func(t *testing.T) {
			verdict, lines := findingLines(t, start(t, append(args, "--json", "--exec", python+" "+testdata+"/reported.py "+c.lock)...))
			for _, pattern := range c.finds {
				assert.Regexp(t, pattern, lines)
			}
			if c.never != "" {
				assert.NotRegexp(t, c.never, lines)
				assert.NotEqual(t, checker.Inconclusive, verdict)
			}
		})
	}
}

func TestAnAwkwardRaceThatTheSimulatorFindsRepeatsOnRedis(t *testing.T) {
	s := start(t, "verify", "flawed/get-then-set", "--engine", "sim", "--ttl", "250ms")
	saved := filepath.Join(s.ends(1).dir, "lockrig-out", "flawed-get-then-set", "double-holder.yaml")
	for range 10 {
		again := start(t, "run", saved, "--engine", "live", "--json")
		_, lines := findingLines(t, again)
		assert.Contains(t, lines, "double-holder violation check-then-set")
		assert.NotContains(t, again.output(), "the earlier ones missed")
	}
}
