package rig

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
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
	"github.com/lockrig/lockrig/internal/rig/traffic"
	"github.com/lockrig/lockrig/internal/rig/witness"
	"github.com/lockrig/lockrig/internal/serial"
	"github.com/lockrig/lockrig/internal/subject/app"
	"github.com/lockrig/lockrig/nemesis"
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

// An AppProfile is what the control runs show of an application, beyond its keys.
type AppProfile struct {
	*app.File
	// Lease is that of the lock, or zero if no key with a TTL was seen.
	Lease time.Duration
	// Startup is how long a copy takes to start.
	Startup time.Duration
	// Background says that the copies find work by themselves, in a queue or by a timer.
	Background bool
	// StateInReach says that the state lives in Redis or behind a link, where lockrig can hold a request to it.
	StateInReach bool
	// OtherLocks are the families of keys that were taken and given back, and not for the calls' work.
	OtherLocks []string
	// Varying lists the fields that are left out of every comparison.
	Varying func() []string
	// Unfinished lists the runs since it was last called that went on after they were judged.
	Unfinished func(context.Context) []Unfinished
}

// RedisCall is what a fault calls the commands that the application sends to Redis.
func (p *AppProfile) RedisCall() nemesis.Call {
	if p.IsShop() {
		return nemesis.Buy
	}
	return nemesis.Redis
}

// An App is the running copies of an application, with their links. They serve
// one run after another. It is safe for concurrent use.
type App struct {
	// Profile has a key for each family of the calls' locks.
	Profile *Profile

	file   *app.File
	engine AppEngine
	loop   *loop.Loop
	tap    *tap.Tap
	copies []*appCopy
	// observer is the way to Redis of the commands that meet no fault, and unfaulted has all their servers.
	observer  *tap.Client
	unfaulted app.Servers

	// These are under the loop's lock.
	ledger *witness.Ledger
	habits traffic.Habits
	pace   pace
	// locks is nil until the control runs have shown them.
	locks *traffic.Locks
	// open has the commands and turns that are not yet recorded.
	open     map[*history.Detail]*exchange
	commands int
	// judged has the runs whose aftermath is watched, in order.
	judged []*appRun
	// run is the latest run. It changes under both locks.
	run *appRun

	mu   sync.Mutex
	spec serial.Spec
	// rechecked has the values that no serial run gave, even when the runs were made again.
	rechecked map[string]bool
	// control is what the control runs sent, until the locks are learnt from it.
	control []traffic.Run
	rivals  rivals
	// salesHaveField says that a shop's answer to a sale has the field that the file reads.
	salesHaveField *bool
	// firstID and lastID are the numbers given to items and orders so far.
	firstID, lastID int
}

// An appCopy is one copy's place. Its links outlast its processes.
type appCopy struct {
	*app.Copy
	number int
	name   string
	// servers and master are what its processes are told.
	servers app.Servers
	master  string
	relays  map[string]*relay.Relay
	// shaken says that a fault has broken its connections, so that it must show that it still works.
	shaken bool
	// hasWorked says that it has done background work, the first piece of which may be slow.
	hasWorked bool

	// These are under the loop's lock.
	wire *tap.Client
	// observed counts the requests in flight that meet no fault, and whose traffic is nobody's work.
	observed int
	// woken is the poll that has just brought it background work.
	woken *exchange
	// heard has the shapes that it has sent since it started, or since a fault last broke its connections.
	heard map[string]bool
	// starting says that it has yet to look for work. Retries counts what it has asked again since its last new shape.
	starting           bool
	retries            int
	lastNew, lastRetry time.Time
	// workedOn has the connections whose latest turn was the run's work.
	workedOn map[any]bool
}

// Items and orders have ten digits and fit in 32 bits. They begin at random, since the database outlasts lockrig.
const lowestID, idRange = 1_000_000_000, 700_000_000

// OpenApp starts the copies, and learns from control runs how they work. Its
// error says why the application cannot be tested.
func OpenApp(ctx context.Context, l *loop.Loop, engine AppEngine, file *app.File) (*App, error) {
	a := &App{file: file, engine: engine, loop: l, open: map[*history.Detail]*exchange{}, rechecked: map[string]bool{}}
	a.firstID = lowestID + rand.IntN(idRange)
	a.lastID = a.firstID
	a.Profile = &Profile{App: &AppProfile{File: file, Background: file.IsTimer(), Varying: a.varying, Unfinished: a.unfinished}}
	a.Profile.Pauses = osprocess.CanPause
	a.tap = tap.New(tap.Config{
		Loop: l, Run: "app", Record: a.record, Heard: a.hear, TakesAnyPassword: true,
		Intercept: func(r inject.Request) { a.run.intercept(r, traffic.OfCommand(r.(tap.Command).Args())) },
		Refused:   func(args []string, message string) { a.run.refused(args, message) },
		Fail:      func(err error) { a.run.fail(err) },
	})
	a.ledger = witness.NewLedger(1, a.lockOf, a.record)
	a.run = a.newRun(ctx, Job{}, runMode{})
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

func (a *App) varying() []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.spec.Varying()
}

