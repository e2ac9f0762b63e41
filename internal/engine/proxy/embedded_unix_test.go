//go:build unix

package proxy

import (
	"net"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// useUpDescriptors leaves room for one more until the test ends.
func useUpDescriptors(t *testing.T) {
	var limit syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 128, Max: limit.Max}))
	t.Cleanup(func() { assert.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)) })
	var last *os.File
	for {
		file, err := os.Open(os.DevNull)
		if err != nil {
			require.NoError(t, last.Close())
			return
		}
		t.Cleanup(func() { _ = file.Close() })
		last = file
	}
}

func TestCloseReportsALowFileLimit(t *testing.T) {
	link := open(t, Embedded(), startEcho(t, "a"))
	useUpDescriptors(t)
	failure := &link.route.(*embeddedRoute).failure
	require.Eventually(t, func() bool {
		if conn, err := net.Dial("tcp", link.Addr()); err == nil {
			t.Cleanup(func() { _ = conn.Close() })
		}
		return failure.cause.Load() != nil
	}, patience, 5*time.Millisecond)
	assert.ErrorContains(t, link.Close(), "too many open files")
}
