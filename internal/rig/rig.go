package rig

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/redis/embedded"
	"github.com/lockrig/lockrig/internal/rig/client"
	"github.com/lockrig/lockrig/internal/rig/inject"
	"github.com/lockrig/lockrig/internal/rig/loop"
	"github.com/lockrig/lockrig/internal/rig/tap"
	"github.com/lockrig/lockrig/internal/rig/witness"
	"github.com/lockrig/lockrig/internal/subject"
	"github.com/lockrig/lockrig/nemesis"
)

// A rig is the state of one run. All of it is under the loop's lock.
type rig struct {
	// hideInKey, if set, takes the secrets out of a key's name before it is recorded.
	hideInKey func(string) string

	Job
	loop    *loop.Loop
	engine  Engine
	subject subject.Subject
	actors  actors
	// ctx ends when the run is interrupted or cannot go on.
	ctx   context.Context
	abort context.CancelFunc
	// err is the first set-up error.
	err error

	recorder
	skipper
	recording Recording
	tap       *tap.Tap
	injector  *inject.Injector
	group     *client.Group
	ledgers   []*witness.Ledger
	// processes has the probe last.
	processes []*process
	byName    map[string]*thread
	// names remembers the lock of each key that no pattern matches.
	names map[string]string
	// stops counts, for each node, the faults that keep it down.
	stops []int
	// noFaultComing frees the clients that wait for a fault.
	noFaultComing bool
}

// Run carries out a job. After an interruption it returns the history so far
// along with ctx's error; any other error is one of set-up.
func Run(ctx context.Context, l *loop.Loop, engine Engine, under subject.Subject, job Job) (*Recording, error) {
	s := job.Scenario
	r := &rig{Job: job, loop: l, engine: engine, subject: under, byName: map[string]*thread{}, names: map[string]string{},
		stops: make([]int, s.Nodes+1)}
	r.ctx, r.abort = context.WithCancel(ctx)
	defer r.abort()
	r.actors = clients{r}
	r.group = &client.Group{Spec: s.Workload, Loop: l, Rig: r, TTL: s.TTL, Seed: s.Seed, Prefix: job.Prefix}
	r.tap = tap.New(tap.Config{
		Loop: l, Run: job.Prefix, Record: r.Record, Refused: r.refused, Fail: r.fail, HasCalls: true,
		Intercept: func(request inject.Request) { r.injector.Intercept(request) },
	})
	for n := range s.Nodes {
		r.ledgers = append(r.ledgers, witness.NewLedger(n+1, r.lockOf, r.Record))
		r.ledgers[n].Prefix = job.Prefix
		r.ledgers[n].FollowSideKeys()
	}
	if job.Profile != nil {
		r.tap.Remember(job.Profile.Scripts)
	}
	r.addProcesses()
	if err := l.Await(r.setUp); err != nil {
		return nil, err
	}
	r.perform(ctx)
	for _, p := range r.processes {
		r.closeProcess(p)
	}
	l.Lock()
	defer l.Unlock()
	recording := r.recording
	recording.Prefix = job.Prefix
	recording.Seen, recording.Store, recording.Scripts = r.group.Seen, r.group.Store, r.tap.Scripts()
	if ctx.Err() != nil {
		return &recording, ctx.Err()
	}
	return &recording, r.err
}

func (r *rig) setUp() error {
	s := r.Scenario
	for n := 1; n <= s.Nodes; n++ {
		if r.Profile != nil {
			for _, script := range r.Profile.Scripts {
				// A cold cache would blunt a held EVALSHA. If loading is denied, the lock finds out itself.
				_ = r.engine.Do(n, "SCRIPT", "LOAD", script)
			}
		}
		err := r.engine.Watch(n, func(o witness.Observation) { r.observe(n, o) }, func(err error) {
			r.doubt(fmt.Sprintf("node %d was lost in mid-run: %v", n, err))
		})
		if errors.Is(err, ErrBlind) {
			r.recording.Blind = err.Error()
		} else if err != nil {
			return err
		}
	}
	if stock, _ := s.Workload.Inventory(); stock != nil {
		if err := r.engine.Do(history.Store, "SET", client.StockKey, strconv.FormatInt(*stock, 10)); err != nil {
			return err
		}
	}
	for _, p := range r.processes {
		if err := r.link(p); err != nil {
			return err
		}
	}
	return nil
}

