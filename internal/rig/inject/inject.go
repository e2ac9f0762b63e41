// Package inject is the one rule, for both engines, of when each fault fires and ends.
package inject

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/plain"
	"github.com/lockrig/lockrig/internal/rig/loop"
	"github.com/lockrig/lockrig/nemesis"
)

// A World is what faults act on. Its methods are called with the loop's lock
// held; those that take done call it later, likewise.
type World interface {
	Record(history.Event)
	Pause(client string) (resume func())
	Crash(client string)
	Cancel(client string)
	MoveClock(client string, by time.Duration, done func())
	// AwaitLanding keeps the client's next step from racing a request that has just been let go.
	AwaitLanding(client string)
	// Apply applies a link or server fault, and gives done the way to undo it, or nil if it had no effect.
	// Key is the lock of the call that fired it, if any.
	Apply(f nemesis.Fault, key string, done func(Undo))
	// HasKeys reports whether the witness knows of a key of the client's, or
	// of anybody's if client is empty.
	HasKeys(client string) bool
}

// An Undo ends a fault, and calls undone once it has.
type Undo = func(undone func())

// NoEffect is the Error of the event that ends a fault which changed nothing.
const NoEffect = "it had no effect"

// A Request is a command that has reached the tap and not yet been passed on.
type Request interface {
	// Event describes it. A fault that hits it writes its name into the Detail.
	Event() *history.Event
	Hold() (letGo func())
	HoldReply() (letGo func())
	// CutSender closes the client's side of the connection.
	CutSender()
	Drop()
	DropReply()
	// Refuse reports whether a server could answer this command with an error.
	Refuse(message string) bool
}

// A Plan is the faults of one run, and what is needed to place them.
type Plan struct {
	Faults  []nemesis.Fault
	Clients []string
	Nodes   int
	TTL     time.Duration
	// Commands is how many commands each call sends to a node when nothing goes wrong.
	Commands map[nemesis.Call]int
}

// An Injector carries out a plan. Its methods need the loop's lock.
type Injector struct {
	loop   *loop.Loop
	world  World
	plan   Plan
	faults []*armed
	// waiting are those that a position may still fire, and active those in force.
	waiting, active []*armed
	finished        map[string]bool
	// busy counts link and server faults that are being applied or undone.
	busy   int
	healed bool
}

// armed is a fault and its progress.
type armed struct {
	nemesis.Fault
	number int
	nodes  []int
	// due is false until the time of a fault that waits for both a time and a command.
	due         bool
	fired, over bool
	// inVain says that it fired and had no effect.
	inVain bool
	// firedOn are the nodes that it has fired on; zero stands for the whole client.
	firedOn []int
	key     string
	undo    []func(undone func())
	timer   *loop.Timer
	// counted has the commands so far that are Like the one that it is aimed at.
	counted []nodePosition
	// rival was granted the lock after the fault fired.
	rival string
}

// New arms the plan and fires the faults that hold from start-up.
func New(l *loop.Loop, world World, plan Plan) *Injector {
	n := &Injector{loop: l, world: world, plan: plan, finished: map[string]bool{}}
	for i, f := range plan.Faults {
		a := &armed{Fault: f, number: i + 1, nodes: f.Nodes(plan.Nodes), due: f.At.IsZero()}
		n.faults = append(n.faults, a)
		switch {
		case f.Call != "" || a.needsCommand():
			n.waiting = append(n.waiting, a)
		case a.due && f.Do.Target() != nemesis.OnClient:
			n.fire(a, nil, func() {})
		}
	}
	return n
}

func (a *armed) needsCommand() bool {
	return a.Do.Target() == nemesis.OnCommand || a.Do.Traits().DuringCall
}

// Start sets off the clock of the faults that are placed by time.
func (n *Injector) Start() {
	for _, a := range n.faults {
		if a.Call != "" || a.fired {
			continue
		}
		n.loop.After(a.At.Of(n.plan.TTL), func() {
			a.due = true
			if !n.healed && !a.needsCommand() {
				n.fire(a, nil, func() {})
			}
		})
	}
}

