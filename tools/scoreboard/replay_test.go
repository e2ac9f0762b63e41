//go:build adapters

package main

import (
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockrig/lockrig/checker"
)

var times = flag.Int("times", 0, "replay each violation this often, and demand it every time")

func TestCounterexamplesStillShowTheirFindings(t *testing.T) {
	program, err := buildLockrig(t.Context(), t.TempDir())
	require.NoError(t, err)
	v := verifier{lockrig: program}
	replayed := map[[2]string]bool{}
	for _, target := range everyTarget(t) {
		r, err := target.load()
		require.NoError(t, err)
		if r == nil {
			continue
		}
		for _, f := range r.Findings {
			violation, alike := f.Severity == checker.Violation, [2]string{target.ID, string(f.Anomaly)}
			if violation {
				alike[1] += "/" + f.CauseID
			}
			// The page links to the first of each kind.
			if f.Counterexample == "" || replayed[alike] && *times == 0 || !violation && *times > 0 {
				continue
			}
			replayed[alike] = true
			t.Run(target.String()+"/"+f.Counterexample, func(t *testing.T) {
				// A violation's window is narrow, so it has the machine to itself.
				if !violation {
					t.Parallel()
				}
				var tries, shown int
				// A live run may miss, as when a stall ends a lease early.
				for ; tries < *times || shown == 0 && tries < replayTries; tries++ {
					res, err := v.replay(t.Context(), target, f, path.Join(target.dir(), f.Counterexample))
					require.NoError(t, err)
					if f.isIn(res) {
						shown++
					} else if violation && res.Verdict == checker.Pass {
						assert.NotEmpty(t, res.Missed, "a replay that misses reads as a plain pass")
					}
				}
				t.Logf("shown %d times in %d", shown, tries)
				assert.Equal(t, max(*times, 1), shown, "%+v", f.kind)
			})
		}
	}
}

// loseFirstPort makes each program's first redis-server find its port taken, as one can on a busy machine.
func loseFirstPort(t *testing.T) {
	server, err := exec.LookPath("redis-server")
	require.NoError(t, err)
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = taken.Close() })
	script := fmt.Sprintf(`#!/bin/sh
mkdir "$0.$PPID" 2>/dev/null && set -- "$@" --port %d
exec "$REAL_SERVER" "$@"
`, taken.Addr().(*net.TCPAddr).Port)
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "redis-server"), []byte(script), 0o755))
	t.Setenv("REAL_SERVER", server)
	t.Setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH"))
}

func TestProgramsReproduce(t *testing.T) {
	proofs, err := loadProofs()
	require.NoError(t, err)
	loseFirstPort(t)
	for _, p := range proofs {
		t.Run(path.Base(p.Program), func(t *testing.T) {
			t.Parallel()
			assert.NoError(t, p.run(t.Context()))
		})
	}
}
