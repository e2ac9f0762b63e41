package rig

import (
	"context"
	"slices"
	"time"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/subject/app"
	"github.com/lockrig/lockrig/nemesis"
	"github.com/lockrig/lockrig/workload"
)

// A buyer sends one request at a time to its copy. Its fields are under the loop's lock.
type buyer struct {
	name string
	run  *appRun
	copy *appCopy

	// buys counts its requests, answers those that are over, and sent the latest one's traffic.
	buys, answers   int
	sent            map[nemesis.Call]int
	began, answered time.Time
	// moved is when the request last got further, and open counts its work that is unanswered.
	moved time.Time
	open  int
	// asked says that its latest traffic was about the lock, and granted that it has been given a key.
	asked, granted bool
	// awaited is the cue that it is waiting for, if any.
	awaited            func() bool
	sleeping, finished bool
	sales              int
	// latest is its latest reply, and unsold the most telling that was no sale.
	latest app.Reply
	unsold *app.Reply
}

func (b *buyer) isBuying() bool { return b.answers < b.buys }

// act is the buyer's part of the workload.
func (b *buyer) act() {
	r, spec := b.run, b.run.Scenario.Workload
	defer r.loop.Do(func() { b.finished = true })
	if spec.Sale != nil {
		for more := true; more && r.ctx.Err() == nil; {
			r.loop.Do(func() {
				r.served++
				more = r.served <= spec.Sale.Buyers
			})
			if more {
				b.buy("")
			}
		}
		return
	}
	awaited := map[workload.Step]int{}
	for _, step := range spec.Script[slices.Index(r.buyers, b)].Steps {
		switch {
		case r.ctx.Err() != nil:
		case step.Verb == workload.After:
			awaited[step]++
			b.await(step, awaited[step])
		case step.Verb == workload.Sleep:
			r.loop.Do(func() {
				b.sleeping = true
				r.loop.After(step.For.Of(r.Scenario.TTL), func() { b.sleeping = false })
			})
			r.loop.Until(r.ctx, func() bool { return !b.sleeping })
		default:
			b.buy(step.Name)
			b.linger()
		}
	}
}

// linger lets a copy finish what it does after its answer, such as its release, before the script goes on.
func (b *buyer) linger() {
	r, a := b.run, b.run.app
	r.within(a.patience, func() bool {
		silent := time.Since(b.moved)
		// Until the lock's keys are known, one that stays may be any other.
		releasing := a.ledger.Has(b.name) && (len(a.keys) > 0 || a.keys == nil && (b.buys <= 2 || silent < quietAfter))
		return silent > lingerQuiet && b.open == 0 && !releasing || r.injector.Holds(b.name)
	})
}

// await takes any cue but a fault and a buy for the other's finishing, which is all that can be seen from outside.
func (b *buyer) await(step workload.Step, times int) {
	r := b.run
	ready := func() bool {
		if step.Cue == workload.Fault {
			return r.Faulted(false) && !r.injector.Busy()
		}
		other := r.buyer(step.Name)
		return other.finished || step.Cue == workload.Buys && other.answers >= times
	}
	r.loop.Do(func() { b.awaited = ready })
	r.loop.Until(r.ctx, ready)
	r.loop.Do(func() { b.awaited = nil })
}

func (r *appRun) buyer(name string) *buyer {
	if i := slices.IndexFunc(r.buyers, func(b *buyer) bool { return b.name == name }); i >= 0 {
		return r.buyers[i]
	}
	return nil
}

const (
	// answerMargin is what a buy gets beyond the leases for which it may be held and may wait.
	answerMargin = 30 * time.Second
	// exitDelay lets a copy that broke off an answer finish dying.
	exitDelay = 50 * time.Millisecond
)

// buy sends a new order, or the one with that name.
func (b *buyer) buy(order string) {
	r := b.run
	e := history.Event{Process: b.name, Type: history.Invoke, F: history.Buy, Order: order}
	var number string
	r.loop.Do(func() {
		if number = r.orders[order]; number == "" || order == "" {
			number = r.app.newID()
			r.orders[order] = number
		}
		b.buys++
		b.sent, b.began, b.moved, b.open, b.asked, b.granted = map[nemesis.Call]int{}, time.Now(), time.Now(), 0, false, false
		r.Record(e)
	})
	limit := 2*r.Scenario.TTL + answerMargin
	ctx, cancel := context.WithTimeout(r.ctx, limit)
	defer cancel()
	reply := b.copy.Buy(ctx, r.item, number)
	if reply.Status == app.NoAnswer {
		select {
		case <-b.copy.Done():
		case <-time.After(exitDelay):
		}
	}
	r.loop.Lock()
	defer r.loop.Unlock()
	e.Type, e.Error = r.outcome(reply, order)
	r.Record(e)
	b.answers++
	b.answered, b.moved = time.Now(), time.Now()
	if b.latest = reply; reply.Outcome == app.Sold {
		b.sales++
	} else if b.unsold == nil || b.unsold.Outcome == app.Busy {
		b.unsold = &reply
	}
	if ended := b.copy.Ended(); ended != nil {
		r.noteEnd(b, "ended: "+ended.Error())
	} else if ctx.Err() != nil {
		r.noteEnd(b, "did not answer within "+limit.String())
	}
}

func (r *appRun) outcome(reply app.Reply, order string) (history.Type, string) {
	switch {
	case reply.Outcome == app.Unknown:
		return history.Info, reply.Status
	case reply.Outcome != app.Sold:
		return history.Fail, string(reply.Outcome)
	case r.sold[order] && !r.app.file.TellsRepeats():
		return history.Info, history.SoldAgain
	}
	r.sold[order] = order != ""
	return history.OK, ""
}
