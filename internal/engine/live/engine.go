// Package live runs a scenario on real sockets and in real time: each client
// reaches each server through the tap and a toxiproxy link of its own.
package live

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/engine/server"
	"github.com/lockrig/lockrig/internal/engine/topology"
	"github.com/lockrig/lockrig/internal/rig"
	"github.com/lockrig/lockrig/internal/rig/loop"
	"github.com/lockrig/lockrig/internal/rig/witness"
)

// Name is what results call this engine.
const Name = "live"

// engine is a [rig.Engine].
type engine struct {
	// ctx outlives an interruption, so that the run can be wound up.
	ctx     context.Context
	loop    *loop.Loop
	pool    *Pool
	servers *serverSet
	links   []*link
	// lost tells the run that a node is gone.
	lost map[int]func(error)

	mu      sync.Mutex
	failure error
	abort   context.CancelCauseFunc
}

func (e *engine) Names() (string, string) { return Name, e.server(1).Name() }

func (e *engine) node(number int) topology.Node {
	if number == history.Store {
		return e.servers.store
	}
	return e.servers.nodes[number-1]
}

func (e *engine) server(node int) server.Server { return firstServer(e.node(node)) }

// firstServer is the only one of a node that stands alone.
func firstServer(n topology.Node) server.Server { return n.Endpoints()[0].Server }

func (e *engine) Watch(node int, observe func(witness.Observation), lost func(error)) error {
	e.loop.Do(func() { e.lost[node] = lost })
	err := e.node(node).Watch(
		func(o witness.Observation) { e.loop.Do(func() { observe(o) }) },
		func(err error) { e.loop.Do(func() { lost(err) }) },
	)
	if blind, ok := errors.AsType[*server.BlindError](err); ok {
		return fmt.Errorf("%w: %w", rig.ErrBlind, blind)
	}
	return err
}

func (e *engine) Sync(node int) error { return e.node(node).Sync(e.ctx) }

func (e *engine) Do(node int, args ...string) error { return e.node(node).Do(e.ctx, args...) }

func (e *engine) eachLink(node int, do func(*link) error) error { return nodeLinks{e, node}.each(do) }

func (e *engine) Disturb(node int, f rig.GroupFault) (func() error, error) {
	_ = e.eachLink(node, func(k *link) error { k.faulted.Store(true); return nil })
	undo, err := e.node(node).Apply(e.ctx, f, nodeLinks{e, node})
	if undo == nil {
		return nil, err
	}
	return func() error { return undo(e.ctx) }, err
}

// Stop takes the links down first, so that no client reaches whoever gets the port next.
func (e *engine) Stop(node int) error {
	return errors.Join(e.eachLink(node, func(k *link) error { return k.addDowns(1) }), e.server(node).Stop(e.ctx))
}

func (e *engine) Start(node int, keepData bool) error {
	if err := e.server(node).Start(e.ctx, keepData); err != nil {
		return err
	}
	return e.eachLink(node, func(k *link) error { return k.addDowns(-1) })
}

func (e *engine) Failover(node int) error {
	s := e.server(node)
	if err := s.Failover(e.ctx); err != nil {
		return err
	}
	return e.eachLink(node, func(k *link) error { return errors.Join(k.Retarget(s.Addr()), k.addDowns(-1)) })
}

func (e *engine) close() error {
	var err error
	for _, k := range e.links {
		err = errors.Join(err, k.Close())
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.failure != nil {
		return e.failure
	}
	return err
}
