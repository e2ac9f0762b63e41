package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lockrig/lockrig/internal/process"
	"github.com/lockrig/lockrig/internal/redis/resp"
	"github.com/lockrig/lockrig/internal/rig/witness"
)

// exitWait is how long a lost witness waits to learn that its server has died.
const exitWait = 200 * time.Millisecond

// local is a real server that lockrig has started.
type local struct {
	program    string
	member     *Member // nil if it stands alone
	name       string
	root       string // holds a data folder for each server process
	removeRoot func() error

	// These change only under mu, and are read without it.
	port    atomic.Int64
	running atomic.Pointer[instance] // nil while stopped

	mu          sync.Mutex
	dir         string // the primary's data
	watcher     watcher
	persisted   bool
	replica     *replica
	releasePort func() // set while stopped
	closed      bool
}

func launchLocal(ctx context.Context, program string, member *Member) (Server, error) {
	root, remove, err := process.TempDir()
	if err != nil {
		return nil, fmt.Errorf("cannot make a folder for the server: %w", err)
	}
	s := &local{program: program, member: member, root: root, removeRoot: remove}
	s.watcher = watcher{db: witness.AllDatabases, checked: member != nil && member.Replica}
	if err := s.firstStart(ctx); err != nil {
		_ = s.Close()
		return nil, err
	}
	return s, nil
}

func (s *local) firstStart(ctx context.Context) error {
	if err := s.dropData(); err != nil {
		return err
	}
	in, err := s.boot(ctx, s.dir)
	if err != nil {
		return err
	}
	s.port.Store(in.port.Load())
	s.running.Store(in)
	hello, err := in.client.do(ctx, "HELLO", "2")
	if err != nil && !hello.IsError() {
		return fmt.Errorf("%s does not answer: %w%s", s.program, err, in.log.end())
	}
	s.name = productName(hello)
	return nil
}

func (s *local) dropData() (err error) {
	if err := os.RemoveAll(s.dir); err != nil {
		return err
	}
	s.dir, err = os.MkdirTemp(s.root, "data")
	return err
}

func (s *local) Name() string     { return s.name }
func (s *local) Addr() string     { return loopback(int(s.port.Load())) }
func (s *local) Can(Ability) bool { return true }

func (s *local) Database() int { return witness.AllDatabases }

func (s *local) Dial(ctx context.Context, addr string) (net.Conn, error) { return dialTCP(ctx, addr) }

func (s *local) Do(ctx context.Context, args ...string) (resp.Value, error) {
	in := s.running.Load()
	if in == nil {
		return resp.Value{}, errStopped
	}
	reply, err := in.client.do(ctx, args...)
	if err != nil && !reply.IsError() && ctx.Err() == nil {
		err = s.explain(err)
	}
	return reply, err
}

// locked runs f with the lock held, unless the server is closed.
func (s *local) locked(f func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return errClosed
	}
	return f()
}

func (s *local) Check(ctx context.Context) error {
	return s.locked(func() error {
		if in := s.running.Load(); in != nil {
			if err := in.client.ping(ctx); err != nil {
				return s.explain(err)
			}
		}
		return nil
	})
}

func (s *local) Watch(observe func(witness.Observation), lost func(error)) error {
	return s.locked(func() error {
		s.watcher.set(observe, func(err error) {
			if lost != nil {
				lost(s.explain(err))
			}
		})
		if in := s.running.Load(); in != nil {
			err := s.watcher.attach(context.Background(), in.client)
			if _, blind := errors.AsType[*BlindError](err); err != nil && !blind {
				return s.explain(err)
			}
			return err
		}
		return nil
	})
}

// explain adds to a broken connection's error that the server has died, if it has.
func (s *local) explain(err error) error {
	in := s.running.Load()
	if in == nil {
		return err
	}
	select {
	case <-in.process.Done():
		return fmt.Errorf("%w: %s on %s died: %w%s", err, s.name, s.Addr(), in.exitStatus(), in.log.end())
	case <-time.After(exitWait):
		return err
	}
}

func (s *local) Sync(ctx context.Context) error {
	return s.locked(func() error {
		err := s.watcher.sync(ctx)
		if err != nil && ctx.Err() == nil {
			return s.explain(err)
		}
		return err
	})
}

func (s *local) Stop(ctx context.Context) error {
	return s.locked(func() error { return s.stop(ctx) })
}

func (s *local) stop(ctx context.Context) error {
	in := s.running.Load()
	if in == nil {
		return nil
	}
	s.freezeAndSync(ctx, in)
	s.killPrimary()
	var err error
	s.releasePort, err = holdPort(ctx, int(s.port.Load()))
	return err
}

// freezeAndSync freezes the data and then syncs. A write that ran between a plain
// sync and the kill could be acknowledged to its client, yet never observed.
func (s *local) freezeAndSync(ctx context.Context, in *instance) {
	if !s.watcher.alive() {
		return
	}
	_, err := in.client.do(ctx, "CLIENT", "PAUSE", "3600000", "WRITE")
	if err == nil {
		err = s.watcher.sync(ctx)
	}
	if err != nil {
		s.watcher.abandon(err)
	}
}

func (s *local) killPrimary() {
	s.watcher.detach()
	if in := s.running.Swap(nil); in != nil {
		in.kill()
	}
	s.freePort()
}

func (s *local) freePort() {
	if s.releasePort != nil {
		s.releasePort()
		s.releasePort = nil
	}
}

func (s *local) Start(ctx context.Context, keepData bool) error {
	return s.locked(func() error {
		switch {
		case s.running.Load() != nil:
			return errRunning
		case keepData && !s.persisted:
			return errNotPersisted
		}
		return s.start(ctx, keepData)
	})
}

// start boots on a port that no client knows, and moves to the public one only
// once the witness is attached.
func (s *local) start(ctx context.Context, keepData bool) error {
	if !keepData {
		if err := s.dropData(); err != nil {
			return err
		}
	}
	var flags []string
	if s.persisted {
		flags = []string{"--appendonly", "yes", "--appendfsync", "always"}
	}
	in, err := s.boot(ctx, s.dir, flags...)
	if err != nil {
		return err
	}
	s.running.Store(in)
	if err = s.watcher.attach(ctx, in.client); err == nil {
		s.freePort()
		err = in.moveTo(ctx, int(s.port.Load()))
	}
	if err != nil {
		s.killPrimary()
	}
	return err
}

func (s *local) Persist(ctx context.Context) error {
	return s.locked(func() error {
		in := s.running.Load()
		if in == nil {
			return errStopped
		}
		s.persisted = true // even if it fails half way, so that Reset undoes it
		return in.persist(ctx)
	})
}

func (s *local) Reset(ctx context.Context, _ string) error {
	return s.locked(func() error {
		err := s.dropReplica()
		if s.persisted || s.flush(ctx) != nil {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			s.persisted = false
			s.killPrimary()
			return errors.Join(err, s.start(ctx, false))
		}
		return err
	})
}

// flush is the quick way to an empty server, when it is up and well.
func (s *local) flush(ctx context.Context) error {
	for _, command := range [][]string{{"FLUSHALL"}, {"SCRIPT", "FLUSH"}} {
		if _, err := s.Do(ctx, command...); err != nil {
			return err
		}
	}
	if err := s.watcher.attach(ctx, s.running.Load().client); err != nil {
		return err
	}
	return s.watcher.sync(ctx)
}

func (s *local) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil
	}
	s.closed = true
	s.killPrimary()
	return errors.Join(s.dropReplica(), s.removeRoot())
}