// Intercept fires the faults that are aimed at a request.
func (n *Injector) Intercept(r Request) {
	d := r.Event().Detail
	for _, a := range n.waiting {
		if a.over || !n.aimsAt(a, d) {
			continue
		}
		if a.Do.Target() == nemesis.OnCommand {
			n.hit(a, r)
		} else if !a.fired {
			n.fire(a, r.Event(), r.Hold())
			if a.Do == nemesis.Crash {
				r.Drop()
			}
		}
	}
}

func (n *Injector) aimsAt(a *armed, d *history.Detail) bool {
	if a.Client != d.Client || slices.Contains(a.firedOn, d.Node) {
		return false
	}
	// A fault elsewhere may take its cue from a call at the store.
	cuedByStore := a.Call.AtStore() && a.Do.Target() != nemesis.OnCommand
	if !slices.Contains(a.nodes, d.Node) && !cuedByStore {
		return false
	}
	if a.Call == "" {
		return a.due && (!a.Do.Traits().DuringCall || nemesis.Call(d.Call) != nemesis.Renew)
	}
	position := cmp.Or(int(a.Command), 1)
	if a.Command == nemesis.Last {
		// If the control run did not show the call, no guess is made, and the fault is reported as not fired.
		position = cmp.Or(n.plan.Commands[a.Call], -1)
	}
	return string(a.Call) == d.Call && cmp.Or(a.Nth, 1) == d.Nth && position == a.count(d)
}

// AtWork fires the faults that are placed at the client's nth work step.
func (n *Injector) AtWork(client, key string, nth int) {
	for _, a := range n.waiting {
		if a.Call == nemesis.Work && a.Client == client && cmp.Or(a.Nth, 1) == nth {
			n.fire(a, &history.Event{Key: key, Detail: &history.Detail{Call: string(nemesis.Work), Nth: nth}}, func() {})
		}
	}
}

// hit applies a request or reply fault to the command on one node.
func (n *Injector) hit(a *armed, r Request) {
	if a.Do == nemesis.ErrorReply && !r.Refuse(cmp.Or(a.Error, "ERR fault injected by lockrig")) {
		return
	}
	cue := r.Event()
	cue.Detail.Fault, cue.Detail.Number = string(a.Do), a.number
	n.begin(a, cue, cue.Detail.Node)
	switch a.Do {
	case nemesis.DropRequest:
		r.Drop()
	case nemesis.DropReply:
		r.DropReply()
	case nemesis.HoldRequest:
		a.undoWith(r.Hold())
	case nemesis.LateRequest:
		a.undoWith(r.Hold())
		r.CutSender()
	case nemesis.HoldReply:
		a.undoWith(r.HoldReply())
	}
	if !a.Do.Lasts() {
		n.record(a, history.OK, nil, cue.Detail.Node)
	}
}

// cancelGrace is how long a cancelled call's request stays held, as a share of
// the lease: long enough for the call to notice before its reply comes.
const (
	cancelGrace        = 20
	longestCancelGrace = 100 * time.Millisecond
)

// fire applies a client, link or server fault, and calls applied once it is in force.
func (n *Injector) fire(a *armed, cue *history.Event, applied func()) {
	if a.Do.Target() != nemesis.OnClient {
		n.apply(a, cue, applied)
		return
	}
	n.begin(a, cue, 0)
	switch a.Do {
	case nemesis.Pause:
		a.undoWith(n.world.Pause(a.Client))
		applied()
	case nemesis.Crash:
		n.world.Crash(a.Client)
		n.end(a)
		applied()
	case nemesis.Cancel:
		n.world.Cancel(a.Client)
		n.end(a)
		n.loop.After(min(n.plan.TTL/cancelGrace, longestCancelGrace), applied)
	case nemesis.ClientClock:
		n.moveClock(a)
		applied()
	}
}

