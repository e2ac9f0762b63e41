package timeline

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/lockrig/lockrig/history"
)

// A keyReplay follows the key changes, and settles what they say about promises.
type keyReplay struct {
	*Timeline
	live map[nodeKey]*Ownership
	all  []*Ownership
	// facts is by lease.
	facts []leaseFacts
	// queues is by lock, and filled when a release needs it.
	queues []Queue
}

type leaseFacts struct {
	// taken is the earliest that the acquire can have begun a whole lease,
	// renewed is how far renewals have taken the promise, and abandoned is when
	// the lock gave the lease up by itself.
	taken, renewed, abandoned time.Duration
	ownerships                []*Ownership
	// lapsed says that a key was made again after one had expired or been lost.
	lapsed bool
	// backdated says that the acquire gave a key less than the whole lease.
	backdated bool
}

func (tl *Timeline) replayKeys() {
	if tl.Header.KeysPerNode <= 0 {
		return
	}
	tl.Witness = &Witness{byOwner: map[ownerOnNode]*ownershipIndex{}}
	r := keyReplay{Timeline: tl, live: map[nodeKey]*Ownership{}, facts: make([]leaseFacts, len(tl.Leases))}
	for i := range r.facts {
		r.facts[i] = leaseFacts{taken: Forever, renewed: LongAgo, abandoned: Forever}
	}
	for i, id := range tl.KeyChanges {
		if tl.stopped() {
			return
		}
		r.apply(id, tl.KeyChanges[i+1:])
	}
	r.index()
	for i := range tl.Promises {
		c, facts := &tl.Promises[i], &r.facts[tl.Promises[i].Lease]
		if c.Op == history.Acquire && tl.Nodes() == 1 && facts.taken <= c.By {
			c.From = max(c.From, facts.taken)
			if facts.backdated && c.Length > 0 {
				// The lock counted from before its request, as with PXAT, however late that took effect.
				c.Until, c.Length = After(c.From, c.Length), 0
			}
		}
		c.Until = max(c.Until, facts.renewed)
		c.cutAt(facts.abandoned)
	}
}

func (r *keyReplay) index() {
	w := r.Witness
	w.ByKey = make([][]*Ownership, len(r.Keys))
	slices.SortStableFunc(r.all, func(a, b *Ownership) int { return cmp.Compare(a.Gone, b.Gone) })
	for _, t := range r.all {
		w.ByKey[t.Key] = append(w.ByKey[t.Key], t)
		at := ownerOnNode{t.Owner, t.Key, t.Node}
		if w.byOwner[at] == nil {
			w.byOwner[at] = &ownershipIndex{}
		}
		w.byOwner[at].add(t)
		if t.Loss != nil && t.Loss.Fault == None && t.Loss.Event == t.Ended {
			w.vanished.add(t)
		}
	}
	for _, s := range w.byOwner {
		s.seal()
	}
	w.vanished.seal()
}

func (r *keyReplay) apply(id EventID, later []EventID) {
	d := r.Detail(id)
	at := nodeKey{max(d.Node, 1), d.RedisKey}
	t, key := r.live[at], r.keyID(r.Events[id].Key)
	if t != nil && r.Calls != nil {
		r.Calls.PriorOwner[id] = t.Owner
	}
	if d.Change == history.Created {
		if t != nil { // the witness missed its end
			if r.DataLoss(at.Node, t.From, r.At[id]) != nil {
				r.lose(t, id, 0)
			}
			r.finish(t, id)
		}
		r.begin(at, id)
		return
	}
	if t == nil {
		t = &Ownership{
			nodeKey: at, Key: key, Owner: None, Lease: None,
			First: None, Made: None, Set: None, Ended: None, CutBy: None, From: LongAgo, Safe: LongAgo, Gone: Forever,
		}
		r.live[at], r.all = t, append(r.all, t)
	}
	switch {
	case d.Change == history.Expired:
		r.finish(t, id)
	case d.Change == history.Shortened || d.Change == history.Retimed && d.Client == "":
		r.lose(t, id, r.Events[id].TTL)
	case d.Change == history.Forgotten || d.Client == "":
		r.lose(t, id, 0)
		r.finish(t, id)
	case r.clientID(d.Client) == t.Owner && !r.senderUnsure(d):
		r.changeOwn(t, id, later)
	case r.mayBeOwners(t, id, later):
		r.changeByAnyThread(t, id)
	case r.joinsQueue(t, id, later):
		t.Joined = true
	default:
		r.changeForeign(t, id)
	}
}