// The actors are the subject's side of a run: a lock's clients, or an application's
// callers and workers. The lifecycle calls them in this order, without the loop's lock.
type actors interface {
	inject.World
	// describe completes the header. It and linksOf, which names the links that a fault on a client hits, have the loop's lock.
	describe(*history.Header)
	linksOf(client string) []string
	// atRest reports whether each actor is over, held up, or waiting for the clock. It has the loop's lock too.
	atRest() bool

	// prepare comes before any fault, and play does the workload. Each reports whether the run can go on.
	prepare() bool
	play() bool
	// inspect comes once the faults have ended, and looks at what they have left.
	inspect()
	// stop comes however the run went.
	stop()
}

// perform is the lifecycle of every run. The context is the one that may interrupt it.
func (r *rig) perform(ctx context.Context) {
	r.loop.Do(r.open)
	if r.actors.prepare() && r.arm() && r.actors.play() && r.heal() {
		r.actors.inspect()
	}
	r.actors.stop()
	r.finish(context.Cause(ctx))
}

func (r *rig) arm() bool {
	s := r.Scenario
	plan := inject.Plan{Faults: s.Plan(), Clients: s.Workload.Clients(), Nodes: s.Nodes, TTL: s.TTL}
	if r.Profile != nil {
		plan.Commands = r.Profile.Commands
	}
	r.loop.Do(func() { r.injector = inject.New(r.loop, r.actors, plan) })
	return r.loop.Until(r.ctx, func() bool { return !r.injector.Busy() })
}

func (r *rig) heal() bool {
	r.loop.Do(func() {
		if r.injector.Heal(); r.Scenario.Storm != nil && !r.injector.Fired() {
			r.doubt("the workload was over before any fault of the storm fired")
		}
	})
	return r.loop.Until(r.ctx, func() bool { return !r.injector.Busy() })
}

func (r *rig) markHealed() {
	r.Record(history.Event{Process: history.Nemesis, Type: history.Info, F: history.Heal})
}

// within waits for ready, and reports whether it came before limit had passed.
func (r *rig) within(limit time.Duration, ready func() bool) bool {
	var late, came bool
	var timer *loop.Timer
	r.loop.Do(func() { timer = r.loop.After(limit, func() { late = true }) })
	ok := r.loop.Until(r.ctx, func() bool {
		came = ready()
		return came || late
	})
	r.loop.Do(timer.Stop)
	return ok && came
}

func (r *rig) finish(interruption error) {
	err := r.loop.Await(func() error { return r.sync(r.everyNode()) })
	r.loop.Do(func() {
		if err != nil {
			r.doubt("the witness could not catch up: " + err.Error())
		}
		r.Record(history.Event{Process: history.Nemesis, Type: history.Info, F: history.End})
		if interruption != nil {
			r.doubt("the run was interrupted: " + interruption.Error())
		}
		r.close()
		r.recording.History = r.history
	})
}

func (r *rig) everyNode() []int { return nemesis.Fault{}.Nodes(r.Scenario.Nodes) }

func (r *rig) sync(nodes []int) error {
	var err error
	for _, n := range nodes {
		if r.recording.Blind == "" {
			err = errors.Join(err, r.engine.Sync(n))
		}
	}
	return err
}

// fail ends the run with a set-up error.
func (r *rig) fail(err error) {
	if r.err == nil && !r.closed {
		r.err = err
		r.doubt(err.Error())
	}
}

// doubt ends the run, since nothing after it would be evidence.
func (r *rig) doubt(why string) {
	if !r.doubted {
		r.Record(history.Event{Process: history.Nemesis, Type: history.Info, F: history.Doubt, Error: why})
	}
	r.doubted = true
	r.abort()
}

// denied is how Redis refuses a user a command, a key or a channel, by itself or inside a script.
var denied = regexp.MustCompile(`^NOPERM|ACL failure in script|The user executing the script can't`)

// refused ends the run if an error is the server's doing, which the lock would take the blame for.
func (r *rig) refused(args []string, message string) {
	command, lacking := embedded.Unsupported(message)
	// Clients try out handshakes and do without; only tracking changes what a lock sees.
	if lacking && (!tap.IsHandshake(args[0]) || command == "CLIENT TRACKING") {
		r.fail(&UnsupportedError{command})
	}
	if denied.MatchString(message) && !tap.IsHandshake(args[0]) {
		r.fail(fmt.Errorf("the server does not let its user run the lock's %s: %s", strings.ToUpper(args[0]), message))
	}
}

func (r *rig) observe(node int, o witness.Observation) {
	if r.history == nil || r.recording.Blind != "" {
		return
	}
	cause, known := r.tap.Cause(node, o)
	for _, change := range o.Changes {
		if _, ours := r.lockOf(change.Key, nil); ours && !known && change.Effect != witness.Expired {
			r.doubt("the witness saw a command that the tap cannot place")
		}
	}
	r.enter(node, o, cause)
}
