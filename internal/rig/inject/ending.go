package inject

import (
	"slices"
	"time"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/nemesis"
)

const (
	// longestWait is how many leases a fault waits for the event that ends it.
	// A lock that never expires, or a script that never gets there, would hold it for ever.
	longestWait = 5
	// expiryMargin covers Redis's whole milliseconds and a request still on its way.
	expiryMargin = 5 * time.Millisecond
)

func (a *armed) until() nemesis.End {
	if a.Until == "" && a.For.IsZero() && a.Do.Traits().Ending == nemesis.WhenExpired {
		return nemesis.Expired
	}
	return a.Until
}

func (n *Injector) scheduleEnd(a *armed) {
	ttl, limit := n.plan.TTL, a.For.Of(n.plan.TTL)
	if limit == 0 && a.until() != "" {
		limit = longestWait*ttl + time.Second
	}
	if limit > 0 {
		a.timer = n.loop.After(limit, func() { n.end(a) })
	}
	if a.until() == nemesis.Expired {
		n.loop.After(ttl+expiryMargin, func() { n.endOnceExpired(a) })
	}
	n.loop.After(0, func() { n.endIfUnreachable(a) })
}

// endOnceExpired looks past the TTL for locks that keep their keys longer than they were asked to.
func (n *Injector) endOnceExpired(a *armed) {
	if !a.over && n.world.HasKeys(a.Client) {
		n.loop.After(n.plan.TTL/10, func() { n.endOnceExpired(a) })
		return
	}
	n.end(a)
}

// Observe ends the faults that wait for what a client has just recorded.
func (n *Injector) Observe(e *history.Event) {
	granted := e.F == history.Acquire && e.Type == history.OK
	released := e.F == history.Release && e.Type != history.Invoke
	if !granted && !released && e.F != history.Lost {
		return
	}
	for _, a := range slices.Clone(n.active) {
		if a.key != "" && a.key != e.Key {
			continue
		}
		self := e.Process == a.Client
		if granted && !self {
			a.rival = e.Process
		}
		var reached bool
		switch a.Until {
		case nemesis.RivalGranted:
			reached = granted && !self
		case nemesis.RivalReleased:
			reached = released && e.Process == a.rival
		case nemesis.SelfGranted:
			reached = granted && self
		case nemesis.SelfReleased:
			reached = released && self
		case nemesis.HolderReleased:
			reached = released && !self
		case nemesis.Lost:
			reached = e.F == history.Lost && self
		}
		if !reached {
			continue
		}
		if n.end(a); a.Do.Traits().HoldsRequest {
			n.world.AwaitLanding(e.Process)
		}
	}
}

// Finished says that a client has come to the end of its work, or crashed.
func (n *Injector) Finished(client string) {
	n.finished[client] = true
	for _, a := range slices.Clone(n.active) {
		n.endIfUnreachable(a)
	}
}

// endIfUnreachable ends a fault once nobody is left who could end it.
func (n *Injector) endIfUnreachable(a *armed) {
	switch a.Until {
	case nemesis.SelfGranted, nemesis.SelfReleased, nemesis.Lost:
		if n.finished[a.Client] {
			n.end(a)
		}
	case nemesis.RivalGranted, nemesis.RivalReleased, nemesis.HolderReleased:
		if !slices.ContainsFunc(n.plan.Clients, func(c string) bool { return c != a.Client && !n.finished[c] }) {
			n.end(a)
		}
	}
}

// EndActive ends the faults in force, and reports whether there were any.
func (n *Injector) EndActive() bool {
	active := slices.Clone(n.active)
	for _, a := range active {
		n.end(a)
	}
	return len(active) > 0
}

func (n *Injector) end(a *armed) {
	if a.over {
		return
	}
	a.over = true
	a.timer.Stop()
	n.active = slices.DeleteFunc(n.active, func(other *armed) bool { return other == a })
	n.busy++
	remaining := len(a.undo) + 1
	undone := func() {
		if remaining--; remaining > 0 {
			return
		}
		n.busy--
		for _, node := range a.firedOn {
			n.record(a, history.OK, nil, node)
		}
	}
	for _, undo := range a.undo {
		undo(undone)
	}
	undone()
}
