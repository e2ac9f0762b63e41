package proxy

import (
	"net"
	"sync"
)

const (
	anyPort = "127.0.0.1:0"
	// restingPorts is how many later listeners end before a port is used again.
	restingPorts = 2048
)

// A portPool chooses the ports of short-lived listeners, of which runs need thousands a minute.
//
// The system alone does that badly, in two ways. It may give out a port again at
// once, while an idle adapter still reconnects to it, and the adapter's commands
// would then count in another run. And it passes over a port for as long as any
// connection to it is in TIME_WAIT, so it runs out, though such a port can be had
// by its number.
type portPool struct {
	rest int

	mu      sync.Mutex
	queue   []string // addresses, the longest unused first
	resting map[string]bool
}

var ports = &portPool{rest: restingPorts}

// A binder starts to listen. It returns the address that it got, and how to stop.
type binder func(addr string) (bound string, stop func(), err error)

// bind leaves listen bound to a rested port, or else to a new one.
func (r *portPool) bind(listen binder) error {
	if addr, ok := r.takeRested(); ok {
		if _, _, err := listen(addr); err == nil {
			return nil
		}
	}
	for tries := 0; ; tries++ {
		bound, stop, err := listen(anyPort)
		if err != nil || tries > r.rest || !r.isResting(bound) {
			return err
		}
		stop()
	}
}

func (r *portPool) takeRested() (addr string, ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.queue) <= r.rest {
		return "", false
	}
	addr, r.queue = r.queue[0], r.queue[1:]
	delete(r.resting, addr)
	return addr, true
}

func (r *portPool) isResting(addr string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.resting[addr]
}

// retire goes before the listener's close, so that the port is never free and not resting.
func (r *portPool) retire(addr string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.resting == nil {
		r.resting = map[string]bool{}
	}
	if !r.resting[addr] {
		r.queue, r.resting[addr] = append(r.queue, addr), true
	}
}

// Listen listens on a loopback port that neither it nor an embedded link has used lately.
func Listen() (net.Listener, error) { return ports.listen() }

func (r *portPool) listen() (net.Listener, error) {
	l := &pooledListener{pool: r}
	err := r.bind(func(addr string) (_ string, _ func(), err error) {
		if l.Listener, err = net.Listen("tcp", addr); err != nil {
			return "", nil, err
		}
		return l.Addr().String(), func() { _ = l.Listener.Close() }, nil
	})
	if err != nil {
		return nil, err
	}
	return l, nil
}

type pooledListener struct {
	net.Listener
	pool *portPool
}

func (l *pooledListener) Close() error {
	l.pool.retire(l.Addr().String())
	return l.Listener.Close()
}
