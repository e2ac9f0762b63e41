package sim

import (
	"bytes"
	"io"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/lockrig/lockrig/internal/rig/loop"
)

// A conn is a client's socket. Its state is under the loop's lock.
type conn struct {
	loop *loop.Loop
	addr net.Addr
	out  *pipe
	in   bytes.Buffer
	// eof says that the other side has closed, and closed that this one has.
	eof, closed bool
	// reset says that the other side has reset it.
	reset bool
	// deadline is on the loop's clock, if hasDeadline.
	deadline    time.Duration
	hasDeadline bool
	// lateness keeps connections that share a deadline from waking together.
	lateness time.Duration
	changed  chan struct{}
}

// inbound is the conn as the tap writes to it.
type inbound struct{ *conn }

func (i inbound) Write(b []byte) {
	i.in.Write(b)
	i.signal()
}

func (i inbound) Close() {
	i.eof = true
	i.signal()
}

func (i inbound) Reset() {
	i.reset = true
	i.signal()
}

func (c *conn) signal() {
	select {
	case c.changed <- struct{}{}:
	default:
	}
}

func (c *conn) Read(b []byte) (int, error) {
	c.loop.Lock()
	defer c.loop.Unlock()
	for {
		var timeout *loop.Timer
		switch {
		case c.closed:
			return 0, c.failure("read", net.ErrClosed)
		case c.in.Len() > 0:
			return c.in.Read(b)
		case c.reset:
			return 0, c.failure("read", syscall.ECONNRESET)
		case c.eof:
			return 0, io.EOF
		case c.hasDeadline && c.loop.Now() >= c.deadline:
			return 0, c.failure("read", os.ErrDeadlineExceeded)
		case c.hasDeadline:
			timeout = c.loop.At(c.deadline+c.lateness, c.out.rank, c.signal)
		}
		c.loop.Unlock()
		<-c.changed
		c.loop.Lock()
		timeout.Stop()
	}
}

func (c *conn) Write(b []byte) (int, error) {
	c.loop.Lock()
	defer c.loop.Unlock()
	if c.closed {
		return 0, c.failure("write", net.ErrClosed)
	}
	if c.reset {
		return 0, c.failure("write", syscall.ECONNRESET)
	}
	if len(b) > 0 {
		c.out.Write(bytes.Clone(b))
	}
	return len(b), nil
}

func (c *conn) Close() error {
	c.loop.Lock()
	defer c.loop.Unlock()
	c.closed = true
	c.out.Close()
	c.signal()
	return nil
}

func (c *conn) failure(op string, err error) error {
	return &net.OpError{Op: op, Net: "tcp", Addr: c.addr, Err: err}
}

func (c *conn) SetReadDeadline(t time.Time) error {
	c.loop.Lock()
	defer c.loop.Unlock()
	c.deadline, c.hasDeadline = c.loop.Offset(t), !t.IsZero()
	c.signal()
	return nil
}

func (c *conn) SetDeadline(t time.Time) error { return c.SetReadDeadline(t) }

// SetWriteDeadline has nothing to do: a write never blocks.
func (c *conn) SetWriteDeadline(time.Time) error { return nil }

func (c *conn) LocalAddr() net.Addr  { return c.addr }
func (c *conn) RemoteAddr() net.Addr { return c.addr }
