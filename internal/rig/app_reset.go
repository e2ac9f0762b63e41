package rig

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/lockrig/lockrig/internal/rig/loop"
	"github.com/lockrig/lockrig/internal/rig/traffic"
)

// stallScale makes a stall of a tenth of it worth recording, however long the lease is.
const stallScale = 500 * time.Millisecond

// prepare resets the item. Work that this makes due has to wait for the faults.
func (r *appRun) prepare() bool {
	a := r.app
	ctx, cancel := context.WithTimeout(r.ctx, actionLimit)
	defer cancel()
	host := a.running()[0]
	// A timer may have taken its lock before the history began, and would seem to work without one.
	r.awaitRelease()
	r.loop.Do(func() {
		r.engine.WatchStalls(0, stallScale, r.recordStall)
		r.acting, r.cued = true, time.Now()
		if a.file.IsTimer() {
			r.holdCopies(host)
		}
	})
	if r.listens {
		return true
	}
	if a.file.IsTimer() {
		defer r.yieldToSlowReset(host)()
	}
	stock, _ := r.Scenario.Workload.Inventory()
	var err error
	// A fault may have left broken connections in a pool, each of which costs one request.
	for tries := 1; tries == 1 || err != nil && a.locks != nil && tries <= recoveries; tries++ {
		r.observe(host, a.file.ResetsByRequest(), func() { err = r.session.Reset(ctx, host.Copy, stock) })
	}
	r.loop.Do(func() {
		if r.marks = traffic.MarksOf(r.session.Marks()...); err != nil {
			r.fail(host.Explain(err))
		}
	})
	return err == nil
}

// yieldToSlowReset lets a timer's copies go on while a reset takes much longer than the last did,
// since it may be waiting for a transaction of theirs. They are held again when it is over.
func (r *appRun) yieldToSlowReset(host *appCopy) (over func()) {
	a, began, yielded := r.app, time.Now(), false
	var timer *loop.Timer
	r.loop.Do(func() {
		timer = r.loop.AfterReal(2*cmp.Or(a.pace.reset, firstQuiet)+silentWait*patience, func() {
			yielded = true
			r.resumeCopies()
		})
	})
	return func() {
		r.loop.Do(func() {
			if timer.Stop(); yielded {
				r.holdCopies(host)
			} else {
				a.pace.reset = time.Since(began)
			}
		})
	}
}

// holdCopies keeps a timer from work that is due.
func (r *appRun) holdCopies(host *appCopy) {
	var resumes []func()
	for _, c := range r.app.copies {
		if c != host || !r.app.file.ResetsByRequest() {
			resumes = append(resumes, c.holdTraffic())
		}
	}
	r.resumeCopies = sync.OnceFunc(func() {
		for _, resume := range resumes {
			resume()
		}
	})
}
