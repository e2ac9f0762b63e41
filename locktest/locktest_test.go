package locktest_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/internal/catalog"
	"github.com/lockrig/lockrig/lock"
	"github.com/lockrig/lockrig/locktest"
	"github.com/lockrig/lockrig/workload"
)

// TestSubject is a user's test. The tests below run it in a process of its own, since it is meant to fail.
func TestSubject(t *testing.T) {
	name := os.Getenv("SUBJECT_LOCK")
	if name == "" {
		t.Skip("run by the other tests")
	}
	entry, _ := catalog.Find(name)
	factory := entry.Factory
	options := []locktest.Option{locktest.TTL(250 * time.Millisecond), locktest.Shard(1, 1000), locktest.Dir(os.Getenv("SUBJECT_DIR"))}
	if os.Getenv("SUBJECT_BY_ADDRESS") != "" {
		factory = func(env lock.Env) (lock.Locker, error) {
			env.Nodes[0].Options = &redis.Options{Addr: env.Nodes[0].Addr, MaxRetries: -1, DialerRetries: 1}
			return entry.Factory(env)
		}
	} else {
		options = append(options, locktest.Engine("sim"))
	}
	if entry.Flaw != "" && entry.Threads {
		options = append(options, locktest.Threads())
	}
	if entry.Flaw != "" && entry.Clock {
		options = append(options, locktest.Clock())
	}
	t.Run("my lock (v2)", func(t *testing.T) { locktest.Verify(t, factory, options...) })
}

func runSubject(t *testing.T, pattern string, env ...string) (output string, passed bool) {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run="+pattern)
	cmd.Env = append(os.Environ(), env...)
	out, err := cmd.CombinedOutput()
	return string(out), err == nil
}

func TestAViolationIsToldSavedAndReplayed(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	out, passed := runSubject(t, "^TestSubject$", "SUBJECT_LOCK=flawed/plain-del", "SUBJECT_DIR="+dir)
	require.False(t, passed, out)
	assert.Contains(t, out, "--- FAIL: TestSubject/my_lock_(v2)/search/wrong-owner-delete")
	assert.Contains(t, out, "without checking the owner")
	assert.Contains(t, out, "wrong-owner-delete:none")
	assert.FileExists(t, filepath.Join(dir, "wrong-owner-delete.yaml"))

	const onlySaved = "^TestSubject$/./^saved$"
	out, passed = runSubject(t, onlySaved, "SUBJECT_LOCK=flawed/plain-del", "SUBJECT_DIR="+dir)
	assert.False(t, passed, out)
	assert.Contains(t, out, "--- FAIL: TestSubject/my_lock_(v2)/saved/wrong-owner-delete")
	out, passed = runSubject(t, onlySaved, "SUBJECT_LOCK=reference", "SUBJECT_DIR="+dir)
	assert.True(t, passed, out)
	assert.Contains(t, out, "--- PASS: TestSubject/my_lock_(v2)/saved/wrong-owner-delete")
}

func TestASavedScenarioWhoseFaultNeverFiresIsSkipped(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	const secondCommand = `
workload: {script: {A: [acquire, release]}}
faults: [{do: drop-request, client: A, call: release, command: 2}]`
	require.NoError(t, os.WriteFile(filepath.Join(dir, "old.yaml"), []byte(secondCommand), 0o600))
	out, passed := runSubject(t, "^TestSubject$/./^saved$", "SUBJECT_LOCK=reference", "SUBJECT_DIR="+dir)
	assert.True(t, passed, out)
	assert.Contains(t, out, "--- SKIP: TestSubject/my_lock_(v2)/saved/old")
	assert.Contains(t, out, "drop-request")
}

func TestRunReturnsALimitAndDoesNotFailOnIt(t *testing.T) {
	findings := locktest.Run(t, lock.Reference, locktest.Scenario{Workload: workload.Spec{Script: workload.Script{
		{Client: "A", Steps: workload.Steps("acquire, work 2ttl, release")},
		{Client: "B", Steps: workload.Steps("after A acquires, poll, release")},
	}}})
	require.Len(t, findings, 1)
	assert.Equal(t, checker.DoubleHolder, findings[0].Anomaly)
	assert.Equal(t, checker.Limit, findings[0].Severity)
}

func TestALockThatTakesOnlyAnAddressIsVerifiedLive(t *testing.T) {
	t.Parallel()
	out, passed := runSubject(t, "^TestSubject$", "SUBJECT_LOCK=flawed/blind-extend", "SUBJECT_DIR="+t.TempDir(), "SUBJECT_BY_ADDRESS=1")
	assert.False(t, passed, out)
	assert.Contains(t, out, "search/wrong-owner-extend")
}

func TestThreadsAndClocksAreTestedByOption(t *testing.T) {
	t.Parallel()
	for name, says := range map[string]string{"flawed/token-in-field": "threads share it", "flawed/setnx-getset": "clock was 100ms ahead"} {
		out, passed := runSubject(t, "^TestSubject$", "SUBJECT_LOCK="+name, "SUBJECT_DIR="+t.TempDir())
		assert.False(t, passed, out)
		assert.Contains(t, strings.Join(strings.Fields(out), " "), says)
	}
}
