package rig

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/lockrig/lockrig/nemesis"
	"github.com/lockrig/lockrig/workload"
)

// An application does not say that it is waiting, or that it has finished, so the rig goes by its traffic, on the real clock.

const (
	// glance is how often the rig looks.
	glance = 4 * time.Millisecond
	// quietAfter is the silence after which the copies count as having nothing more to send.
	quietAfter = 12 * time.Millisecond
	// lingerQuiet is the silence after an answer by which a call counts as over.
	lingerQuiet = 3 * time.Millisecond
	// patience is the time in which an actor that nothing holds up makes its next move on a busy machine, if it does not sleep.
	patience = 100 * time.Millisecond
	// firstQuiet is the silence that ends a run whose work has not been timed yet.
	firstQuiet = 1200 * time.Millisecond
	// longestWait is how many times the patience a rival gets, however busy it seems.
	longestWait = 30
	// An actor counts as waiting after this many times the patience: when the lock has
	// refused it, when a server has not answered it, and when there is no sign of why.
	refusedWait, unansweredWait, silentWait = 1, 3, 8
	// longestWork is how long background work may go on with no fault. After one it gets faultedWork,
	// unless the file can say that it is not done, as while a retry backs off.
	longestWork, faultedWork = 30 * time.Second, 5 * time.Second
)

// A pace is how long an application takes, as its control runs have shown.
type pace struct {
	// silence is the longest that an actor at work has sent nothing, and tail how long a caller has gone on after its answer.
	silence, tail time.Duration
	// pickup is the longest that background work has waited for a copy, and polls are the shapes that have brought it.
	pickup time.Duration
	polls  map[string]bool
	// reset is how long the latest reset took that nothing held up.
	reset time.Duration
}

// quiet is the silence after which background work counts as finished.
func (p *pace) quiet() time.Duration { return 2*p.silence + patience }

func (p *pace) afterAnswer() time.Duration { return p.tail * 3 / 2 }

// pickupLimit is when background work that no copy has begun is not going to be.
func (p *pace) pickupLimit() time.Duration { return 2*p.pickup + 2*p.quiet() }

func (p *pace) wakes(shape string) {
	if p.polls == nil {
		p.polls = map[string]bool{}
	}
	if shape != "" {
		p.polls[shape] = true
	}
}

// progress is how far a run has got.
type progress struct {
	// cued is when a call was last answered, or the item was reset.
	cued time.Time
	// lastTraffic is when an actor last sent or got anything, lastWork when that
	// was not about the lock, and lastBackground when it was a worker's.
	lastTraffic, lastWork, lastBackground time.Time
	// lastNews is when a new idle shape was last seen, and lastGrant when a lock's key was last made.
	lastNews, lastGrant time.Time
	// Since a fault has held an actor, idleAsks has when each copy first asked for a
	// taken lock with no work of its own, and signs when it first sent anything.
	idleAsks, signs firsts
	// heldSince is when a fault first held an actor, and lastSkip when a lease was last skipped to free one.
	heldSince, lastSkip time.Time

	longestSilence, longestTail, longestPickup time.Duration
	// rivalDue says that a call queued work while a worker was held under its lock, and rivalCame that another took it up.
	rivalDue, rivalCame bool
	// unfinished says that the background work went on for longer than it may.
	unfinished bool

	repeats map[uint64]int
	gates   []func()
}

func (p *progress) countRepeat(fingerprint uint64) int {
	if p.repeats == nil {
		p.repeats = map[uint64]int{}
	}
	p.repeats[fingerprint]++
	return p.repeats[fingerprint]
}

type firsts map[*appCopy]time.Time

func (p *progress) noteFirst(of *firsts, c *appCopy) {
	if *of == nil {
		*of = firsts{}
	}
	if !p.heldSince.IsZero() && (*of)[c].IsZero() {
		(*of)[c] = time.Now()
	}
}

func (p *progress) backgroundTime(by *actor) time.Time {
	if by == nil || by.isWorker {
		return time.Now()
	}
	return p.lastBackground
}

// noteGap times an actor that is making a move.
func (p *progress) noteGap(a *actor) {
	if a.isWorker || a.isCalling() {
		p.longestSilence = max(p.longestSilence, time.Since(a.moved))
	} else {
		p.longestTail = max(p.longestTail, time.Since(a.answered))
	}
}

func (r *appRun) isQuiet() bool { return time.Since(r.lastTraffic) > quietAfter }

func (r *appRun) quiet() time.Duration {
	if r.patient {
		return max(firstQuiet, r.app.pace.quiet())
	}
	return r.app.pace.quiet()
}

