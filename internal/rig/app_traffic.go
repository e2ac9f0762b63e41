package rig

import (
	"hash/maphash"
	"slices"
	"strings"
	"time"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/redis/command"
	"github.com/lockrig/lockrig/internal/rig/inject"
	"github.com/lockrig/lockrig/internal/rig/relay"
	"github.com/lockrig/lockrig/internal/rig/traffic"
	"github.com/lockrig/lockrig/nemesis"
)

// An exchange is a command or a turn, from when it is sent until it is recorded.
type exchange struct {
	traffic.Sent
	run  *appRun
	copy *appCopy
	kind trafficKind
	// marked says that it names the run's item, and repeated that it has been sent too often to be getting anywhere.
	marked, repeated bool
	// actor sent it in its call number nth. Counted says that it has a position there, and pending that it is open work.
	actor            *actor
	nth              int
	counted, pending bool
	// brought names the caller whose order was in its answer.
	brought string
}

// A trafficKind is what a message is to a run.
type trafficKind int

const (
	// idle is a health check, a heartbeat or a poll.
	idle trafficKind = iota
	// odd is neither idle nor known as work: an error's path, or a heartbeat that is too slow to have been seen.
	odd
	work
	aboutLock
)

const (
	// mostRepeats is how often the same bytes are sent before they are taken for a poll.
	mostRepeats = 4
	// longestTouched bounds what is kept of an actor's traffic.
	longestTouched = 32 << 10
)

// intercept says whose a command or a turn is, and lets faults at it.
func (r *appRun) intercept(request inject.Request, m traffic.Message) {
	a, e := r.app, request.Event()
	d, c := e.Detail, a.copyNamed(e.Detail.Client)
	if d.Call, d.ID, d.Nth, d.Position = "", 0, 0, 0; c == nil {
		return
	}
	turn, _ := request.(*relay.Turn)
	x := &exchange{Sent: traffic.Sent{Message: m, Copy: c.number}, run: r, copy: c, marked: r.marks.In(m.Bytes)}
	if turn != nil && a.habits.NeedsNoAnswer(m.Shape) {
		turn.NeedsNoAnswer()
	}
	if r.noteIdle(x); c.observed > 0 && !m.Blocks() {
		return
	}
	a.noteLate(m)
	if a.open[d] = x; !r.acting {
		return
	}
	a.commands++
	x.ID, d.ID, d.Copy, d.Call = a.commands, a.commands, c.number, string(a.Profile.App.RedisCall())
	if turn != nil {
		d.Node, d.Call, d.Text = history.Store, string(nemesis.Query), m.Link
	}
	x.kind, e.Key = r.classify(x, turn)
	if x.actor = r.sender(x); r.learns {
		r.log.Sent = append(r.log.Sent, &x.Sent)
	}
	r.noteRival(x)
	if r.noteSent(x); x.actor == nil {
		// A driver may send BEGIN, which names nothing, and the work after it without waiting.
		if turn != nil && x.kind == odd {
			turn.Yield()
		}
		return
	}
	x.By, x.Background, x.nth = x.actor.id(), x.actor.isWorker, x.actor.calls
	d.Client, d.Nth, d.Sent = x.actor.name, x.nth, r.loop.Now()
	if x.counted = x.kind != odd && (x.marked || !a.habits.NeedsNoAnswer(m.Shape)); x.counted {
		x.actor.sent[nemesis.Call(d.Call)]++
		d.Position = min(x.actor.sent[nemesis.Call(d.Call)], mostCommands-1)
	}
	if x.counted && r.injector != nil {
		r.injector.Intercept(request)
	}
}

// noteIdle learns from a copy that has nothing to do. One that blocks in Redis between calls is waiting for work.
func (r *appRun) noteIdle(x *exchange) {
	r.app.noteHeard(x.copy, x.Message)
	r.noteFirst(&r.signs, x.copy)
	waitsForWork := x.Blocks() && !x.marked && r.caller(x.copy) == nil
	if (r.listens && r.acting || waitsForWork) && r.app.habits.SawIdle(x.Shape) {
		r.lastNews = time.Now()
	}
}

