//go:build linux && adapters

package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAwkwardDeploymentsThroughAnAdapter(t *testing.T) {
	locks, err := filepath.Abs("testdata/deployed.py")
	require.NoError(t, err)
	protocol, err := filepath.Abs("../internal/scaffold/templates/python")
	require.NoError(t, err)

	// Every shard runs the scripts, which have the threads and the clocks.
	const scripts, first = "verify --shard 1/1000", "verify --fail-fast"
	for _, c := range []struct {
		lock, command string
		status        int
		says          string
	}{
		{"TokenInField", scripts, 1, `"cause_id": ?"token-in-shared-field"`},
		{"ProcessToken", scripts, 1, `"cause_id": ?"threads-share-token"`},
		{"SetNXGetSet", scripts, 1, `clock was \S+ (ahead|behind).{1,300}"cause_id": ?"clocks-compared"`},
		{"CreepingWatchdog", first, 1, `"cause_id": ?"deadline-creeps"`},
		{"FallsBehind", first, 1, `"cause_id": ?"renewal-lags"`},
		{"ShieldsAcquire", first, 1, `"cause_id": ?"renewed-forever".*cancel@acquire`},
		{"Renewing", scripts, 0, `"not_covered": ?\[ ?\{ ?"what": ?"app"`},
		{"IgnoresOffset", scripts, 2, `must be on the clock with the offset.*until_ms`},
	} {
		t.Run(c.lock, func(t *testing.T) {
			args := append(strings.Fields(c.command), "--json", "--exec", "python3 -B "+locks+" "+c.lock)
			s := startAfter(t, "export PYTHONPATH="+protocol, args...)
			assert.Regexp(t, c.says, strings.Join(strings.Fields(s.ends(c.status).output()), " "))
		})
	}
}