// linger lets a copy finish what it does after its answer, such as its release, before the script goes on.
func (a *actor) linger() {
	r, pace := a.run, &a.run.app.pace
	r.within(patience+pace.afterAnswer(), func() bool {
		releasing := r.app.ledger.Has(a.name) && r.app.locks != nil
		settled := time.Since(a.moved) > lingerQuiet && time.Since(a.answered) > pace.afterAnswer()
		return settled && a.open == 0 && !releasing || r.isHeld(a)
	})
	if r.patient || r.app.Profile.App.Background || r.app.file.Done != nil {
		r.awaitWork()
	}
}

// awaitWork waits until the work that no call waits for has finished, or a fault holds it.
func (r *appRun) awaitWork() {
	a, limit := r.app, min(longestWork, r.app.file.StartWithin)
	switch faulted := len(r.Scenario.Plan()) > 0; {
	case a.file.IsTimer() && r.patient:
		limit = a.file.StartWithin // a timer may be slow
	case faulted && a.file.Done != nil:
		limit = longestWork + a.pace.pickupLimit()
	case faulted:
		limit = faultedWork + a.pace.pickupLimit()
	}
	var held bool
	for deadline := time.Now().Add(limit); r.ctx.Err() == nil && !r.unfinished; time.Sleep(patience / 4) {
		quiet := r.within(time.Until(deadline), func() bool {
			held = slices.ContainsFunc(r.actors, r.isHeld)
			return held || r.hasGoneQuiet()
		})
		if held || quiet && r.isDone() {
			return
		}
		if time.Now().After(deadline) && r.ctx.Err() == nil {
			r.loop.Do(func() { r.giveUpOnWork(limit) })
		}
	}
}

func (r *appRun) hasGoneQuiet() bool {
	a := r.app
	if slices.ContainsFunc(r.actors, func(actor *actor) bool { return actor.isWorker && actor.open > 0 && !r.killed[actor.copy] }) {
		return false
	}
	begun, waited := r.lastBackground.After(r.cued), time.Since(r.cued)
	switch expected := a.Profile.App.Background; {
	case begun:
	case r.patient && a.file.IsTimer():
		return false
	case r.patient && (expected || len(a.file.Start) > 1) && waited < longestWork/3:
		return false
	case expected && waited < a.pace.pickupLimit():
		return false
	}
	return min(time.Since(r.lastWork), waited) > r.quiet() || !a.Profile.App.Background && !r.patient
}

func (r *appRun) isDone() bool {
	done := r.app.file.Done
	if done == nil {
		return true
	}
	ctx, cancel := context.WithTimeout(r.ctx, actionLimit)
	defer cancel()
	reply := r.readFromAny(ctx, done)
	r.loop.Do(func() { r.notDone = reply.Text })
	return reply.OK()
}

func (r *appRun) giveUpOnWork(limit time.Duration) {
	if r.unfinished = true; len(r.Scenario.Plan()) > 0 {
		return
	}
	file, c := r.app.file, r.app.running()
	err := file.Mistake("start",
		`with no fault at all, the background work had not gone quiet after %s; give a "done" that says when it is`, limit)
	switch {
	case r.notDone != "":
		err = file.Mistake("done", "with no fault at all, the background work had not finished after %s: %s", limit, r.notDone)
	case !r.lastBackground.After(r.cued) && file.IsTimer():
		err = file.Mistake("reset", "no copy began any work within %s (see start-within); with no calls, reset has to make work due", limit)
	}
	if len(c) > 0 {
		err = c[0].Explain(err)
	}
	r.fail(err)
}

// supervise ends the faults that wait for rivals, and the waits that would otherwise last a lease or for ever.
func (r *appRun) supervise() {
	if !r.acting {
		return
	}
	again := func() { r.loop.AfterReal(glance, r.supervise) }
	for _, a := range r.actors {
		if !r.isHeld(a) {
			continue
		}
		if a.moved, r.lastWork = time.Now(), time.Now(); r.heldSince.IsZero() {
			r.heldSince = time.Now()
		}
	}
	r.injector.EndOnRivals(func(rival string, end nemesis.End) bool { return r.actor(rival).hasReached(end) })
	stuck := r.allLeft((*actor).awaitsCue) && (!r.app.Profile.App.Background || r.hasGoneQuiet())
	switch {
	case r.injector.Busy() || r.RealUntil > r.loop.Now() && r.Faulted(false):
	case stuck && time.Since(r.lastTraffic) > patience && !r.Faulted(false):
		r.noFaultComing = true
	case stuck && time.Since(r.lastWork) > silentWait*patience && slices.ContainsFunc(r.actors, (*actor).awaitsCue):
		r.doubt("the script cannot end: every caller that is left waits for another")
	case !r.anySleeps() && !r.skipping && r.isBlockedByOrphan():
		r.lastSkip = time.Now()
		r.skip(r.Scenario.TTL, again)
		return
	}
	again()
}

func (r *appRun) atRest() bool {
	return r.anySleeps() && time.Since(r.lastWorkOfFree()) > quietAfter &&
		r.allLeft(func(a *actor) bool { return a.sleeping || a.awaitsCue() || r.isHeld(a) })
}