func (r *appRun) classify(x *exchange, turn *relay.Turn) (kind trafficKind, lock string) {
	a := r.app
	isOld := !x.marked && traffic.NamesNumber(x.Bytes, a.firstID, r.item)
	isIdle := !x.marked && a.habits.IsIdle(x.Shape)
	if turn == nil && a.locks != nil && !isOld {
		if key, isLock := a.locks.NamedIn(x.Args); isLock {
			return aboutLock, key
		}
		// Waiters subscribe to channels with any name, or block on lists.
		if len(a.locks.Taken) > 0 && !isIdle && command.Is(x.Args[0], command.Subscribes|command.Blocks) {
			return aboutLock, traffic.Channel
		}
	}
	// A commit names nothing, and may look like that of a poll. It follows the work on its connection.
	// So does the next poll, which is known by having brought work before.
	var follows bool
	if turn != nil {
		follows = x.copy.workedOn[turn.Conn()] && !a.pace.polls[x.Shape]
		x.copy.workedOn[turn.Conn()] = x.marked || !isIdle && a.habits.IsUsual(x.Shape)
	}
	switch {
	case isOld:
		return idle, ""
	case x.marked, follows, !isIdle && (a.habits.IsUsual(x.Shape) || !a.habits.Knows()):
		return work, ""
	case isIdle:
		return idle, ""
	}
	return odd, ""
}

// sender is the actor for whom a copy is at work, or nil if there is none or that cannot be told.
func (r *appRun) sender(x *exchange) *actor {
	c, background := x.copy, r.app.Profile.App.Background
	if x.kind == idle || r.listens {
		return nil
	}
	calling := r.callers(c)
	free := slices.DeleteFunc(slices.Clone(calling), func(a *actor) bool { return r.isHeld(a) })
	// The first runs have yet to show whether there is background work.
	woken, worker := c.woken != nil && (background || r.patient), r.latestWorker(c)
	switch {
	case len(free) > 1:
		return nil
	case len(free) == 1:
		return free[0]
	case woken && x.kind != odd:
		return r.worker(c)
	case len(calling) > 0 && (worker == nil || r.isHeld(worker)):
		return calling[0]
	case worker != nil && worker.released && x.kind == aboutLock && !x.marked:
		// This is a timer's next tick, and what follows it is a poll.
		clear(c.workedOn)
		return nil
	case worker != nil:
		return worker
	}
	// A timer that asks for its lock only when something is due may give no earlier sign of that.
	foundWork := x.kind == work || x.kind == aboutLock && r.app.file.IsTimer() && r.app.habits.IsUsual(x.Shape)
	switch lingering := r.lingering(c); {
	case lingering != nil && !lingering.isGranted() && x.kind == aboutLock && !x.marked && r.app.habits.IsIdle(x.Shape):
		// A worker that locks around each poll may come just after the answer.
		return nil
	case lingering != nil || !background || !foundWork:
		return lingering
	}
	return r.worker(c)
}

func (r *appRun) isHeld(a *actor) bool { return r.injector != nil && r.injector.Holds(a.name) }

func (r *appRun) callers(c *appCopy) []*actor {
	return slices.DeleteFunc(slices.Clone(r.actors), func(a *actor) bool { return a.copy != c || !a.isCalling() })
}

func (r *appRun) caller(c *appCopy) *actor {
	if calling := r.callers(c); len(calling) > 0 {
		return calling[0]
	}
	return nil
}

// lingering is the caller whose answer came so lately that what follows it is still its own.
func (r *appRun) lingering(c *appCopy) (latest *actor) {
	for _, a := range r.actors {
		recent := r.patient || r.isHeld(a) || time.Since(a.moved) < patience+r.app.pace.afterAnswer()
		if a.copy == c && !a.isWorker && a.calls > 0 && recent && (latest == nil || a.began.After(latest.began)) {
			latest = a
		}
	}
	return latest
}

