//go:build adapters

package main

import (
	"flag"
	"path"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockrig/lockrig/checker"
)

var replayAll = flag.Bool("all", false, "replay every limit and warning, and not only a library's first of each anomaly")

func TestCounterexamplesStillShowTheirFindings(t *testing.T) {
	program, err := buildLockrig(t.Context(), t.TempDir())
	require.NoError(t, err)
	v := verifier{lockrig: program}
	replayed := map[[3]string]bool{}
	for _, target := range everyTarget(t) {
		r, err := target.load()
		require.NoError(t, err)
		if r == nil {
			continue
		}
		for _, f := range r.Findings {
			alike := [3]string{target.ID, string(f.Anomaly), string(f.Severity)}
			if f.Counterexample == "" || replayed[alike] && f.Severity != checker.Violation && !*replayAll {
				continue
			}
			replayed[alike] = true
			t.Run(target.String()+"/"+f.Counterexample, func(t *testing.T) {
				// A violation's window is narrow, so it has the machine to itself.
				if f.Severity != checker.Violation {
					t.Parallel()
				}
				// A live run may miss, as when a stall ends a lease early.
				shown, err := v.repeats(t.Context(), target, f, path.Join(target.dir(), f.Counterexample), 5*replayTries)
				require.NoError(t, err)
				assert.True(t, shown, "%+v", f.kind)
			})
		}
	}
}

func TestProgramsReproduce(t *testing.T) {
	proofs, err := loadProofs()
	require.NoError(t, err)
	for _, p := range proofs {
		t.Run(path.Base(p.Program), func(t *testing.T) {
			t.Parallel()
			assert.NoError(t, p.run(t.Context()))
		})
	}
}
