// Package embedded is a Redis server that runs only when it is called, so that
// a simulator can drive it one event at a time.
//
// miniredis holds the values. Everything that involves time or more than one
// connection (expiry, pub/sub, blocking, transactions, scripts) is done here,
// because miniredis does it with goroutines, in map order, or not as Redis does.
package embedded

import (
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/lockrig/lockrig/internal/redis/resp"
	"github.com/lockrig/lockrig/internal/rig/witness"
)

// Name is what results call this server.
const Name = "embedded miniredis"

// version is the Redis release that the server answers like.
const version = "7.0.0"

// Options configure a Server. Like every callback of this package, these run
// with the server locked and must not call it.
type Options struct {
	// After arranges for fn to be called once d has passed. Nil means time.AfterFunc.
	After func(d time.Duration, fn func())
	// Observe, if set, is told of every command before its reply is sent, and of
	// every expiry. A script's changes follow its EVAL, one observation for each
	// inner command that made any, as do those of a command that had to block.
	Observe func(witness.Observation)
}

// A Server is safe for concurrent use. Its clock is time.Now.
type Server struct {
	mu      sync.Mutex
	options Options
	closed  bool
	now     time.Time // stands still during a command, script or transaction

	store   *store
	alarms  alarms
	expiry  map[key]*alarm
	scripts map[string]*script
	random  rand.PCG // behind Lua's math.random

	lastID   int
	conns    map[int]*Conn
	watchers map[key][]*Conn
	channels map[string][]*Conn
	patterns []patternSubscription
	waiters  map[key][]*Conn
	ready    []key   // written since their waiters were last served
	resumed  []*Conn // no longer blocked, with input to catch up on
}

// A key is a name in one of the numbered databases.
type key struct {
	db   int
	name string
}

// New returns an empty server. It is cheapest when earlier ones have been closed.
func New(options Options) *Server {
	return &Server{
		options:  options,
		store:    newStore(),
		expiry:   map[key]*alarm{},
		scripts:  map[string]*script{},
		conns:    map[int]*Conn{},
		watchers: map[key][]*Conn{},
		channels: map[string][]*Conn{},
		waiters:  map[key][]*Conn{},
	}
}

// Connect opens a connection. Each call of send carries one whole reply or push,
// which the receiver may keep. hangUp is called at most once, when the server
// ends the connection; a closed server does so at once.
func (s *Server) Connect(send func([]byte), hangUp func()) *Conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastID++
	c := &Conn{server: s, id: s.lastID, peer: "conn-" + strconv.Itoa(s.lastID), send: send, hangUp: hangUp}
	s.conns[c.id] = c
	if s.closed {
		c.drop()
	}
	return c
}

// Do runs one command in RESP2 on a connection of its own, whose Peer is "admin".
// It never blocks. An error reply is returned both as the value and as the error.
func (s *Server) Do(args ...string) (resp.Value, error) {
	if len(args) == 0 {
		return resp.Value{}, errors.New("no command")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return resp.Value{}, errors.New(Name + " is closed")
	}
	var frame []byte
	c := &Conn{server: s, peer: "admin", atomic: true, send: func(b []byte) { frame = b }, hangUp: func() {}}
	c.handle(slices.Clone(args))
	c.release()
	s.settle()
	reply, err := resp.Parse(frame)
	if reply.IsError() {
		err = errors.New(reply.Text)
	}
	return reply, err
}

// Restart hangs up on everyone and forgets all scripts. With keepData, keys
// and their deadlines stay, as with an append-only file. Lost keys are not observed.
func (s *Server) Restart(keepData bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return
	}
	s.dropAll()
	s.tick()
	clear(s.scripts)
	if !keepData {
		s.flush(allDatabases)
	}
	s.settle()
}

// Close hangs up on everyone, for good. Timers that are still pending do nothing.
func (s *Server) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return
	}
	s.closed = true
	s.dropAll()
	s.alarms.stopTimer()
	s.store.recycle()
	s.store = nil
}

func (s *Server) dropAll() {
	for _, id := range slices.Sorted(maps.Keys(s.conns)) {
		s.conns[id].drop()
	}
}

// settle finishes what a call into the server set off.
func (s *Server) settle() {
	for i := 0; i < len(s.resumed); i++ {
		s.resumed[i].catchUp()
	}
	s.resumed = nil
	s.armTimer()
}

func (s *Server) observe(o witness.Observation) {
	if s.options.Observe != nil {
		s.options.Observe(o)
	}
}

// leave takes c out of the queue under k.
func leave[K comparable](queues map[K][]*Conn, k K, c *Conn) {
	queues[k] = slices.DeleteFunc(queues[k], func(other *Conn) bool { return other == c })
	if len(queues[k]) == 0 {
		delete(queues, k)
	}
}
