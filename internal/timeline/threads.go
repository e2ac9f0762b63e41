package timeline

import (
	"time"

	"github.com/lockrig/lockrig/history"
)

// Threads share their connections, so a command is put down to the call that was
// in flight. It may have come from another call, or from work in the background.
// These rules take the reading that favours the lock.

// Reaches reports whether a fault on the named client, or a command of its, may be who's.
func (tl *Timeline) Reaches(name string, who ClientID) bool {
	return tl.Header.Threads || name == tl.Name(who)
}

// crash ends a client, and the other threads of its process.
func (p *pairer) crash(who ClientID, id EventID) {
	if p.Clients[who].Crash = id; !p.Header.Threads {
		return
	}
	for i := range p.Clients {
		if p.Clients[i].Crash == None {
			p.Clients[i].Crash = id
		}
	}
}

// senderUnsure reports whether a command may belong to another call than it was put down to.
// On several nodes, a call that has its majority leaves requests behind.
func (tl *Timeline) senderUnsure(d *history.Detail) bool {
	return tl.Header.Threads && (d.Guessed || tl.Nodes() > 1)
}

// mayBeOwners reports whether a change that is put down to another thread may be the work of the key's owner.
func (r *keyReplay) mayBeOwners(t *Ownership, id EventID, later []EventID) bool {
	d := r.Detail(id)
	if !r.Header.Threads {
		return false
	}
	if r.senderUnsure(d) || t.Lease == None {
		return true
	}
	l := &r.Leases[t.Lease]
	quiet := l.Granted() && r.Events[l.Reply].Time <= d.Sent && l.Reply < id && r.Time(l.HoldEnd) > r.At[id] && l.Lost == None &&
		r.unknownExtends[t.Lease] == nil
	// All that a quiet holder does by itself is to renew, which the control run may have been too short to see.
	keeps := d.Change != history.Deleted || r.nextChange(id, later) == history.Created
	return !quiet || keeps && (r.Header.Renews || d.Call != "extend")
}

// changeByAnyThread follows a change and blames nobody for it.
func (r *keyReplay) changeByAnyThread(t *Ownership, id EventID) {
	switch d := r.Detail(id); {
	case d.Change == history.Retimed && r.adopts(t, id):
		r.finish(t, id)
		r.begin(t.nodeKey, id)
	case d.Change == history.Retimed:
		r.setTTL(t, id)
		r.credit(t, id)
	case d.Change == history.Overwritten:
		r.takeOver(t, id)
		r.finish(t, id)
		r.beginFor(None, None, t.nodeKey, id)
		r.live[t.nodeKey].continues = t
	default:
		if t.Lease != None {
			if r.cleanUp(t.Lease, d); r.Leases[t.Lease].Lost != None {
				r.facts[t.Lease].abandoned = min(r.facts[t.Lease].abandoned, d.Forwarded)
			}
		}
		r.finish(t, id)
	}
}

// adopts reports whether a grant went on with a key that no thread held any more.
// A lock may have one token for its process, and keep its threads apart by a mutex.
func (r *keyReplay) adopts(t *Ownership, id EventID) bool {
	d := r.Detail(id)
	if _, lease := r.Sender(id); d.Call != "acquire" || t.Lease == None || lease == None || lease == t.Lease ||
		!r.Leases[lease].Granted() && !r.senderUnsure(d) {
		return false
	}
	former := &r.Leases[t.Lease]
	if former.Granted() {
		return r.Time(former.HoldEnd) <= r.At[id]
	}
	return r.Time(former.Reply) <= r.At[id]
}

// HeldByAnotherThread is the latest time in [from, to] at which another thread of a client's process
// may have had a lock, or LongAgo. A lock may keep threads out for that alone, with no key.
func (tl *Timeline) HeldByAnotherThread(who ClientID, key KeyID, from, to time.Duration) time.Duration {
	last := LongAgo
	if !tl.Header.Threads {
		return last
	}
	for _, l := range tl.Leases {
		end := tl.Time(l.Reply)
		if l.Granted() {
			end = tl.Time(l.Release.Reply)
		}
		if l.Client != who && l.Key == key && tl.At[l.Invoke] <= to && end >= from {
			last = max(last, min(end, to))
		}
	}
	return last
}
