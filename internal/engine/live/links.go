package live

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync/atomic"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/engine/proxy"
	"github.com/lockrig/lockrig/internal/engine/server"
	"github.com/lockrig/lockrig/internal/engine/topology"
	"github.com/lockrig/lockrig/internal/rig"
	"github.com/lockrig/lockrig/internal/rig/inject"
	"github.com/lockrig/lockrig/internal/rig/tap"
	"github.com/lockrig/lockrig/internal/rig/witness"
	"github.com/lockrig/lockrig/nemesis"
)

// A link is the way from one client to one endpoint of a node.
type link struct {
	*proxy.Link
	listener       *listener
	client         string
	node, endpoint int
	// server knows how to prepare its connections.
	server server.Server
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

func (e *engine) Listen(client string, node int, accept func(tap.Route, tap.Conn) tap.Conn) (rig.Access, error) {
	endpoints := e.node(node).Endpoints()
	access := rig.Access{Master: e.node(node).Master()}
	links, addrs := make([]*link, len(endpoints)), make([]string, len(endpoints))
	for i, endpoint := range endpoints {
		links[i] = &link{client: client, node: node, endpoint: i, server: endpoint.Server}
		if err := e.open(links[i]); err != nil {
			return access, err
		}
		if addrs[i] = links[i].listener.addr; endpoint.Seed {
			access.Addrs = append(access.Addrs, addrs[i])
		}
	}
	rewriter := topology.NewRewriter(endpoints, addrs)
	for i, k := range links {
		route := tap.Route{Node: node, Sentinel: endpoints[i].Sentinel,
			Connect: func(replies tap.Conn) tap.Conn { return e.connect(k, replies) }}
		if rewriter != nil {
			route.Rewrite = rewriter.Rewrite
		}
		k.listener.start(func(l net.Listener) {
			e.serve(l, func(sender tap.Conn) tap.Conn { return accept(route, sender) })
		})
	}
	access.Dial = func(ctx context.Context, _, addr string) (net.Conn, error) {
		switch {
		case slices.Contains(addrs, addr):
		case len(access.Addrs) == 1 && access.Master == "":
			addr = access.Addrs[0]
		default:
			return nil, fmt.Errorf("%s is not one of this client's links", addr)
		}
		return e.dial(ctx, addr)
	}
	return access, nil
}

// open starts a link's proxy, and the listener before it.
func (e *engine) open(k *link) (err error) {
	proxies := e.pool.proxies
	if k.node == history.Store {
		proxies = e.pool.local
	}
	if k.Link, err = proxies.Open(k.server.Addr()); err != nil {
		return err
	}
	k.OnFailure(e.fail)
	e.links = append(e.links, k)
	l, err := proxy.Listen()
	if err == nil {
		k.listener = newListener(l)
		context.AfterFunc(e.ctx, k.listener.close)
	}
	return err
}

// dial makes a client's connection, which ends with the run.
func (e *engine) dial(ctx context.Context, addr string) (net.Conn, error) {
	if e.ctx.Err() != nil {
		return nil, net.ErrClosed
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if e.noteSocketLimit(err); err == nil {
		context.AfterFunc(e.ctx, func() { _ = conn.Close() })
	}
	return conn, err
}

func (e *engine) serve(listener net.Listener, accept func(tap.Conn) tap.Conn) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			e.noteSocketLimit(err)
			return
		}
		sender := newSocket()
		var requests tap.Conn
		e.loop.Do(func() { requests = accept(sender) })
		go func() {
			sender.carry(e.ctx, e.loop, conn, requests)
			e.loop.Do(requests.Close)
		}()
	}
}

func (e *engine) connect(k *link, replies tap.Conn) tap.Conn {
	upstream := newSocket()
	// A running toxiproxy can deadlock if a toxic comes or goes while it has replies that nobody reads.
	upstream.lingers = e.pool.proxies != e.pool.local
	go func() {
		if err := e.pool.room.take(e.ctx, k.server, connectionCost); err != nil {
			e.fail(err)
			e.loop.Do(replies.Close)
			return
		}
		conn, err := k.server.Dial(e.ctx, k.Addr())
		e.noteSocketLimit(err)
		if err != nil || upstream.carry(e.ctx, e.loop, conn, &fullDetector{Conn: replies, engine: e, link: k}) {
			e.diagnose(k, err)
		}
		// The embedded toxiproxy can only close, and a running one resets only its newer connections.
		if k.resets.Load() > 0 {
			e.loop.Do(func() { tap.Reset(replies) })
		} else {
			e.loop.Do(replies.Close)
		}
	}()
	if db := k.server.Database(); db != witness.AllDatabases {
		return oneDatabase{Conn: upstream, db: db, refuse: e.fail}
	}
	return upstream
}

func (e *engine) AddToxic(client string, node int, toxic inject.Toxic) (func() error, error) {
	return nodeLinks{e, node}.change(func(who string, _ int) bool { return who == client },
		func(k *link) (func() error, error) { return k.addToxic(toxic) })
}

func (k *link) addToxic(toxic inject.Toxic) (remove func() error, err error) {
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
	undo, err := k.Add(proxy.Toxic{Type: kind, Downstream: toxic.Downstream, Attributes: attributes})
	return func() error {
		defer k.resets.Add(-resets)
		return undo()
	}, err
}

// nodeLinks are the [topology.Links] of one node.
type nodeLinks struct {
	*engine
	number int
}

func (n nodeLinks) each(do func(*link) error) (err error) {
	for _, k := range n.links {
		if k.node == n.number {
			err = errors.Join(err, do(k))
		}
	}
	return err
}

// change does something to the chosen links, and returns the way to undo it.
func (n nodeLinks) change(
	choose func(client string, endpoint int) bool, do func(*link) (func() error, error),
) (remove func() error, err error) {
	var removers []func() error
	err = n.each(func(k *link) error {
		if !choose(k.client, k.endpoint) {
			return nil
		}
		remove, err := do(k)
		if err == nil {
			removers = append(removers, remove)
		}
		return err
	})
	return func() (err error) {
		for _, remove := range removers {
			err = errors.Join(err, remove())
		}
		return err
	}, err
}

func (n nodeLinks) Cut(choose func(client string, endpoint int) bool) (restore func() error, err error) {
	return n.change(choose, func(k *link) (func() error, error) {
		accept, err := k.listener.refuse()
		return func() error { return errors.Join(k.addDowns(-1), accept()) }, errors.Join(err, k.addDowns(1))
	})
}

func (n nodeLinks) Retarget(endpoint int, choose func(client string) bool) error {
	addr := n.node(n.number).Endpoints()[endpoint].Server.Addr()
	return n.each(func(k *link) error {
		if k.endpoint != endpoint || !choose(k.client) {
			return nil
		}
		return k.Retarget(addr)
	})
}
