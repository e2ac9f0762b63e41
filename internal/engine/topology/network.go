package topology

import (
	"bytes"
	"context"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/lockrig/lockrig/internal/engine/proxy"
)

// A network carries what a group's servers say to each other. Each announces a
// relay's port as its own, and the relay tells replication from heartbeats and one
// sender from another, which toxiproxy cannot.
type network struct {
	mu        sync.Mutex
	listeners []net.Listener
	conns     map[*relayed]bool
	// marks are what each member's connections begin with, by which their source is known.
	marks map[*member][]byte
	// cuts counts the faults that cut each member off.
	cuts map[*member]int
}

// A relayed is one connection. Its fields are under the network's lock.
type relayed struct {
	from, to    *member // from is nil if it is not known
	close       context.CancelFunc
	replication bool
	// delays hold back what a primary sends.
	delays []*time.Duration
	// changed is closed when they change.
	changed chan struct{}
}

func newNetwork() *network {
	return &network{conns: map[*relayed]bool{}, marks: map[*member][]byte{}, cuts: map[*member]int{}}
}

// listen opens a relay to a member, and returns its port.
func (n *network) listen(to *member, upstream func() string) (port string, err error) {
	l, err := proxy.Listen()
	if err != nil {
		return "", err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.listeners = append(n.listeners, l)
	go func() {
		for {
			conn, err := l.Accept()
			if err != nil {
				return
			}
			go n.relay(conn, to, upstream())
		}
	}()
	return strconv.Itoa(l.Addr().(*net.TCPAddr).Port), nil
}

func (n *network) mark(m *member, mark string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.marks[m] = []byte(mark)
}

func (n *network) relay(caller net.Conn, to *member, upstream string) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	context.AfterFunc(ctx, func() { _ = caller.Close() })
	c := &relayed{to: to, close: cancel, changed: make(chan struct{})}
	if !n.admit(c, nil) {
		return
	}
	defer n.forget(c)
	callee, err := new(net.Dialer).DialContext(ctx, "tcp", upstream)
	if err != nil {
		return
	}
	context.AfterFunc(ctx, func() { _ = callee.Close() })
	go func() {
		defer cancel()
		n.copyReplies(ctx, c, caller, callee)
	}()
	buffer := make([]byte, 8<<10)
	for first := true; ; first = false {
		size, err := caller.Read(buffer)
		if err != nil || first && !n.admit(c, buffer[:size]) {
			return
		}
		n.inspect(c, buffer[:size])
		if _, err := callee.Write(buffer[:size]); err != nil {
			return
		}
	}
}

// admit reports whether neither end is cut off. The source is whoever's mark comes first in the opening bytes.
func (n *network) admit(c *relayed, opening []byte) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	earliest := len(opening)
	for m, mark := range n.marks {
		if at := bytes.Index(opening, mark); at >= 0 && at < earliest {
			earliest, c.from = at, m
		}
	}
	if n.conns == nil || n.cuts[c.to]+n.cuts[c.from] > 0 {
		return false
	}
	n.conns[c] = true
	return true
}

func (n *network) forget(c *relayed) {
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.conns, c)
}

var killSubscribers = []byte("\r\nKILL\r\n$4\r\nTYPE\r\n$6\r\npubsub\r\n")

func (n *network) inspect(c *relayed, request []byte) {
	if bytes.Contains(request, []byte("PSYNC")) {
		n.mu.Lock()
		c.replication = true
		n.mu.Unlock()
	}
	// A sentinel disconnects the clients of a server whose role it changes. That
	// would end the witness too, so the subscribers are picked out one by one instead.
	if at := bytes.Index(request, killSubscribers); at >= 0 {
		copy(request[at+len(killSubscribers)-len("normal\r\n"):], "normal")
		go killSubscribersOf(c.to)
	}
}

// copyReplies reads on while earlier bytes are held, so that a delay does not add up.
func (n *network) copyReplies(ctx context.Context, c *relayed, to, from net.Conn) {
	type chunk struct {
		data []byte
		read time.Time
	}
	chunks := make(chan chunk, 256)
	go func() {
		defer close(chunks)
		buffer := make([]byte, 8<<10)
		for {
			size, err := from.Read(buffer)
			if err != nil {
				return
			}
			select {
			case chunks <- chunk{bytes.Clone(buffer[:size]), time.Now()}:
			case <-ctx.Done():
				return
			}
		}
	}()
	for next := range chunks {
		if !n.await(ctx, c, next.read) {
			return
		}
		if _, err := to.Write(next.data); err != nil {
			return
		}
	}
}

// await returns when bytes that were read at some time may go on, or false if they are lost.
func (n *network) await(ctx context.Context, c *relayed, due time.Time) bool {
	for read := due; ctx.Err() == nil; due = read {
		n.mu.Lock()
		changed := c.changed
		for _, delay := range c.delays {
			due = due.Add(*delay)
		}
		n.mu.Unlock()
		if !time.Now().Before(due) {
			return true
		}
		select {
		case <-time.After(time.Until(due)):
		case <-changed:
		case <-ctx.Done():
		}
	}
	return false
}

// delayReplication holds back what primaries send on the connections that their replicas have now.
func (n *network) delayReplication(delay time.Duration) (undo func()) {
	held := &delay
	n.mu.Lock()
	defer n.mu.Unlock()
	for c := range n.conns {
		if c.replication {
			c.delays = append(c.delays, held)
		}
	}
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		*held = 0
		for c := range n.conns {
			close(c.changed)
			c.changed = make(chan struct{})
		}
	}
}

// delayed reports whether what a primary sends to its replica is held back.
func (n *network) delayed(primary *member) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	for c := range n.conns {
		for _, delay := range c.delays {
			if c.to == primary && *delay > 0 {
				return true
			}
		}
	}
	return false
}

// cut closes a member's connections with all others, loses what they hold, and refuses new ones.
func (n *network) cut(m *member) (restore func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.cuts[m]++
	for c := range n.conns {
		if c.from == m || c.to == m {
			c.close()
		}
	}
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.cuts[m]--
	}
}

func (n *network) isCut(m *member) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.cuts[m] > 0
}

func (n *network) close() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, l := range n.listeners {
		_ = l.Close()
	}
	for c := range n.conns {
		c.close()
	}
	n.listeners, n.conns = nil, nil
}