func (r *keyReplay) begin(at nodeKey, id EventID) {
	owner, lease := r.Sender(id)
	// A release hands the lock to a waiter, and only the value says which.
	if d := r.Detail(id); d.Call == "release" || r.senderUnsure(d) || r.Header.Threads && d.Call != "acquire" {
		owner, lease = None, None
	}
	r.beginFor(owner, lease, at, id)
}

func (r *keyReplay) beginFor(owner ClientID, lease LeaseID, at nodeKey, id EventID) {
	t := &Ownership{
		nodeKey: at, Key: r.keyID(r.Events[id].Key), Owner: owner, Lease: lease,
		First: id, Made: id, Ended: None, CutBy: None, From: r.Detail(id).Forwarded, Gone: Forever,
	}
	r.live[at], r.all = t, append(r.all, t)
	if t.Lease != None {
		facts := &r.facts[t.Lease]
		// Keys that went by a command are those of earlier attempts.
		facts.ownerships = slices.DeleteFunc(facts.ownerships, func(old *Ownership) bool {
			facts.lapsed = facts.lapsed || old.Ended != None && r.Detail(old.Ended).Client == ""
			return old.Ended != None
		})
		facts.ownerships = append(facts.ownerships, t)
	}
	r.setTTL(t, id)
	r.credit(t, id)
}

func (r *keyReplay) finish(t *Ownership, id EventID) {
	t.Ended, t.Gone = id, r.At[id]
	if d := r.Detail(id); d.Client != "" {
		t.Safe = min(t.Safe, d.Forwarded)
	}
	t.Safe = min(t.Safe, t.Gone)
	delete(r.live, t.nodeKey)
}

func (r *keyReplay) setTTL(t *Ownership, id EventID) {
	ttl, forwarded := r.Events[id].TTL, r.Detail(id).Forwarded
	t.Set, t.Expires, t.Safe = id, ttl > 0, Forever
	if t.Expires {
		t.Safe = After(forwarded, ttl) - Rounding
	}
	// A server that is dying may apply a command and keep no trace of it.
	if f := r.DataLoss(t.Node, forwarded, r.At[id]); f != nil {
		t.Safe = min(t.Safe, f.Start)
		t.Loss = cmp.Or(t.Loss, &Loss{at: f.Start, Event: f.Event, Fault: f.Event})
	}
}

// lose records that a server, and no client, left a key with only so much to live.
func (r *keyReplay) lose(t *Ownership, id EventID, left time.Duration) {
	lost := Loss{at: t.From, Event: id, Fault: None}
	if f := r.DataLoss(t.Node, t.From, r.At[id]); f != nil {
		lost.at, lost.Fault = f.Start, f.Event
	}
	for same := t; same != nil && same.Loss == nil; same = same.continues {
		same.Loss = &lost
	}
	t.Safe = min(t.Safe, After(lost.at, max(left-Rounding, 0)))
}

func (r *keyReplay) changeForeign(t *Ownership, id EventID) {
	change := r.Detail(id).Change
	if t.Owner != None {
		r.noteForeignWrite(t, id, change != history.Retimed || r.shortens(t, id))
	}
	switch change {
	case history.Retimed:
		r.setTTL(t, id)
	case history.Overwritten:
		r.takeOver(t, id)
		r.finish(t, id)
		r.begin(t.nodeKey, id)
	default:
		r.finish(t, id)
	}
}

func (r *keyReplay) noteForeignWrite(t *Ownership, id EventID, cuts bool) {
	r.Witness.ForeignWrites = append(r.Witness.ForeignWrites, ForeignWrite{id, *t})
	if cuts && t.CutBy == None {
		t.CutBy = id
	}
}

// shortens reports whether a change surely brings a key's expiry forward.
func (r *keyReplay) shortens(t *Ownership, id EventID) bool {
	ttl := r.Events[id].TTL
	return t.Expires && ttl > 0 && After(r.At[id], ttl) < t.Safe
}

