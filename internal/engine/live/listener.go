package live

import (
	"errors"
	"net"
	"sync"
	"time"
)

// A listener is where a client's connections to one endpoint come in. It can
// refuse them for a while, as a dead server's machine does: a cluster client
// looks for a new primary when a dial fails, and not when a connection closes.
type listener struct {
	addr  string
	serve func(net.Listener)

	mu sync.Mutex
	// first gives the port back when it is closed.
	first, current net.Listener
	refusals       int
	// placeholder is both ends of a connection that keeps the port from others while nobody listens.
	placeholder []net.Conn
	closed      bool
}

func newListener(l net.Listener) *listener {
	return &listener{addr: l.Addr().String(), first: l, current: l}
}

func (l *listener) start(serve func(net.Listener)) {
	l.serve = serve
	go serve(l.first)
}

// refuse lasts until the function that it returns is called.
func (l *listener) refuse() (accept func() error, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.refusals++; l.refusals == 1 && !l.closed {
		_ = l.current.Close()
		err = l.holdPort()
	}
	return l.accept, err
}

func (l *listener) accept() (err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.refusals--; l.refusals > 0 || l.closed {
		return nil
	}
	again, err := listenAgain(l.addr)
	if err == nil {
		l.current = again
		go l.serve(again)
	}
	return err
}

func (l *listener) holdPort() error {
	if l.placeholder != nil {
		return nil
	}
	private, err := listenAgain(l.addr)
	if err != nil {
		return err
	}
	defer func() { _ = private.Close() }()
	near, err := net.Dial("tcp", l.addr)
	for err == nil {
		var far net.Conn
		if far, err = private.Accept(); err != nil {
			return errors.Join(err, near.Close())
		}
		if far.RemoteAddr().String() == near.LocalAddr().String() {
			l.placeholder = []net.Conn{near, far}
			return nil
		}
		_ = far.Close()
	}
	return err
}

// listenAgain allows for a child between fork and exec, which holds the old listener open for a moment.
func listenAgain(addr string) (net.Listener, error) {
	for deadline := time.Now().Add(2 * time.Second); ; time.Sleep(2 * time.Millisecond) {
		if l, err := net.Listen("tcp", addr); err == nil || time.Now().After(deadline) {
			return l, err
		}
	}
}

func (l *listener) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	_, _ = l.first.Close(), l.current.Close()
	for _, conn := range l.placeholder {
		_ = conn.Close()
	}
}
