package rig

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/rig/client"
	"github.com/lockrig/lockrig/internal/rig/tap"
	"github.com/lockrig/lockrig/internal/subject/child"
	"github.com/lockrig/lockrig/lock"
	"github.com/lockrig/lockrig/nemesis"
)

// startLimit is for a Go lock whose factory hangs. An adapter's own limit comes sooner, and quotes its log.
const startLimit = 4 * time.Minute

// A seat is everything about one client.
type seat struct {
	name   string
	wire   *tap.Client
	nodes  []lock.Node
	store  *lock.Node
	client *client.Client
	// process is set if the lock is an adapter.
	process *child.Client
	ready   bool
	paused  int
}

func (r *rig) link(s *seat) error {
	numbers := r.everyNode()
	if r.Scenario.Workload.UsesStore() {
		numbers = append(numbers, history.Store)
	}
	for _, n := range numbers {
		addr, dial, err := r.engine.Listen(s.name, n, func(sender tap.End) tap.End { return s.wire.Accept(n, sender) })
		if err != nil {
			return err
		}
		if n == history.Store {
			s.store = new(node(addr, dial))
		} else {
			s.nodes = append(s.nodes, node(addr, dial))
		}
	}
	return nil
}

// equip starts the lock of each seat, and reports whether the run can go on.
func (r *rig) equip(seats []*seat) bool {
	r.loop.Do(func() {
		for _, s := range seats {
			s.client = r.stage.NewClient(r.ctx, s.name)
			r.loop.Soon(func() { go r.startLock(s) })
		}
	})
	if !r.within(startLimit, func() bool { return !slices.ContainsFunc(seats, func(s *seat) bool { return !s.ready }) }) && r.ctx.Err() == nil {
		r.loop.Do(func() { r.fail(fmt.Errorf("%w within %s", ErrNotStarted, startLimit)) })
	}
	return r.ctx.Err() == nil
}

func (r *rig) startLock(s *seat) {
	locker, err := r.guardedStart(lock.Env{TTL: r.Scenario.TTL, Nodes: s.nodes})
	var store *redis.Client
	if s.store != nil {
		store = storeClient(*s.store)
	}
	r.loop.Lock()
	defer r.loop.Unlock()
	s.ready = true
	_, brokeProtocol := errors.AsType[*child.ProtocolError](err)
	switch {
	case err == nil:
	case r.ctx.Err() != nil:
		return
	case r.nemesis.InForce() && !brokeProtocol:
		s.client.Fail("it did not start under a fault: " + err.Error())
		return
	default:
		r.fail(fmt.Errorf("%w: %w", ErrNotStarted, err))
		return
	}
	s.client.Attach(locker, store)
	if process, ok := locker.(*child.Client); ok {
		if r.ctx.Err() != nil {
			go process.Done()
			return
		}
		s.process, r.outcome.Name, r.outcome.TTL = process, process.Name(), process.TTL()
		go r.mind(s)
	}
}

func (r *rig) guardedStart(env lock.Env) (locker lock.Locker, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("it panicked: %v", p)
		}
	}()
	if locker, err = r.start(r.ctx, env); err == nil && locker == nil {
		err = errors.New("its factory returned neither a lock nor an error")
	}
	return locker, err
}

// mind waits for an adapter to hang, die or break the protocol.
func (r *rig) mind(s *seat) {
	select {
	case <-r.ctx.Done():
	case <-s.process.Failure():
		r.loop.Do(func() { r.noteFailure(s) })
	}
}

func (r *rig) noteFailure(s *seat) {
	if s.process == nil || s.process.Err() == nil {
		return
	}
	if broken, ok := errors.AsType[*child.ProtocolError](s.process.Err()); ok {
		r.fail(broken)
		return
	}
	s.client.Fail(s.process.Err().Error())
}

func (r *rig) dismiss(s *seat) {
	var process *child.Client
	r.loop.Do(func() { process = s.process })
	if s.client != nil {
		s.client.Close()
	}
	if process != nil {
		process.Done()
	}
}

// The methods below make a rig the [client.Rig].

func (r *rig) BeginCall(client, call, key, lease string) {
	r.seats[client].wire.Begin(nemesis.Call(call), key, lease)
}

func (r *rig) EndCall(client string) {
	s := r.seats[client]
	s.wire.End()
	// Noted here as well, so that a dead adapter's client takes no further step.
	r.noteFailure(s)
}

func (r *rig) AtWork(client, key string, nth int) { r.nemesis.AtWork(client, key, nth) }
func (r *rig) Finished(client string)             { r.nemesis.Finished(client) }
func (r *rig) Faulted() bool                      { return r.noFaultComing || r.nemesis.Fired() }
func (r *rig) Settling() bool                     { return r.nemesis.Busy() }
func (r *rig) EndFaults() bool                    { return r.nemesis.EndActive() }
