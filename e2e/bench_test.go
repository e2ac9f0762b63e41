//go:build linux

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const release = "0a3c83b"

// BenchmarkBesideTheRelease times whole commands of this tree and of the release, in turn. The
// Python adapter is the one that the release's init writes; "make -C adapter setup" installs its library.
func BenchmarkBesideTheRelease(b *testing.B) {
	dir := b.TempDir()
	shell := func(script string) {
		out, err := exec.Command("sh", "-ec", script, "sh", dir).CombinedOutput()
		require.NoError(b, err, string(out))
	}
	shell(`git -C .. archive ` + release + ` | tar -x -C "$1"; cd "$1"; go build -o released ./cmd/lockrig; ./released init python`)
	current, err := binary()
	require.NoError(b, err)
	python, err := filepath.Abs("../adapter/redis-py/.venv/bin/python")
	require.NoError(b, err)
	if _, err := os.Stat(python); err != nil {
		b.Skip(err)
	}
	// The flaw is a release that checks the owner and deletes in two commands.
	shell(`cd "$1"; sed -E 's/self\.redis\.eval\(RELEASE, 1, ([a-z_.]+), ([a-z_.]+)\)/(self.redis.get(\1) == \2.encode() and self.redis.delete(\1))/' lockrig-adapter/adapter.py >flawed.py
		! cmp -s flawed.py lockrig-adapter/adapter.py`)

	for _, c := range []struct {
		name, verdict string
		args, sooner  []string
	}{
		{"reference", "PASS", []string{"reference"}, nil},
		{"python-pass", "PASS", []string{"--exec", python + " lockrig-adapter/adapter.py"}, nil},
		{"python-first-failure", "FAIL", []string{"--exec", python + " flawed.py"}, []string{"--fail-fast"}},
	} {
		b.Run(c.name, func(b *testing.B) {
			verify := func(program string, more ...string) time.Duration {
				cmd := exec.Command(program, append(append([]string{"verify"}, c.args...), more...)...)
				cmd.Dir = dir
				began := time.Now()
				out, _ := cmd.Output()
				require.True(b, strings.HasPrefix(string(out), c.verdict), string(out))
				return time.Since(began)
			}
			var before, now time.Duration
			for b.Loop() {
				before += verify("./released")
				now += verify(current, c.sooner...)
			}
			b.ReportMetric(before.Seconds()/float64(b.N), "s-released")
			b.ReportMetric(now.Seconds()/float64(b.N), "s-now")
			b.ReportMetric(float64(now)/float64(before), "×released")
		})
	}
}
