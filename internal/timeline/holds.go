package timeline

import (
	"slices"
	"time"

	"github.com/lockrig/lockrig/history"
)

// A Hold is a time during which a client believed that it had the lock.
type Hold struct {
	Client ClientID
	Key    KeyID
	// Grant began it, and End ended it. They are one event if the client was not heard from again.
	Grant, End EventID
	// Deadline is when its lease ran out or would have, after every extension. Where
	// the history leaves room, it is the latest time that does not accuse the lock.
	Deadline time.Duration
	// Abandoned says that the client never gave the lock up, so that its promise outlasts the hold.
	Abandoned bool
	// Next is the first later grant of the lock to another client, or None. Where
	// a lock has several holders, it is the first that the hold left no room for.
	Next EventID
	// Shared marks a reader's hold, and Inner one inside another of its client's.
	Shared, Inner bool
}

// Overtaken reports whether another client was granted the lock during the hold.
func (h *Hold) Overtaken() bool { return h.Next != None && h.Next < h.End }

// Holds lists the holds in order of grant. The timeline must come from ReadAll.
func (tl *Timeline) Holds() []Hold {
	var holds []Hold
	// next has, by lock, the next grant and the next one to another client than that.
	next := make([][2]*Promise, len(tl.Keys))
	displacers := tl.displacers()
	for i := range slices.Backward(tl.Promises) {
		p := &tl.Promises[i]
		if p.Op != history.Acquire {
			continue
		}
		rival := next[p.Key][0]
		if rival != nil && rival.Owner == p.Owner {
			rival = next[p.Key][1]
		}
		next[p.Key] = [2]*Promise{p, rival}
		if tl.Header.SeveralHolders() {
			rival = displacers[p.Lease]
		}
		holds = append(holds, tl.hold(&tl.Leases[p.Lease], rival))
	}
	slices.Reverse(holds)
	return holds
}

func (tl *Timeline) hold(l *Lease, rival *Promise) Hold {
	h := Hold{Client: l.Client, Key: l.Key, Grant: l.Reply, End: tl.HoldEnd(l), Next: None, Shared: tl.Shared(l),
		Inner: tl.Outer(l) != None}
	h.Abandoned = l.HoldEnd == None || l.Lost != None && l.Lost > tl.Clients[l.Client].Crash && tl.Clients[l.Client].Crash != None
	earliest, latest := tl.deadlines(&tl.Promises[l.Promise])
	if h.Deadline = latest; rival != nil {
		h.Next = rival.Reply
		if earliest-Rounding-tl.drift <= rival.By && rival.By < latest {
			h.Deadline = min(max(earliest, rival.From), rival.By)
		}
	}
	// A client was alive until it crashed, but only its own events show that it still held.
	if crash := tl.Clients[l.Client].Crash; h.Abandoned && crash > h.End && (h.Next == None || crash < h.Next || h.Overtaken()) {
		h.End = crash
	}
	return h
}

// deadlines bound the end of a promise that nothing cuts short, with no allowance for rounding.
func (tl *Timeline) deadlines(p *Promise) (earliest, latest time.Duration) {
	until := p.Until
	if stated := &tl.Events[p.Reply]; until != LongAgo && (!stated.HasUntil || until > stated.Until) {
		until = After(until, Rounding)
	}
	if p.Length == 0 {
		return until, until
	}
	began := p.By
	for _, change := range tl.Calls.Changes[tl.Calls.Of[p.Reply]] {
		if at := tl.Detail(change).Forwarded; p.From <= at+tl.drift && at <= p.By && tl.Events[change].TTL > 0 {
			began = at
		}
	}
	ttl := tl.CallTTL(p.LeaseCall)
	return max(until, After(min(p.From, began), ttl)), max(until, After(began, ttl))
}

// Stats say what a run cost in safety and in waiting.
type Stats struct {
	// Holds counts the grants, and Overtaken those during which another client was granted the lock.
	Holds, Overtaken int
	// Waits has, for each holder that crashed, the time until the lock was next granted.
	Waits []time.Duration
}

// Stats counts the holds of every client but the probe. The timeline must come from ReadAll.
func (tl *Timeline) Stats(probe string) (s Stats) {
	for _, h := range tl.Holds() {
		if tl.Name(h.Client) == probe || h.Inner {
			continue
		}
		s.Holds++
		switch crash := tl.Clients[h.Client].Crash; {
		case h.Overtaken():
			s.Overtaken++
		case h.End == crash && h.Next != None:
			s.Waits = append(s.Waits, tl.Events[h.Next].Time-tl.Events[crash].Time)
		}
	}
	return s
}
