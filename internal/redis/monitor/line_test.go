package monitor

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMonitorLineForms(t *testing.T) {
	line, err := Parse(`1700000000.000001 [12 [::1]:5000] "SET" "a] \"b" "\xff\n\\" ""`)
	require.NoError(t, err)
	assert.Equal(t, Line{
		At: time.UnixMicro(1700000000000001), DB: 12, Peer: "[::1]:5000", Args: []string{"SET", `a] "b`, "\xff\n\\", ""},
	}, line)

	for _, bad := range []string{"", "OK", `1.0 [0 lua]`, `x [0 lua] "GET"`, `1.0 [0 lua] "GET`, `1.0 [0 lua] "GET" k`} {
		_, err := Parse(bad)
		assert.ErrorIs(t, err, ErrLine, bad)
	}
}

func TestTTLDoesNotOverflow(t *testing.T) {
	assert.Greater(t, ttlOf("EX", "9000000000000000", time.Now()), 100*365*24*time.Hour)
}
