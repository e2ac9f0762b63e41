package rig

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lockrig/lockrig/history"
	osprocess "github.com/lockrig/lockrig/internal/process"
	"github.com/lockrig/lockrig/internal/rig/inject"
	"github.com/lockrig/lockrig/internal/rig/loop"
	"github.com/lockrig/lockrig/internal/rig/relay"
	"github.com/lockrig/lockrig/internal/rig/tap"
	"github.com/lockrig/lockrig/internal/rig/witness"
	"github.com/lockrig/lockrig/internal/subject/app"
)

// An AppEngine is an engine that outlasts a run.
type AppEngine interface {
	Engine
	// Relay opens a client's link to a server that is not lockrig's, and gives its address.
	Relay(client, server string, accept func(tap.Route, tap.Conn) tap.Conn) (addr string, err error)
	// Failed ends, with the cause, when the engine itself has failed.
	Failed() context.Context
	Close() error
}

// An AppProfile is what the control run shows of an application, beyond its keys.
type AppProfile struct {
	Copies int
	// Lease is that of the lock, or zero if no key with a TTL was seen.
	Lease time.Duration
	// Startup is how long a copy takes to start.
	Startup time.Duration
	// SeesStock says that a buy sends more than its lock's commands over links that lockrig has.
	SeesStock    bool
	UniqueOrders bool
}

// An App is the running copies of an application, with their links. They serve
// one run after another. It is safe for concurrent use.
type App struct {
	// Profile has a key for each of the locks that a buy takes.
	Profile *Profile

	file   *app.File
	engine AppEngine
	loop   *loop.Loop
	tap    *tap.Tap
	ledger *witness.Ledger
	copies []*appCopy
	// keys is nil until the control run has shown them.
	keys lockKeys
	// patience is the time in which a buy that nothing holds up makes its next move.
	patience time.Duration
	// run is the latest run. It changes under both locks.
	run *appRun

	mu sync.Mutex
	// lastID is the latest number given to an item or an order.
	lastID int
	// shaken says that a fault has broken connections, so that the copies must show that they still sell.
	shaken bool
}

// An appCopy is one copy's place. Its links outlast its process.
type appCopy struct {
	*app.Copy
	number int
	name   string
	// servers and master are what the process is told.
	servers map[string][]string
	master  string
	wire    *tap.Client
	relays  []*relay.Relay
	// startup is how long its latest start took.
	startup time.Duration
}

// Items and orders have ten digits and fit in 32 bits. They begin at random, since the database outlasts lockrig.
const firstID, idRange = 1_000_000_000, 1_000_000_000

// OpenApp starts the copies, and learns from a control run how they lock. Its
// error says why the application cannot be tested.
func OpenApp(ctx context.Context, l *loop.Loop, engine AppEngine, file *app.File) (*App, error) {
	a := &App{file: file, engine: engine, loop: l, patience: leastPatience, lastID: firstID + rand.IntN(idRange)}
	a.Profile = &Profile{App: &AppProfile{Copies: file.Copies, UniqueOrders: file.UniqueOrders}}
	a.Profile.Pauses = osprocess.CanPause
	a.tap = tap.New(tap.Config{
		Loop: l, Run: "app", Record: a.record, Intercept: func(r inject.Request) { a.run.intercept(r, "") },
		Refused: func(args []string, message string) { a.run.refused(args, message) },
		Fail:    func(err error) { a.run.fail(err) },
	})
	a.ledger = witness.NewLedger(1, a.lockOf, a.record)
	a.run = a.newRun(ctx, Job{})
	err := l.Await(func() error { return a.link(ctx) })
	if err == nil {
		err = a.learn(ctx)
	}
	if err != nil {
		a.kill()
		return nil, err
	}
	return a, nil
}

func (a *App) record(e history.Event) { a.run.recordTraffic(e) }

// lockOf takes every key for a lock's until one is known, since the expiry of any may then excuse harm.
func (a *App) lockOf(key string, _ *history.Event) (string, bool) {
	return key, len(a.keys) == 0 || a.keys.has(key)
}

func (a *App) link(ctx context.Context) error {
	err := a.engine.Watch(1, func(o witness.Observation) {
		cause, _ := a.tap.Cause(1, o)
		a.run.enter(1, o, cause)
	}, func(err error) { a.run.fail(fmt.Errorf("the Redis server was lost: %w", err)) })
	if err != nil {
		return err
	}
	for _, name := range a.file.LinkNames() {
		conn, err := (&net.Dialer{Timeout: 5 * time.Second}).DialContext(ctx, "tcp", a.file.LinkAddr(name))
		if err != nil {
			return fmt.Errorf("%s: links.%s: start that server first: %w", a.file.Path, name, err)
		}
		_ = conn.Close()
	}
	for n := 1; n <= a.file.Copies; n++ {
		if err := a.addCopy(n); err != nil {
			return err
		}
	}
	return nil
}

func (a *App) addCopy(number int) error {
	c := &appCopy{number: number, name: "copy " + strconv.Itoa(number)}
	access, err := a.engine.Listen(c.name, 1, func(route tap.Route, sender tap.Conn) tap.Conn { return c.wire.Accept(route, sender) })
	if err != nil {
		return err
	}
	c.servers, c.master = map[string][]string{"redis": access.Addrs}, access.Master
	for _, name := range a.file.LinkNames() {
		link := &relay.Relay{Loop: a.loop, Record: a.record, Intercept: func(t *relay.Turn) {
			t.Event().Detail.Client = c.name
			a.run.intercept(t, name)
		}}
		addr, err := a.engine.Relay(c.name, a.file.LinkAddr(name), link.Accept)
		if err != nil {
			return err
		}
		c.servers[name], c.relays = []string{addr}, append(c.relays, link)
	}
	a.loop.Do(func() { c.wire, a.copies = a.tap.Client(c.name), append(a.copies, c) })
	return nil
}

func (c *appCopy) isRunning() bool { return c.Copy != nil && c.Ended() == nil }

// start starts the copies that are not running. The very first goes alone, since it may set up the database.
func (a *App) start(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, c := range a.copies {
		start := func() error {
			a.loop.Do(func() { c.wire = a.tap.Client(c.name) })
			began := time.Now()
			started, err := a.file.StartCopy(ctx, c.number, c.servers, c.master)
			a.loop.Do(func() { c.Copy, c.startup = started, time.Since(began) })
			return err
		}
		if c.number == 1 && c.Copy == nil {
			if err := start(); err != nil {
				return err
			}
		} else if !c.isRunning() {
			group.Go(start)
		}
	}
	return group.Wait()
}

// Run carries out a job as [Run] does, once the runs before it are over.
func (a *App) Run(ctx context.Context, job Job) (*Recording, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := a.recover(ctx); err != nil {
		return nil, err
	}
	r := a.perform(ctx, job)
	if r.history == nil {
		return nil, errors.Join(ctx.Err(), r.err)
	}
	if ctx.Err() != nil {
		return &r.recording, ctx.Err()
	}
	return &r.recording, r.err
}

func (a *App) newID() string {
	a.lastID++
	return strconv.Itoa(a.lastID)
}

func (a *App) kill() {
	for _, c := range a.copies {
		if c.Copy != nil {
			c.Kill()
		}
	}
}

// Close ends the copies and their links.
func (a *App) Close() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.kill()
	return a.engine.Close()
}
