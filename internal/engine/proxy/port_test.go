package proxy

import (
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPortsRestAndThenServeAgain(t *testing.T) {
	const rest, listeners = 300, 1500
	pool := &portPool{rest: rest}
	lastUse := map[string]int{}
	for i := range listeners {
		l, err := pool.listen()
		require.NoError(t, err)
		if last, used := lastUse[l.Addr().String()]; used {
			require.Greater(t, i-last, rest)
		}
		lastUse[l.Addr().String()] = i
		require.NoError(t, l.Close())
	}
	assert.Less(t, len(lastUse), listeners/2, "rested ports are used again")
}

func TestARestedPortThatIsTakenIsPassedOver(t *testing.T) {
	stranger, err := net.Listen("tcp", anyPort)
	require.NoError(t, err)
	defer func() { _ = stranger.Close() }()
	pool := &portPool{}
	pool.retire(stranger.Addr().String())
	l, err := pool.listen()
	require.NoError(t, err)
	assert.NotEqual(t, stranger.Addr(), l.Addr())
	assert.NoError(t, l.Close())
}
