package live

import (
	"bytes"
	"context"
	"errors"
	"net"
	"sync"

	"github.com/lockrig/lockrig/internal/rig/loop"
	"github.com/lockrig/lockrig/internal/rig/tap"
)

// A socket is a real connection as a [tap.Conn]. It queues what is written, so
// that a stopped reader never holds up the loop.
type socket struct {
	mu      sync.Mutex
	queue   net.Buffers
	closing bool
	// resets makes the close a TCP reset.
	resets  bool
	changed chan struct{}
	// lingers makes Close end only the writing, and leaves the rest to the peer.
	lingers bool
}

func newSocket() *socket { return &socket{changed: make(chan struct{}, 1)} }

func (s *socket) Write(b []byte) {
	s.update(func() {
		if !s.closing {
			s.queue = append(s.queue, b)
		}
	})
}

func (s *socket) Close() { s.update(func() { s.closing = true }) }

func (s *socket) Reset() { s.update(func() { s.closing, s.resets = true, true }) }

func (s *socket) update(change func()) {
	s.mu.Lock()
	change()
	s.mu.Unlock()
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

// carry moves bytes between conn and the tap until either closes or ctx ends.
// It reports whether it was the peer that hung up, and leaves to open.
func (s *socket) carry(ctx context.Context, l *loop.Loop, conn net.Conn, to tap.Conn) (hungUp bool) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	go s.drain(ctx, conn)
	buffer := make([]byte, 4096)
	for {
		n, err := conn.Read(buffer)
		if n > 0 {
			l.Do(func() { to.Write(bytes.Clone(buffer[:n])) })
		}
		if err != nil {
			s.mu.Lock()
			defer s.mu.Unlock()
			return !s.closing && !errors.Is(err, net.ErrClosed)
		}
	}
}

func (s *socket) drain(ctx context.Context, conn net.Conn) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.changed:
		}
		s.mu.Lock()
		queue, closing, resets := s.queue, s.closing, s.resets
		s.queue = nil
		s.mu.Unlock()
		// After a failed write the reader still takes what has arrived, and then fails too.
		_, _ = queue.WriteTo(conn)
		if tcp, ok := conn.(*net.TCPConn); ok && resets {
			_ = tcp.SetLinger(0)
		}
		if closing {
			s.hangUp(conn)
			return
		}
	}
}

func (s *socket) hangUp(conn net.Conn) {
	if half, ok := conn.(interface{ CloseWrite() error }); !ok || !s.lingers || half.CloseWrite() != nil {
		_ = conn.Close()
	}
}
