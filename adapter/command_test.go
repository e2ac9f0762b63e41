//go:build adapters

package adapter_test

import (
	"bytes"
	"encoding/json"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/internal/result"
)

// program is the lockrig command, built once for all tests.
var program string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "lockrig")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	program = filepath.Join(dir, "lockrig")
	if output, err := exec.Command("go", "build", "-o", program, "../cmd/lockrig").CombinedOutput(); err != nil {
		log.Panicf("%v\n%s", err, output)
	}
	m.Run()
}

// An outcome is how one lockrig command ended. Its Result is empty after a set-up error.
type outcome struct {
	result.Result
	status     int
	complaints string
}

func lockrig(t *testing.T, dir string, args ...string) outcome {
	var complaints bytes.Buffer
	cmd := exec.CommandContext(t.Context(), program, append(args, "--json")...)
	cmd.Dir, cmd.Stderr = dir, &complaints
	output, err := cmd.Output()
	require.NotNil(t, cmd.ProcessState, "%v", err)
	o := outcome{status: cmd.ProcessState.ExitCode(), complaints: complaints.String()}
	if len(output) > 0 {
		require.NoError(t, json.Unmarshal(output, &o.Result), "%s", output)
	}
	return o
}

func (o outcome) anomalies(severity checker.Severity) (found []checker.Anomaly) {
	for _, f := range o.Findings {
		if f.Severity == severity {
			found = append(found, f.Anomaly)
		}
	}
	return found
}

// wayward writes an adapter that notes its process id, logs a line, and then runs
// onStart. It answers init, and runs onCall for anything else.
func wayward(t *testing.T, onStart, onCall string) (dir string) {
	dir = t.TempDir()
	script := `echo $$ >>pids
echo 'last words' >&2
` + onStart + `
while read -r line; do
	id=${line#*'"id":'}
	id=${id%%[!0-9]*}
	case $line in
	*'"op":"init"'*) echo "{\"id\":$id,\"result\":\"ok\"}" ;;
	*) ` + onCall + ` ;;
	esac
done
`
	const scenario = "lockrig: 1\nttl: 250ms\nworkload: {script: {A: [acquire, work 1ms, release]}}\n"
	require.NoError(t, os.WriteFile(filepath.Join(dir, "adapter.sh"), []byte(script), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "once.yaml"), []byte(scenario), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "paused.yaml"), []byte(scenario+"faults: [{do: pause, client: A, call: work, for: 1m}]\n"), 0o600))
	return dir
}

// states has the first letter of the state of each of an adapter's processes that is still there, zombies aside.
func states(dir string) (letters string) {
	pids, _ := os.ReadFile(filepath.Join(dir, "pids"))
	for pid := range strings.FieldsSeq(string(pids)) {
		// ps fails if there is no such process.
		state, _ := exec.Command("ps", "-o", "stat=", "-p", pid).Output()
		if state = bytes.TrimSpace(state); len(state) > 0 && state[0] != 'Z' {
			letters += string(state[0])
		}
	}
	return letters
}

func assertNoneLeft(t *testing.T, dir string) {
	assert.FileExists(t, filepath.Join(dir, "pids"))
	assert.EventuallyWithT(t, func(c *assert.CollectT) { assert.Empty(c, states(dir)) }, patience, 10*poll)
}

const (
	waywardExec = "sh adapter.sh"
	// linger starts a child, which has to go with its parent.
	linger = "sleep 600 & echo $! >>pids; wait"
)

func TestABrokenAdapterIsASetUpError(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ onStart, onCall, quoted string }{
		"will not start":   {onStart: "exit 7", quoted: "exit status 7"},
		"chatters":         {onStart: "echo 'Welcome to my lock'; " + linger, quoted: "Welcome to my lock"},
		"answers nonsense": {onCall: `echo "{\"id\":$id,\"result\":\"maybe\"}"; ` + linger, quoted: `"result":"maybe"`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := wayward(t, c.onStart, c.onCall)
			o := lockrig(t, dir, "verify", "--exec", waywardExec)
			assert.Equal(t, 2, o.status)
			assert.Empty(t, o.Findings)
			assert.Contains(t, o.complaints, c.quoted)
			assert.Contains(t, o.complaints, "last words")
			assertNoneLeft(t, dir)
		})
	}
}

func TestAnAdapterThatHangsOrDiesIsAWarning(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		onCall        string
		said, command []string
	}{
		"hangs":           {linger, []string{"acquire", "15s"}, []string{"run", "once.yaml"}},
		"dies":            {"exit 7", []string{"exit status 7", "last words"}, []string{"run", "once.yaml"}},
		"dies, in verify": {"exit 7", []string{"exit status 7", "last words"}, []string{"verify"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := wayward(t, "", c.onCall)
			o := lockrig(t, dir, append(c.command, "--exec", waywardExec)...)
			assert.Equal(t, checker.Inconclusive, o.Verdict, o.complaints)
			assert.Empty(t, o.anomalies(checker.Violation))
			require.Equal(t, []checker.Anomaly{checker.Crash}, o.anomalies(checker.Warning))
			for _, said := range c.said {
				assert.Contains(t, o.Findings[0].Summary, said)
			}
			assertNoneLeft(t, dir)
		})
	}
}

func TestAPausedAdapterEndsWithLockrig(t *testing.T) {
	t.Parallel()
	for _, signal := range []os.Signal{os.Interrupt, os.Kill} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			dir := wayward(t, "", `echo "{\"id\":$id,\"result\":\"ok\"}"`)
			cmd := exec.CommandContext(t.Context(), program, "run", "paused.yaml", "--exec", waywardExec)
			cmd.Dir = dir
			require.NoError(t, cmd.Start())
			require.Eventually(t, func() bool { return strings.Contains(states(dir), "T") }, patience, 10*poll)
			require.NoError(t, cmd.Process.Signal(signal))
			assert.Error(t, cmd.Wait())
			assertNoneLeft(t, dir)
		})
	}
}