func (n *Injector) apply(a *armed, cue *history.Event, applied func()) {
	for _, node := range a.nodes {
		n.begin(a, cue, node)
	}
	n.busy++
	// If the fault ends while it is still being applied, the undoing has to wait.
	var undo func(undone func())
	var undoneEarly func()
	a.undo = append(a.undo, func(undone func()) {
		if undo == nil {
			undoneEarly = undone
			return
		}
		undo(undone)
	})
	n.world.Apply(a.Fault, a.key, func(u Undo) {
		n.busy--
		if undo, a.inVain = u, u == nil; a.inVain {
			undo = func(undone func()) { undone() }
		}
		if undoneEarly != nil {
			undo(undoneEarly)
		} else if !a.Do.Lasts() {
			n.end(a)
		}
		applied()
	})
}

func (a *armed) undoWith(fn func()) {
	a.undo = append(a.undo, func(undone func()) {
		fn()
		undone()
	})
}

func (n *Injector) begin(a *armed, cue *history.Event, node int) {
	if cue != nil {
		a.key = cue.Key
	}
	a.firedOn = append(a.firedOn, node)
	n.record(a, history.Invoke, cue, node)
	if a.fired {
		return
	}
	a.fired = true
	if a.Do.Lasts() {
		n.active = append(n.active, a)
		n.scheduleEnd(a)
	}
}

func (n *Injector) record(a *armed, t history.Type, cue *history.Event, node int) {
	traits := a.Do.Traits()
	d := &history.Detail{Node: node, Fault: string(a.Do), Number: a.number, Text: traits.Words, LosesData: traits.LosesData}
	if traits.Target != nemesis.OnServer {
		d.Client = a.Client
	}
	if cue != nil {
		d.ID, d.Call, d.Nth, d.Position = cue.Detail.ID, cue.Detail.Call, cue.Detail.Nth, cue.Detail.Position
	}
	if a.Do == nemesis.Latency || a.Do == nemesis.LagReplica {
		d.Delay = a.Delay.Of(n.plan.TTL) + a.Jitter.Of(n.plan.TTL)
		d.Text = fmt.Sprintf("%s by %s", d.Text, a.Delay.Of(n.plan.TTL).Round(time.Millisecond))
	}
	if d.Offset = n.offset(a); d.Offset != 0 {
		d.Text += " " + plain.Offset(d.Offset)
	}
	e := history.Event{Process: history.Nemesis, Type: t, F: history.Fault, Key: a.key, Detail: d}
	if a.inVain {
		e.Error = NoEffect
	}
	n.world.Record(e)
}

// Fired reports whether any fault has fired, or whether none is planned.
func (n *Injector) Fired() bool {
	return len(n.faults) == 0 || slices.ContainsFunc(n.faults, func(a *armed) bool { return a.fired })
}

// AllFired reports whether every fault has.
func (n *Injector) AllFired() bool {
	return !slices.ContainsFunc(n.faults, func(a *armed) bool { return !a.fired })
}

// Busy reports whether a link or server fault is still being applied or undone.
func (n *Injector) Busy() bool { return n.busy > 0 }

// Heal ends every fault, fires no more, and records those that never fired or had no effect.
func (n *Injector) Heal() {
	if n.healed {
		return
	}
	n.healed, n.waiting = true, nil
	n.EndActive()
	for _, a := range n.faults {
		if (!a.fired || a.inVain) && !a.Optional {
			n.record(a, history.Fail, nil, 0)
		}
	}
}

// Halt ends the run at once. The engine's own end takes off what is still in force.
func (n *Injector) Halt() {
	n.healed, n.waiting, n.active = true, nil, nil
	for _, a := range n.faults {
		a.over = true
	}
}

// InForce reports whether a lasting fault is in force.
func (n *Injector) InForce() bool { return len(n.active) > 0 }

// InForceOn reports whether a lasting fault may be holding up the client.
func (n *Injector) InForceOn(client string) bool {
	return slices.ContainsFunc(n.active,
		func(a *armed) bool { return a.Client == client || a.Client == "" || a.Do.Target() == nemesis.OnServer })
}
