package timeline

import (
	"time"

	"github.com/lockrig/lockrig/history"
)

// A Promise is what a successful lock call is owed. It began at some moment in
// [From, By], when no rival's promise ran, and runs from then. A release's is empty.
type Promise struct {
	From, By time.Duration
	// It lasts for Length, or to Until if that is later, and never past Cut.
	Length, Until, Cut time.Duration
	LeaseCall
	Owner ClientID
	Key   KeyID
	Op    history.Op
	// GivenUp says that an extend with an unknown outcome deleted its key.
	GivenUp bool
}

// End is when the promise ends, if the call took effect at t.
func (c *Promise) End(t time.Duration) time.Duration {
	if c.Length == 0 {
		return min(c.Cut, c.Until)
	}
	return min(c.Cut, max(c.Until, After(t, c.Length)))
}

// SureEnd is the earliest that the promise can end.
func (c *Promise) SureEnd() time.Duration { return c.End(c.From) }

func (c *Promise) cutAt(t time.Duration) { c.Cut = min(c.Cut, t) }

// addPromise records a successful acquire or extend, which takes over from the
// promise of the replaced lease.
func (p *pairer) addPromise(c LeaseCall, op history.Op, replaced LeaseID) {
	l, next := &p.Leases[c.Lease], p.newPromise(c, op)
	ttl := p.CallTTL(c)
	length := p.sureLength(ttl)
	switch e := &p.Events[c.Reply]; {
	case e.HasUntil:
		next.Until = max(e.Until, LongAgo+p.skew()) - p.skew()
	case ttl == 0:
		next.Until = Forever
	case p.Nodes() > 1 || p.Header.SeveralHolders():
		// Each node takes the key at its own time, and a holder's deadline inside a key may be stamped before it is sent.
		next.Until = After(next.From, length)
	default:
		next.Length = length
	}
	shortened := max(next.From, next.Until, After(next.From, next.Length))
	// A release may land after an extend that was invoked later, and so may the clean-up of a refusal.
	next.Cut = min(p.Time(l.Lost), p.Time(l.Release.Invoke))
	if l.refused > c.Invoke {
		next.cutAt(next.From)
	}
	if replaced != None && p.Leases[replaced].Promise != None {
		old := &p.Promises[p.Leases[replaced].Promise]
		if p.Header.Skew > 0 {
			p.replaced[PromiseID(len(p.Promises))] = p.Leases[replaced].Promise
		}
		if next.SureEnd() > next.By {
			old.cutAt(next.By + 1) // overlap the two, or a rival's call could slip through the seam
		} else {
			old.cutAt(next.By)
		}
		if shortened < old.End(old.By) { // perhaps long before the call returned
			old.cutAt(shortened)
		}
	}
	p.shortenNest(c.Lease, shortened)
	l.Promise = PromiseID(len(p.Promises))
	p.Promises = append(p.Promises, next)
}

// sureLength is how long a key with this TTL lasts at least.
func (p *pairer) sureLength(ttl time.Duration) time.Duration { return max(ttl-Rounding-p.drift, 0) }

// withdraw ends a lease's promises at the invoke of an extend that may have
// cleaned up by now. Before is the lease's promise at that invoke.
func (p *pairer) withdraw(c LeaseCall, before PromiseID, now EventID) {
	l := &p.Leases[c.Lease]
	l.refused = now
	if before != None {
		p.Promises[before].cutAt(p.At[c.Invoke])
	}
	// Another thread's extends may have returned meanwhile.
	for id := l.Promise; id > before && p.Promises[id].Reply > c.Invoke; id-- {
		if p.Promises[id].Lease == c.Lease {
			p.Promises[id].cutAt(p.At[c.Invoke])
		}
	}
}

// An unknownExtend has an unknown outcome. It keeps its lease's promise at the invoke.
type unknownExtend struct {
	invoke  EventID
	promise PromiseID
}

// allowFor takes from the client's promise what a call with an unknown outcome may have taken.
func (p *pairer) allowFor(c LeaseCall, before PromiseID, now EventID) {
	l, op := &p.Leases[c.Lease], p.Events[c.Invoke].F
	held := c.Lease
	switch {
	case op == history.Release:
		return
	case op == history.Acquire:
		held = p.unreleased(p.clientLock(l.Client, l.Key))
	case p.Header.KeysPerNode > 0 && before != None: // the witness will say whether it cleaned up
		p.unknownExtends[held] = append(p.unknownExtends[held], unknownExtend{c.Invoke, before})
	case p.Nodes() > 1: // errors from a majority are a refusal to the lock, whatever it tells its client
		p.withdraw(c, before, now)
		p.shortenNest(c.Lease, p.At[c.Invoke])
	}
	if ttl := p.CallTTL(c); ttl != 0 && held != None && p.Leases[held].Promise != None {
		old := &p.Promises[p.Leases[held].Promise]
		if had := p.CallTTL(old.LeaseCall); had == 0 || ttl < had {
			old.cutAt(After(p.At[c.Invoke], p.sureLength(ttl)))
			p.shortenNest(held, After(p.At[c.Invoke], p.sureLength(ttl)))
		}
	}
}

func (p *pairer) newPromise(c LeaseCall, op history.Op) Promise {
	l := &p.Leases[c.Lease]
	return Promise{
		LeaseCall: c, Op: op, Owner: l.Client, Key: l.Key,
		From: p.At[c.Invoke], By: p.At[c.Reply], Until: LongAgo, Cut: LongAgo,
	}
}
