// Package sim runs a scenario in virtual time: the unmodified lock and its
// Redis client, in-memory connections and embedded servers, one delivery at a
// time, from a seed.
package sim

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/lockrig/lockrig/internal/redis/embedded"
	"github.com/lockrig/lockrig/internal/rig"
	"github.com/lockrig/lockrig/internal/rig/inject"
	"github.com/lockrig/lockrig/internal/rig/loop"
	"github.com/lockrig/lockrig/internal/rig/tap"
	"github.com/lockrig/lockrig/internal/rig/witness"
	"github.com/lockrig/lockrig/nemesis"
)

// Name is what results call this engine.
const Name = "sim"

// The least that a hop takes, which makes a round trip about what it is in a data centre.
const (
	clientHop = 5 * time.Microsecond
	serverHop = 75 * time.Microsecond
)

// engine is a [rig.Engine]. Jobs too run under the loop's lock, so that lock covers all its state.
type engine struct {
	loop  *loop.Loop
	seed  uint64
	nodes map[int]*node
	links map[linkName]*link
	conns []*conn
	over  bool
}

type node struct {
	server  *embedded.Server
	observe func(witness.Observation)
	down    bool
	links   []*link
}

type linkName struct {
	client string
	node   int
}

func newEngine(l *loop.Loop, seed int64) *engine {
	return &engine{loop: l, seed: uint64(seed), nodes: map[int]*node{}, links: map[linkName]*link{}}
}

func (e *engine) Names() (string, string) { return Name, embedded.Name }

func (e *engine) node(number int) *node {
	if n := e.nodes[number]; n != nil {
		return n
	}
	n := &node{observe: func(witness.Observation) {}}
	n.server = embedded.New(embedded.Options{
		After:   func(d time.Duration, fn func()) { e.loop.After(d, fn) },
		Observe: func(o witness.Observation) { n.observe(o) },
	})
	e.nodes[number] = n
	return n
}

// pipes makes the two directions of the nth connection on one side of a link.
func (e *engine) pipes(k *link, side, nth uint64, hop time.Duration) (up, down *pipe) {
	id := k.id<<40 | nth<<2 | side<<1
	return newPipe(e.loop, e.seed, id, hop), newPipe(e.loop, e.seed, id|1, hop)
}

func (e *engine) Listen(client string, number int, accept func(tap.Route, tap.Conn) tap.Conn) (rig.Access, error) {
	k := &link{id: uint64(len(e.links) + 1)}
	e.links[linkName{client, number}] = k
	n := e.node(number)
	n.links = append(n.links, k)
	// No socket has port 0, so a client that ignores Dial fails at once and reaches nobody.
	addr := &net.TCPAddr{IP: net.IPv4(127, 0, 0, byte(number+2))}
	route := tap.Route{Node: number, Connect: func(replies tap.Conn) tap.Conn { return e.connect(k, n, replies) }}
	return rig.Access{Addrs: []string{addr.String()}, Dial: func(context.Context, string, string) (net.Conn, error) {
		e.loop.Lock()
		defer e.loop.Unlock()
		if e.over {
			return nil, net.ErrClosed
		}
		k.dials++
		up, down := e.pipes(k, 0, k.dials, clientHop)
		c := &conn{loop: e.loop, addr: addr, out: up, lateness: 1 + up.below(clientHop), changed: make(chan struct{}, 1)}
		down.to = inbound{c}
		e.conns = append(e.conns, c)
		e.loop.At(e.loop.Now()+up.below(clientHop), up.rank, func() { up.to = accept(route, down) })
		return c, nil
	}}, nil
}

func (e *engine) connect(k *link, n *node, replies tap.Conn) tap.Conn {
	k.connects++
	up, down := e.pipes(k, 1, k.connects, serverHop)
	c := &circuit{link: k}
	c.up, c.down = stream{pipe: up, circuit: c}, stream{pipe: down, circuit: c, downstream: true}
	up.to, down.to = serverEnd{c}, replies
	if n.down || k.isDown() {
		c.sever()
		return &c.up
	}
	k.circuits = append(k.circuits, c)
	c.server = n.server.Connect(c.down.Write, c.down.Close)
	return &c.up
}

func (e *engine) AddToxic(client string, number int, toxic inject.Toxic) (func() error, error) {
	remove := e.links[linkName{client, number}].add(toxic)
	return func() error {
		remove()
		return nil
	}, nil
}

func (e *engine) Watch(number int, observe func(witness.Observation), _ func(error)) error {
	e.node(number).observe = observe
	return nil
}

// WatchStalls has nothing to watch: virtual time never stalls.
func (e *engine) WatchStalls(int, time.Duration, func(time.Duration)) {}

// Sync has nothing to wait for: the witness is told before any reply is sent.
func (e *engine) Sync(int) error { return nil }

func (e *engine) Do(number int, args ...string) error {
	_, err := e.node(number).server.Do(args...)
	return err
}

func (e *engine) Stop(number int) error {
	n := e.node(number)
	n.down = true
	for _, k := range n.links {
		k.sever()
	}
	return nil
}

func (e *engine) Start(number int, keepData bool) error {
	n := e.node(number)
	n.down = false
	n.server.Restart(keepData)
	return nil
}

func (e *engine) Failover(int) error { return errors.New("the simulator has no replicas") }

func (e *engine) Disturb(int, rig.GroupFault) (func() error, error) { return nil, e.Failover(0) }

// close ends every connection and refuses new ones. It needs the loop's lock.
func (e *engine) close() {
	e.over = true
	for _, c := range e.conns {
		c.closed = true
		c.signal()
	}
	for _, n := range e.nodes {
		n.server.Close()
	}
}

// Refuses says why the simulator cannot do a kind of fault, or returns nil.
func Refuses(kind nemesis.Kind) error {
	if kind.Traits().Needs == nemesis.NeedsReplica {
		return errors.New("a replica needs the live engine and real Redis")
	}
	return nil
}
