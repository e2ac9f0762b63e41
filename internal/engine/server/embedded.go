package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"

	"github.com/lockrig/lockrig/internal/engine/proxy"
	"github.com/lockrig/lockrig/internal/redis/embedded"
	"github.com/lockrig/lockrig/internal/redis/resp"
	"github.com/lockrig/lockrig/internal/rig/witness"
)

var errNoReplica = fmt.Errorf("a replica needs real Redis: %w", errors.ErrUnsupported)

// inProcess is the embedded server on a loopback port.
type inProcess struct {
	core *embedded.Server
	port int

	mu        sync.Mutex
	freePort  func() // ends whatever listens: the server, or while it is stopped a placeholder
	stopped   bool
	persisted bool
	closed    bool

	watchMu sync.Mutex
	observe func(witness.Observation)
	lost    func(error)
	failure error // why the server stopped accepting, if by itself
}

func launchEmbedded() (Server, error) {
	s := &inProcess{}
	var listener net.Listener
	var err error
	for range portTries {
		s.port = pickPort()
		if listener, err = net.Listen("tcp", loopback(s.port)); err == nil {
			s.core = embedded.New(embedded.Options{Observe: s.tell})
			s.serve(listener)
			return s, nil
		}
	}
	return nil, fmt.Errorf("cannot start the embedded server: %w", err)
}

func (s *inProcess) serve(listener net.Listener) {
	s.setFailure(nil)
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := s.core.Serve(listener); err != nil {
			s.setFailure(fmt.Errorf("the embedded server failed: %w", err))
		}
	}()
	s.stopped = false
	s.freePort = func() { _ = listener.Close(); <-done }
}

func (s *inProcess) setFailure(err error) {
	s.watchMu.Lock()
	defer s.watchMu.Unlock()
	s.failure = err
	if err != nil && s.observe != nil && s.lost != nil {
		s.lost(err)
	}
}

func (s *inProcess) Check(context.Context) error {
	s.watchMu.Lock()
	defer s.watchMu.Unlock()
	return s.failure
}

func (s *inProcess) tell(o witness.Observation) {
	s.watchMu.Lock()
	defer s.watchMu.Unlock()
	if s.observe != nil {
		s.observe(o)
	}
}

func (s *inProcess) Name() string       { return embedded.Name }
func (s *inProcess) Addr() string       { return loopback(s.port) }
func (s *inProcess) Can(a Ability) bool { return a == Faults }

func (s *inProcess) Database() int { return witness.AllDatabases }

func (s *inProcess) Dial(ctx context.Context, addr string) (net.Conn, error) {
	return dialTCP(ctx, addr)
}

func (s *inProcess) Replicate(context.Context, *proxy.Proxies) error { return errNoReplica }
func (s *inProcess) Failover(context.Context) error                  { return errNoReplica }

// locked runs f with the lock held, unless the server is closed.
func (s *inProcess) locked(f func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return errClosed
	}
	return f()
}

func (s *inProcess) Do(_ context.Context, args ...string) (reply resp.Value, err error) {
	err = s.locked(func() (err error) {
		if s.stopped {
			return errStopped
		}
		reply, err = s.core.Do(args...)
		return err
	})
	return reply, err
}

func (s *inProcess) Watch(observe func(witness.Observation), lost func(error)) error {
	s.watchMu.Lock()
	defer s.watchMu.Unlock()
	s.observe, s.lost = observe, lost
	return nil
}

// Sync has nothing to wait for: a command is observed before it is answered.
func (s *inProcess) Sync(context.Context) error {
	s.watchMu.Lock()
	defer s.watchMu.Unlock()
	return s.failure
}

func (s *inProcess) Stop(ctx context.Context) error {
	return s.locked(func() error {
		if s.stopped {
			return nil
		}
		s.freePort()
		s.stopped = true
		release, err := holdPort(ctx, s.port)
		if err == nil {
			s.freePort = release
		}
		return err
	})
}

func (s *inProcess) Start(ctx context.Context, keepData bool) error {
	return s.locked(func() error {
		switch {
		case !s.stopped:
			return errRunning
		case keepData && !s.persisted:
			return errNotPersisted
		}
		return s.restart(ctx, keepData)
	})
}

func (s *inProcess) restart(ctx context.Context, keepData bool) error {
	s.freePort()
	s.stopped = true
	s.core.Restart(keepData)
	listener, err := listenAgain(ctx, s.port)
	if err == nil {
		s.serve(listener)
	}
	return err
}

func (s *inProcess) Persist(context.Context) error {
	return s.locked(func() error {
		if s.stopped {
			return errStopped
		}
		s.persisted = true
		return nil
	})
}

func (s *inProcess) Reset(ctx context.Context, _ string) error {
	return s.locked(func() error {
		s.persisted = false
		if s.stopped || s.Sync(ctx) != nil {
			return s.restart(ctx, false)
		}
		_, flushErr := s.core.Do("FLUSHALL")
		_, scriptErr := s.core.Do("SCRIPT", "FLUSH")
		return errors.Join(flushErr, scriptErr)
	})
}

func (s *inProcess) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed {
		s.closed = true
		s.freePort()
		s.core.Close()
	}
	return nil
}