// latestWorker prefers one that no fault holds.
func (r *appRun) latestWorker(c *appCopy) (latest *actor) {
	for _, a := range r.actors {
		if a.isWorker && a.copy == c && (latest == nil || !r.isHeld(a)) {
			latest = a
		}
	}
	return latest
}

// worker is the one for the work that a copy has just found. That is new work if the copy
// has none, if a fault holds what it has, or if a call has been answered since that began.
func (r *appRun) worker(c *appCopy) *actor {
	latest := r.latestWorker(c)
	next := slices.IndexFunc(r.actors, func(a *actor) bool { return a.isWorker && a.copy == nil })
	if next >= 0 && (latest == nil || r.isHeld(latest) || latest.began.Before(r.cued)) {
		latest = r.actors[next]
		latest.beginWork(c)
	}
	if latest != nil {
		c.woken = nil
	}
	return latest
}

// hear looks at an answer, or at what a server sends unasked, for work that a copy has found by itself.
func (a *App) hear(client string, to inject.Request, reply []byte) {
	r, c := a.run, a.copyNamed(client)
	x := &exchange{Sent: traffic.Sent{Message: traffic.Message{Link: "a message"}}}
	if to != nil {
		x = a.open[to.Event().Detail]
	}
	if c == nil || x == nil || !r.acting {
		return
	}
	if r.listens {
		a.habits.SawIdle(x.ReplyShape(reply))
		return
	}
	isEmpty := x.Link == "" && traffic.IsEmpty(reply)
	bringsItem := !x.marked && r.marks.In(reply) && (x.kind == idle || r.caller(c) == nil && r.latestWorker(c) == nil)
	isUnusual := to != nil && a.habits.IsIdle(x.Shape) && x.kind == idle && !isEmpty && !a.habits.IsIdle(x.ReplyShape(reply))
	if x.kind == aboutLock || !bringsItem && !isUnusual {
		return
	}
	c.woken, x.Woke = x, true
	for _, caller := range r.actors {
		if !caller.isWorker && caller.order != "" && traffic.MarksOf(caller.order).In(reply) {
			x.brought = caller.name
		}
	}
	if x.Blocks() {
		r.gate(to)
	}
}

// gate keeps work from a worker until the call that queued it has been answered, so that their traffic does not mix.
func (r *appRun) gate(wake inject.Request) {
	if slices.ContainsFunc(r.app.copies, func(c *appCopy) bool { return c.observed > 0 || r.caller(c) != nil }) {
		r.gates = append(r.gates, wake.HoldReply())
		// The call may be waiting for that very work.
		r.loop.AfterReal(unansweredWait*patience, r.openGates)
	}
}

func (r *appRun) openGates() {
	for _, open := range r.gates {
		open()
	}
	r.gates = nil
}

var fingerprints = maphash.MakeSeed()

// noteSent keeps track of how far the run has got.
func (r *appRun) noteSent(x *exchange) {
	if x.kind == idle {
		return
	}
	if x.kind == aboutLock && x.actor == nil {
		// Only a refusal shows that the copy has had its chance. One that gets the lock may have looked for work too early.
		if r.app.ledger.Has("") {
			r.noteFirst(&r.idleAsks, x.copy)
		}
		return
	}
	if x.marked || r.app.habits.Knows() {
		x.repeated = r.countRepeat(maphash.Bytes(fingerprints, x.Bytes)+uint64(x.Copy)) > mostRepeats*len(r.actors)
	} else {
		// Until the work is known, what comes twice and names nothing may be a heartbeat.
		x.repeated = r.countRepeat(maphash.String(fingerprints, x.Shape)) > 1
	}
	if r.lastTraffic = time.Now(); x.kind == work && !x.repeated {
		r.lastWork, r.lastBackground = r.lastTraffic, r.backgroundTime(x.actor)
	}
	a := x.actor
	if a == nil || a.isWorker && (x.kind == odd || x.repeated) {
		return
	}
	if x.marked || r.app.habits.IsUsual(x.Shape) {
		r.noteGap(a)
	}
	if x.pending = x.kind != aboutLock && !r.app.habits.NeedsNoAnswer(x.Shape); x.pending {
		a.open++
	}
	if x.kind != aboutLock || !a.asked {
		a.moved = time.Now()
	}
	if a.asked = x.kind == aboutLock; !a.asked && len(a.touched) < longestTouched {
		a.touched = append(append(a.touched, x.Bytes...), ' ')
	}
}

