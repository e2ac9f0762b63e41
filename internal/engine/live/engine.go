// Package live runs a scenario on real sockets and in real time: each client
// reaches each server through the tap and a toxiproxy link of its own.
package live

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/engine/proxy"
	"github.com/lockrig/lockrig/internal/engine/server"
	"github.com/lockrig/lockrig/internal/rig"
	"github.com/lockrig/lockrig/internal/rig/inject"
	"github.com/lockrig/lockrig/internal/rig/loop"
	"github.com/lockrig/lockrig/internal/rig/tap"
	"github.com/lockrig/lockrig/internal/rig/witness"
	"github.com/lockrig/lockrig/nemesis"
)

// Name is what results call this engine.
const Name = "live"

// engine is a [rig.Engine].
type engine struct {
	// ctx outlives an interruption, so that the run can be wound up.
	ctx     context.Context
	loop    *loop.Loop
	pool    *Lab
	servers *serverSet
	links   map[linkName]*link
	// lost tells the run that a node is gone.
	lost map[int]func(error)

	mu      sync.Mutex
	failure error
	abort   context.CancelCauseFunc
}

type linkName struct {
	client string
	node   int
}

type link struct {
	*proxy.Link
	// downs counts the faults that keep it down.
	downs int
	// faulted says that a fault has ever touched it, and so may break its connections.
	faulted atomic.Bool
	// resets counts the faults in force that reset its connections.
	resets atomic.Int32
}

func (k *link) addDowns(downs int) error {
	k.faulted.Store(true)
	k.downs += downs
	return k.SetDown(k.downs > 0)
}

func (e *engine) Names() (string, string) { return Name, e.servers.nodes[0].Name() }

func (e *engine) server(node int) server.Server {
	if node == history.Store {
		return e.servers.store
	}
	return e.servers.nodes[node-1]
}

func (e *engine) dial(ctx context.Context, addr string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	e.noteSocketLimit(err)
	return conn, err
}

func (e *engine) Listen(client string, node int, accept func(tap.End) tap.End) (string, rig.Dial, error) {
	proxies := e.pool.proxies
	if node == history.Store {
		proxies = e.pool.local
	}
	through, err := proxies.Open(e.server(node).Addr())
	if err != nil {
		return "", nil, err
	}
	through.OnFailure(e.fail)
	e.links[linkName{client, node}] = &link{Link: through}
	listener, err := proxy.Listen()
	if err != nil {
		return "", nil, err
	}
	context.AfterFunc(e.ctx, func() { _ = listener.Close() })
	go e.serve(listener, accept)
	addr := listener.Addr().String()
	return addr, func(ctx context.Context, _, _ string) (net.Conn, error) {
		if e.ctx.Err() != nil {
			return nil, net.ErrClosed
		}
		conn, err := e.dial(ctx, addr)
		if err == nil {
			context.AfterFunc(e.ctx, func() { _ = conn.Close() })
		}
		return conn, err
	}, nil
}

func (e *engine) serve(listener net.Listener, accept func(tap.End) tap.End) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			e.noteSocketLimit(err)
			return
		}
		sender := newSocket()
		var requests tap.End
		e.loop.Do(func() { requests = accept(sender) })
		go func() {
			sender.carry(e.ctx, e.loop, conn, requests)
			e.loop.Do(requests.Close)
		}()
	}
}

func (e *engine) Connect(client string, node int, replies tap.End) tap.End {
	upstream := newSocket()
	// A running toxiproxy can deadlock if a toxic comes or goes while it has replies that nobody reads.
	upstream.lingers = e.pool.proxies != e.pool.local
	go func() {
		k := e.links[linkName{client, node}]
		conn, err := e.server(node).Dial(e.ctx, k.Addr())
		e.noteSocketLimit(err)
		if err != nil || upstream.carry(e.ctx, e.loop, conn, &fullDetector{End: replies, engine: e, node: node}) {
			e.diagnose(k, node, err)
		}
		// The embedded toxiproxy can only close, and a running one resets only its newer connections.
		if k.resets.Load() > 0 {
			e.loop.Do(func() { tap.Reset(replies) })
		} else {
			e.loop.Do(replies.Close)
		}
	}()
	if db := e.server(node).Database(); db != witness.AllDatabases {
		return oneDatabase{End: upstream, db: db, refuse: e.fail}
	}
	return upstream
}

func (e *engine) AddToxic(client string, node int, toxic inject.Toxic) (func() error, error) {
	k := e.links[linkName{client, node}]
	if toxic.Kind == nemesis.LinkDown {
		return func() error { return k.addDowns(-1) }, k.addDowns(1)
	}
	k.faulted.Store(true)
	kind, attributes := toxic.Toxiproxy()
	var resets int32
	if toxic.Kind == nemesis.Reset {
		resets = 1
	}
	k.resets.Add(resets)
	remove, err := k.Add(proxy.Toxic{Type: kind, Downstream: toxic.Downstream, Attributes: attributes})
	return func() error {
		defer k.resets.Add(-resets)
		return remove()
	}, err
}

func (e *engine) Watch(node int, observe func(witness.Observation), lost func(error)) error {
	e.loop.Do(func() { e.lost[node] = lost })
	err := e.server(node).Watch(
		func(o witness.Observation) { e.loop.Do(func() { observe(o) }) },
		func(err error) { e.loop.Do(func() { lost(err) }) },
	)
	if blind, ok := errors.AsType[*server.BlindError](err); ok {
		return fmt.Errorf("%w: %w", rig.ErrBlind, blind)
	}
	return err
}

func (e *engine) Sync(node int) error { return e.server(node).Sync(e.ctx) }

func (e *engine) Do(node int, args ...string) error {
	_, err := e.server(node).Do(e.ctx, args...)
	return err
}

func (e *engine) eachLink(node int, do func(*link) error) (err error) {
	for name, k := range e.links {
		if name.node == node {
			err = errors.Join(err, do(k))
		}
	}
	return err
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
