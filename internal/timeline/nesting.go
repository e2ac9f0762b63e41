package timeline

import (
	"iter"
	"time"

	"github.com/lockrig/lockrig/history"
)

// On a lock that says it is re-entrant, each grant has a promise of its own,
// which its own release ends. They share one key, so some things end them all.

// keepsLeases reports whether a client's new grant stands beside its earlier ones, and does not replace them.
func (tl *Timeline) keepsLeases() bool { return tl.Header.Reentrant || tl.Header.Permits > 1 }

// Outer is the lease inside which a re-entrant lock granted this one, or None.
func (tl *Timeline) Outer(l *Lease) LeaseID {
	if !tl.Header.Reentrant {
		return None
	}
	return l.outer
}

// Outermost is the lease that began a nest.
func (tl *Timeline) Outermost(l *Lease) *Lease {
	for tl.Outer(l) != None {
		l = &tl.Leases[l.outer]
	}
	return l
}

// nest yields, innermost first, the other unreleased leases that a lease's client has of a re-entrant lock.
func (p *pairer) nest(id LeaseID) iter.Seq2[LeaseID, *Lease] {
	return func(yield func(LeaseID, *Lease) bool) {
		if !p.Header.Reentrant {
			return
		}
		l := &p.Leases[id]
		for other := p.unreleased(p.clientLock(l.Client, l.Key)); other != None; other = p.Leases[other].outer {
			if o := &p.Leases[other]; other != id && o.Release.Invoke == None && !yield(other, o) {
				return
			}
		}
	}
}

// shortenNest allows for a call having left the key with no more than until.
func (p *pairer) shortenNest(id LeaseID, until time.Duration) {
	for _, other := range p.nest(id) {
		c := &p.Promises[other.Promise]
		if c.End(c.By) <= until {
			return // those further out were cut to this one
		}
		c.cutAt(until)
	}
}

// giveUpNest ends a whole nest, once the client has learnt that the key is gone.
func (p *pairer) giveUpNest(id LeaseID, promiseEnd, holdEnd EventID, signalled bool) {
	for _, other := range p.nest(id) {
		if other.HoldEnd != None {
			return // and so were those further out
		}
		if p.giveUp(other, promiseEnd, holdEnd); signalled {
			other.Lost = promiseEnd
		}
	}
}

// releaseOutOfTurn allows for a release that passes over later grants. If the
// lease had run out before one of them, the lock counts only that one, and frees it.
func (p *pairer) releaseOutOfTurn(id LeaseID, invoke EventID) {
	l := &p.Leases[id]
	if l.Promise == None {
		return
	}
	for inner, other := range p.nest(id) {
		if inner < id {
			return
		}
		if p.Promises[l.Promise].SureEnd() < p.At[other.Reply] {
			p.Promises[other.Promise].cutAt(p.At[invoke])
			return
		}
	}
}

// inMode is the lease that a release with no name is about, where a client holds
// both modes. One that names no mode is taken for the writer's, which favours the lock.
func (p *pairer) inMode(latest LeaseID, e *history.Event) LeaseID {
	const deepest = 64
	if latest == None || e.Lease != "" || e.F != history.Release || !p.Header.ReadWrite || p.Shared(&p.Leases[latest]) == e.Shared {
		return latest
	}
	depth := 0
	for id, other := range p.nest(latest) {
		if p.Shared(other) == e.Shared {
			return id
		}
		if depth++; depth == deepest {
			break
		}
	}
	return latest
}
