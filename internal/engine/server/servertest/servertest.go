// Package servertest finds a real server for tests.
package servertest

import (
	"os"
	"os/exec"
	"testing"
)

// RealRedis returns the program named by $LOCKRIG_TEST_SERVER, or else
// redis-server or valkey-server from PATH. If there is none it skips the test,
// or fails it when $CI is set.
func RealRedis(t testing.TB) string {
	t.Helper()
	if program := os.Getenv("LOCKRIG_TEST_SERVER"); program != "" {
		return program
	}
	for _, name := range []string{"redis-server", "valkey-server"} {
		if program, err := exec.LookPath(name); err == nil {
			return program
		}
	}
	const missing = "this test needs redis-server or valkey-server on PATH"
	if os.Getenv("CI") != "" {
		t.Fatal(missing)
	}
	t.Skip(missing)
	return ""
}
