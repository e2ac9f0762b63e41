package embedded

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/lockrig/lockrig/internal/redis/resp"
)

const (
	// maxBacklog is how many bytes a client may leave unread before it is cut off.
	maxBacklog = resp.MaxSize
	// lastWords is how long a connection that is ending has to take what it was sent.
	lastWords = time.Second
)

// Serve answers the connections that l accepts. When l is closed it ends them,
// waits for that, and returns nil.
func (s *Server) Serve(l net.Listener) error {
	var serving sync.WaitGroup
	defer serving.Wait()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	for {
		socket, err := l.Accept()
		if errors.Is(err, net.ErrClosed) {
			return nil
		}
		if err != nil {
			return err
		}
		out := &outbox{socket: socket}
		out.filled.L = &out.mu
		c := s.Connect(out.add, out.end)
		serving.Go(out.drain)
		serving.Go(func() {
			defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
			c.feedFrom(socket)
			out.end()
		})
	}
}

func (c *Conn) feedFrom(socket net.Conn) {
	defer c.Close()
	buf := make([]byte, 16<<10)
	for {
		n, err := socket.Read(buf)
		c.Feed(buf[:n])
		if err != nil {
			return
		}
	}
}

// An outbox stands between the server, which must never wait, and a socket.
type outbox struct {
	socket  net.Conn
	mu      sync.Mutex
	filled  sync.Cond
	pending []byte
	ended   bool
}

func (o *outbox) add(frame []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case o.ended:
	case len(o.pending) > maxBacklog:
		o.pending, o.ended = nil, true
		_ = o.socket.SetWriteDeadline(time.Now())
	default:
		o.pending = append(o.pending, frame...)
	}
	o.filled.Signal()
}

// end closes the socket once what is pending has been written.
func (o *outbox) end() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.ended {
		o.ended = true
		_ = o.socket.SetWriteDeadline(time.Now().Add(lastWords))
		o.filled.Signal()
	}
}

func (o *outbox) drain() {
	defer func() { _ = o.socket.Close() }()
	for batch := o.swap(nil); len(batch) > 0; batch = o.swap(batch[:0]) {
		if _, err := o.socket.Write(batch); err != nil {
			return
		}
	}
}

// swap waits for something to write and trades it for an empty buffer. At the end it returns nothing.
func (o *outbox) swap(empty []byte) []byte {
	o.mu.Lock()
	defer o.mu.Unlock()
	for len(o.pending) == 0 && !o.ended {
		o.filled.Wait()
	}
	batch := o.pending
	o.pending = empty
	return batch
}