func (r *keyReplay) changeOwn(t *Ownership, id EventID, later []EventID) {
	d := r.Detail(id)
	_, lease := r.Sender(id)
	deletes := d.Change == history.Deleted && r.nextChange(id, later) != history.Created
	if (deletes || r.shortens(t, id)) && t.Lease != None {
		l := &r.Leases[t.Lease]
		older := lease != None && lease < t.Lease && (d.Call == "release" || d.Call == "extend")
		switch {
		case older || d.Sent < r.Detail(t.Made).Sent:
			r.noteForeignWrite(t, id, true)
		case r.Header.SignalsLoss && l.Granted() && d.Sent >= r.Events[l.Reply].Time && (l.Lost != None || d.Call == "renew"):
			r.facts[t.Lease].abandoned = min(r.facts[t.Lease].abandoned, d.Forwarded)
		case deletes && d.Call == "extend" && lease == t.Lease:
			r.cleanUp(lease, d)
		}
	}
	if d.Change == history.Deleted {
		r.finish(t, id)
		return
	}
	if d.Change == history.Overwritten && d.Call == "release" && r.nextChange(id, later) != history.Deleted && r.handsOn(t, id) {
		r.finish(t, id)
		r.begin(t.nodeKey, id)
		return
	}
	if d.Change == history.Overwritten && d.Call == "acquire" {
		r.reenter(t, lease)
	}
	if d.Call == "acquire" && lease > t.Lease && r.Leases[lease].Granted() { // a new grant adopts the key
		t.Lease, t.Made = lease, id
		r.facts[lease].ownerships = append(r.facts[lease].ownerships, t)
	}
	r.setTTL(t, id)
	r.credit(t, id)
}

// cleanUp ends the promise that an extend with an unknown outcome gave up by deleting its key.
func (r *keyReplay) cleanUp(lease LeaseID, d *history.Detail) {
	extends := r.unknownExtends[lease]
	if n := sort.Search(len(extends), func(i int) bool { return r.Events[extends[i].invoke].Time > d.Sent }); n > 0 {
		c := &r.Promises[extends[n-1].promise]
		c.cutAt(d.Forwarded)
		c.GivenUp = true
	}
}

// nextChange is what the command behind a change did next to the same key, if anything.
func (r *keyReplay) nextChange(id EventID, later []EventID) history.Change {
	d := r.Detail(id)
	for _, next := range later {
		switch n := r.Detail(next); {
		case n.Node != d.Node:
		case n.ID != d.ID || d.ID == 0:
			return ""
		case n.RedisKey == d.RedisKey && n.Change != history.Overwritten:
			return n.Change
		}
	}
	return ""
}

// credit counts an owner's own change toward its lease's promise.
func (r *keyReplay) credit(t *Ownership, id EventID) {
	if t.Lease == None {
		return
	}
	l, facts, d := &r.Leases[t.Lease], &r.facts[t.Lease], r.Detail(id)
	if _, sender := r.Sender(id); sender == t.Lease && d.Call == "acquire" && t.Expires {
		// A key that was given less than the lease dates the lease back.
		short := max(r.TTL(l)-r.Events[id].TTL, 0)
		facts.taken, facts.backdated = min(facts.taken, d.Forwarded-short), facts.backdated || short > 0
	}
	if !r.Header.Renews || !l.Granted() || facts.lapsed || d.Sent < r.Events[l.Reply].Time {
		return
	}
	facts.renewed = max(facts.renewed, r.majorityUntil(func(node int) []time.Duration {
		var safe []time.Duration
		for _, kept := range facts.ownerships {
			if kept.Node == node && kept.Ended == None && kept.Expires && kept.From <= r.At[l.Reply] {
				// A key may be kept for longer than the lease that it stands for.
				safe = append(safe, min(kept.Safe, After(r.Detail(kept.Set).Forwarded, r.TTL(l))-Rounding))
			}
		}
		return safe
	}))
}

// majorityUntil is how long most keys last on most nodes, given how long each key of a node does.
func (tl *Timeline) majorityUntil(keysOn func(node int) []time.Duration) time.Duration {
	nthLatest := func(times []time.Duration, n int) time.Duration {
		if len(times) < n {
			return LongAgo
		}
		slices.Sort(times)
		return times[len(times)-n]
	}
	nodes := make([]time.Duration, tl.Nodes())
	for i := range nodes {
		nodes[i] = nthLatest(keysOn(i+1), tl.Header.KeysPerNode/2+1)
	}
	return nthLatest(nodes, tl.Majority())
}
