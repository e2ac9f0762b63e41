package live

import (
	"io"
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockrig/lockrig/internal/engine/proxy"
)

func TestAListenerRefusesUntilEveryFaultIsOver(t *testing.T) {
	first, err := proxy.Listen()
	require.NoError(t, err)
	l := newListener(first)
	defer l.close()
	l.start(func(from net.Listener) {
		for conn, err := from.Accept(); err == nil; conn, err = from.Accept() {
			_, _ = io.WriteString(conn, "hello")
			_ = conn.Close()
		}
	})
	one, err := l.refuse()
	require.NoError(t, err)
	other, err := l.refuse()
	require.NoError(t, err)
	require.NoError(t, one())
	_, err = net.Dial("tcp", l.addr)
	assert.Error(t, err)

	require.NoError(t, other())
	conn, err := net.Dial("tcp", l.addr)
	require.NoError(t, err)
	defer func() { _ = conn.Close() }()
	heard, _ := io.ReadAll(conn)
	assert.Equal(t, "hello", string(heard))
}