// recordTraffic records a command, a turn or a change of a key. Of a command that is not the
// lock's it keeps only the name, since the rest is the application's data.
func (r *appRun) recordTraffic(e history.Event) {
	x := r.app.open[e.Detail]
	delete(r.app.open, e.Detail)
	e.Detail = new(*e.Detail)
	switch {
	case e.F == history.KeyChange:
		r.recordChange(e)
	case e.F == history.Command && x != nil && x.run == r && x.ID != 0 && x.kind != idle:
		r.recordExchange(e, x)
	}
}

func (r *appRun) recordChange(e history.Event) {
	d := e.Detail
	if r.learns {
		r.log.Changes = append(r.log.Changes, e)
	}
	if d.Sent > r.loop.Now() {
		// Its command was sent before this run's clock began.
		d.ID, d.Sent, d.Forwarded = 0, 0, 1
	}
	by := r.actor(d.Client)
	if c := r.app.copyNamed(d.Client); c != nil {
		d.Copy = c.number
	} else if by != nil && by.copy != nil {
		d.Copy = by.copy.number
	}
	if d.Change == history.Created && r.app.locks != nil {
		r.lastGrant = time.Now()
	}
	switch {
	case by == nil || d.Nth != by.calls:
	case d.Change == history.Created || d.Change == history.Overwritten:
		by.keys, by.moved, by.released = append(by.keys, d.RedisKey), time.Now(), false
		r.lastTraffic = by.moved
	case d.Change == history.Deleted:
		by.released = r.app.locks != nil && !r.app.ledger.Has(by.name)
	}
	e.Detail = new(*d)
	e.Detail.RedisKey = r.session.HideInKey(d.RedisKey)
	r.Record(e)
}

func (r *appRun) recordExchange(e history.Event, x *exchange) {
	d := e.Detail
	if x.kind == aboutLock && d.Fault != "" && e.Type != history.OK {
		r.failedAsk = &x.Message
	}
	if x.kind == aboutLock {
		shown := r.session.HideInKey(e.Key)
		d.Text, d.Reply = r.session.Hide(strings.ReplaceAll(d.Text, e.Key, shown)), r.session.Hide(d.Reply)
	} else if x.Link == "" {
		d.Text, d.Reply, d.Script = strings.ToUpper(x.Args[0]), "", ""
	}
	if a := x.actor; a != nil && x.nth == a.calls {
		if x.pending {
			a.open, a.moved, r.lastTraffic = a.open-1, time.Now(), time.Now()
		}
		if x.pending && x.kind == work && !x.repeated {
			r.lastWork, r.lastBackground = time.Now(), r.backgroundTime(a)
		}
		if x.counted && d.Position == 0 {
			// The server did not know the script, whose second sending takes this one's place.
			a.sent[nemesis.Call(d.Call)]--
		}
	}
	if r.learns && x.Link != "" && x.actor != nil && e.Type == history.Info && len(r.Scenario.Faults) == 0 {
		r.app.habits.SawUnanswered(x.Shape)
	}
	// What is odd and nobody's is a slow heartbeat.
	if x.kind != odd || x.actor != nil {
		r.Record(e)
	}
}
