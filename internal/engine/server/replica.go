package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/lockrig/lockrig/internal/engine/proxy"
)

// replicaLag is longer than any run.
const replicaLag = 24 * time.Hour

type replica struct {
	dir      string
	link     *proxy.Link
	instance *instance
}

func (s *local) Replicate(ctx context.Context, proxies *proxy.Proxies) error {
	return s.locked(func() error {
		if s.running.Load() == nil {
			return errStopped
		}
		if err := s.dropReplica(); err != nil {
			return err
		}
		s.replica = &replica{}
		if err := s.replica.start(ctx, s, proxies); err != nil {
			return errors.Join(fmt.Errorf("starting a replica: %w", err), s.dropReplica())
		}
		return nil
	})
}

func (r *replica) start(ctx context.Context, primary *local, proxies *proxy.Proxies) (err error) {
	if r.dir, err = os.MkdirTemp(primary.root, "data"); err != nil {
		return err
	}
	if r.link, err = proxies.Open(primary.Addr()); err != nil {
		return err
	}
	if r.instance, err = primary.boot(ctx, r.dir); err != nil {
		return err
	}
	host, port, _ := net.SplitHostPort(r.link.Addr())
	if _, err := r.instance.client.do(ctx, "REPLICAOF", host, port); err != nil {
		return err
	}
	if err := r.instance.awaitInfo(ctx, "replication", "master_link_status:up"); err != nil {
		return fmt.Errorf("it did not sync: %w%s", err, r.instance.log.end())
	}
	_, err = r.link.Add(proxy.Toxic{
		Type:       "latency",
		Downstream: true,
		Attributes: map[string]any{"latency": replicaLag.Milliseconds()},
	})
	return err
}

func (s *local) Failover(ctx context.Context) error {
	return s.locked(func() error {
		r := s.replica
		if r == nil {
			return errors.New("the server has no replica to fail over to")
		}
		if in := s.running.Load(); in != nil {
			s.freezeAndSync(ctx, in)
		}
		s.killPrimary()
		// Closing the link loses what it holds, where removing its toxic would deliver it.
		if err := errors.Join(r.link.Close(), os.RemoveAll(s.dir)); err != nil {
			return err
		}
		return s.promote(ctx, r)
	})
}

func (s *local) promote(ctx context.Context, r *replica) error {
	if _, err := r.instance.client.do(ctx, "REPLICAOF", "NO", "ONE"); err != nil {
		return err
	}
	s.replica, s.dir = nil, r.dir
	s.running.Store(r.instance)
	defer s.port.Store(r.instance.port.Load()) // clients learn of it only once it is watched
	if err := s.watcher.attach(ctx, r.instance.client); err != nil || !s.persisted {
		return err
	}
	return r.instance.persist(ctx)
}

func (s *local) dropReplica() (err error) {
	r := s.replica
	if r == nil {
		return nil
	}
	s.replica = nil
	if r.instance != nil {
		r.instance.kill()
	}
	if r.link != nil {
		err = r.link.Close()
	}
	return errors.Join(err, os.RemoveAll(r.dir))
}