// allLeft reports whether something holds for every actor that has steps left.
func (r *appRun) allLeft(is func(*actor) bool) bool {
	return !slices.ContainsFunc(r.actors, func(a *actor) bool { return !a.finished && !is(a) })
}

func (r *appRun) anySleeps() bool {
	return slices.ContainsFunc(r.actors, func(a *actor) bool { return a.sleeping })
}

// lastWorkOfFree is when an actor that no fault holds last got further.
func (r *appRun) lastWorkOfFree() (last time.Time) {
	for _, a := range r.actors {
		if !r.isHeld(a) && a.moved.After(last) {
			last = a.moved
		}
	}
	if r.heldSince.After(last) {
		return r.heldSince
	}
	return last
}

// isBlockedByOrphan reports whether a key that nobody works under keeps an actor waiting. With
// no fault, only one that its taker has left behind can be known for that.
func (r *appRun) isBlockedByOrphan() bool {
	pace, faulted := &r.app.pace, len(r.Scenario.Plan()) > 0
	still := min(time.Since(r.lastWork), time.Since(r.lastSkip), time.Since(r.lastGrant))
	idle := still > unansweredWait*patience+pace.silence+pace.afterAnswer()
	atWork := func(a *actor) bool {
		return a.isCalling() && (a.open > 0 || a.isGranted() && (!a.asked || !faulted))
	}
	waits := func(a *actor) bool { return a.isCalling() && a.asked }
	return idle && r.app.locks != nil && r.HasKeys("") && r.injector.Fired() && !r.injector.InForce() &&
		!slices.ContainsFunc(r.actors, atWork) && (faulted || slices.ContainsFunc(r.actors, waits) && r.app.Profile.App.Lease > 0)
}

// hasReached reports whether a rival has got as far as the end of a fault asks.
func (a *actor) hasReached(end nemesis.End) bool {
	r, pace := a.run, &a.run.app.pace
	waited := time.Since(a.moved)
	switch {
	case a.awaitsCue():
		return true
	case a.isWorker && (!a.finished || a.copy == nil):
		return a.finished && a.hadItsChance()
	case !a.isWorker && !a.isCalling():
		return a.finished && waited > quietAfter
	case end == nemesis.RivalsWait && time.Since(a.began) > longestWait*patience+longestWait/10*pace.silence:
		return true
	case a.asked && !a.isGranted() && end == nemesis.RivalsAnswered:
		return a.isWorker && time.Since(r.lastTraffic) > firstQuiet
	case a.isWorker && a.open == 0:
		return waited > pace.quiet() && time.Since(a.finishedAt) > pace.quiet() && (a.isGranted() || !a.waitsOutLease())
	case a.asked && !a.isGranted():
		return waited >= refusedWait*patience
	case a.open > 0:
		return waited >= unansweredWait*patience+pace.silence
	}
	return waited >= silentWait*patience+2*pace.silence
}

// isThrough reports whether a worker's work is over, or is not going to begin.
func (a *actor) isThrough() bool {
	if a.copy == nil {
		return a.hadItsChance()
	}
	return a.open == 0 && time.Since(a.moved) > a.run.app.pace.quiet()
}

// waitsOutLease reports whether a worker that was refused before it slept has yet to have another chance.
func (a *actor) waitsOutLease() bool {
	return a.began.Before(a.finishedAt) && a.steps[0].Verb != workload.Background && time.Since(a.finishedAt) < a.run.app.pace.pickupLimit()
}

// hadItsChance reports whether a worker that has not begun is not going to, for as long as its rival is held.
func (a *actor) hadItsChance() bool {
	r, pace := a.run, &a.run.app.pace
	if slices.ContainsFunc(r.actors, func(other *actor) bool { return !other.isWorker && other.calls == 0 && !other.finished }) {
		return false
	}
	since := slices.MaxFunc([]time.Time{r.cued, r.heldSince, a.finishedAt}, time.Time.Compare)
	for c, asked := range r.idleAsks {
		if r.latestWorker(c) == nil && asked.After(since) && time.Since(asked) > pace.quiet() {
			return true
		}
	}
	return time.Since(r.latestTick(since)) > pace.pickupLimit()
}

// latestTick is when the last of a timer's free copies showed that it runs. One that is cold may be silent for longer than its period.
func (r *appRun) latestTick(since time.Time) time.Time {
	latest := since
	if !r.app.file.IsTimer() || len(r.app.pace.polls) == 0 || r.heldSince.IsZero() {
		return latest
	}
	for _, c := range r.app.running() {
		if sign := cmp.Or(r.signs[c], since.Add(longestWait*patience)); r.latestWorker(c) == nil && sign.After(latest) {
			latest = sign
		}
	}
	return latest
}