// lockOf follows every key until the locks are known.
func (a *App) lockOf(key string, _ *history.Event) (string, bool) {
	return key, a.locks == nil || a.locks.Has(key)
}

func (a *App) link(ctx context.Context) error {
	err := a.engine.Watch(1, func(o witness.Observation) {
		cause, _ := a.tap.Cause(1, o)
		a.run.enter(1, o, cause)
	}, func(err error) { a.run.fail(fmt.Errorf("the Redis server was lost: %w", err)) })
	if err != nil {
		return err
	}
	a.loop.Do(func() { a.observer = a.tap.Client("lockrig") })
	access, err := a.engine.Listen("lockrig", 1, a.observer.Accept)
	if err != nil {
		return err
	}
	a.unfaulted = app.Servers{"redis": access.Addrs}
	for _, name := range a.file.LinkNames() {
		conn, err := (&net.Dialer{Timeout: 5 * time.Second}).DialContext(ctx, "tcp", a.file.LinkAddr(name))
		if err != nil {
			return a.file.Mistake("links."+name, "start that server first: %v", err)
		}
		_ = conn.Close()
		a.unfaulted[name] = []string{a.file.LinkAddr(name)}
	}
	for n := 1; n <= a.file.Copies; n++ {
		if err := a.addCopy(n); err != nil {
			return err
		}
	}
	return nil
}

func (a *App) addCopy(number int) error {
	c := &appCopy{number: number, name: "copy " + strconv.Itoa(number), relays: map[string]*relay.Relay{}, workedOn: map[any]bool{}}
	access, err := a.engine.Listen(c.name, 1, func(route tap.Route, sender tap.Conn) tap.Conn { return c.wire.Accept(route, sender) })
	if err != nil {
		return err
	}
	c.servers, c.master = app.Servers{"redis": access.Addrs}, access.Master
	for _, name := range a.file.LinkNames() {
		link := &relay.Relay{Loop: a.loop, Client: c.name, Record: a.record, Heard: a.hear}
		link.Intercept = func(t *relay.Turn) { a.run.intercept(t, traffic.OfTurn(name, t.Start())) }
		addr, err := a.engine.Relay(c.name, a.file.LinkAddr(name), link.Accept)
		if err != nil {
			return err
		}
		c.servers[name], c.relays[name] = []string{addr}, link
	}
	a.loop.Do(func() { c.wire, a.copies = a.tap.Client(c.name), append(a.copies, c) })
	return nil
}

func (a *App) copyNamed(name string) *appCopy {
	if i := slices.IndexFunc(a.copies, func(c *appCopy) bool { return c.name == name }); i >= 0 {
		return a.copies[i]
	}
	return nil
}

func (c *appCopy) isRunning() bool { return c.Copy != nil && c.Ended() == nil }

func (a *App) running() []*appCopy {
	return slices.DeleteFunc(slices.Clone(a.copies), func(c *appCopy) bool { return !c.isRunning() })
}

// holdTraffic holds all that the copy sends and gets. It needs the loop's lock, and so does resume.
func (c *appCopy) holdTraffic() (resume func()) {
	resumes := []func(){c.wire.Pause()}
	for _, link := range c.relays {
		resumes = append(resumes, link.Pause())
	}
	return func() {
		for _, resume := range resumes {
			resume()
		}
	}
}

// start starts those of the copies that are not running, and waits until they look for work as the others do.
func (a *App) start(ctx context.Context, copies ...*appCopy) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, c := range copies {
		if c.isRunning() {
			continue
		}
		group.Go(func() error {
			if c.Copy != nil {
				c.Kill()
			}
			a.loop.Do(func() { c.wire, c.heard, c.woken = a.tap.Client(c.name), map[string]bool{}, nil })
			started, err := a.file.StartCopy(ctx, c.number, c.servers, a.unfaulted, c.master)
			if a.loop.Do(func() { c.Copy = started }); err != nil {
				return err
			}
			return a.awaitPolling(ctx, c)
		})
	}
	return group.Wait()
}

// Run carries out a job as [Run] does, once the runs before it are over.
func (a *App) Run(ctx context.Context, job Job) (*Recording, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	carryOut := a.carryOut
	if !a.file.IsShop() {
		carryOut = a.runBesideSerial
	}
	r, err := carryOut(ctx, job)
	if r == nil || r.recording.History == nil {
		return nil, errors.Join(ctx.Err(), err)
	}
	if ctx.Err() != nil {
		return &r.recording, ctx.Err()
	}
	return &r.recording, err
}

func (a *App) carryOut(ctx context.Context, job Job) (*appRun, error) {
	if err := a.recover(ctx); err != nil {
		return nil, err
	}
	if err := a.rally(ctx, job.Scenario.Plan()); err != nil {
		return nil, err
	}
	r := a.perform(ctx, job, runMode{reads: true})
	a.rivals.haveCome = a.rivals.haveCome || r.rivalCame
	if a.rivals.wereMissedBy(r) && ctx.Err() == nil {
		a.kill()
		if err := a.recover(ctx); err != nil {
			return nil, err
		}
		r = a.perform(ctx, job, runMode{reads: true})
		a.rivals.mayStayAway = !r.rivalCame
	}
	a.watch(r)
	return r, r.err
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
