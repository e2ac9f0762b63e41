//go:build linux && adapters

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockrig/lockrig/internal/engine/server"
	"github.com/lockrig/lockrig/internal/engine/server/servertest"
)

// The locks of testdata/locks.py are small, and each is of a kind that is easy to misjudge.
func TestEachAwkwardLockGetsItsRightAnswer(t *testing.T) {
	testdata, err := filepath.Abs("testdata")
	require.NoError(t, err)
	other, err := server.Launch(t.Context(), servertest.RealRedis(t))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, other.Close()) })

	for _, c := range []struct {
		lock, command string
		status        int
		says, never   string
	}{
		{"OwnServer", "verify", 3, "none of its commands reached", "PASS"},
		{"ReleaseThrows", "verify", 3, "no attribute 'tokn'", "PASS"},
		{"ExtendThrows", "verify", 3, "no attribute 'tokn'", "PASS"},
		{"WaitsForReplica", "verify", 3, "It sends WAIT", "never-freed"},
		{"Database3", "run release-race", 1, "wrong-owner-delete", "no witness"},
		{"SelectsAgain", "run $/twice.yaml --redis redis://" + other.Addr() + "/2", 0, "PASS", "judged from what clients saw"},
		{"WrongUnit", "run uncontended", 0, "1,000 times the lease", "violation\\)"},
		{"Transaction", "run $/refused-multi.yaml", 3, "did not fire", "wrong-owner-delete"},
		{"OneHash", "run double-submit --ttl 5s --server " + os.Getenv("LOCKRIG_TEST_REDIS8"), 0, "PASS", "false-success"},
		{"TakesOver", "verify --shard 1/8", 0, "PASS", "wrong-owner-delete"},
		{"ReleaseDoesNothing", "verify", 3, "did not let the next client in", "compare the token"},
		{"ExtendDeletes", "verify --fail-fast", 1, "extend .*deleted", "SET with NX and PX"},
		{"RepairsTTL", "verify", 1, "repeated 5 of 5", "PASS"},
	} {
		t.Run(c.lock, func(t *testing.T) {
			if strings.HasSuffix(c.command, "--server ") {
				t.Skip("fields with TTLs need Redis 8: set LOCKRIG_TEST_REDIS8")
			}
			args := strings.Fields(strings.ReplaceAll(c.command, "$", testdata))
			s := startAfter(t, "export OWN_SERVER=redis://"+other.Addr(), append(args, "--exec", "python3 "+testdata+"/locks.py "+c.lock)...)
			output := strings.Join(strings.Fields(s.ends(c.status).output()), " ")
			assert.Regexp(t, c.says, output)
			assert.NotRegexp(t, c.never, output)
		})
	}
}
