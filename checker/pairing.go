package checker

import (
	"slices"
	"time"

	"github.com/lockrig/lockrig/history"
)

// A pairer builds a timeline in one pass over the events.
type pairer struct {
	*timeline
	flights    []flight // by client
	seats      map[seatID]*seat
	lastGrant  []leaseID // by lock
	openFaults map[faultID][]int
}

// A flight is what one client is in the middle of.
type flight struct {
	lockCall leaseCall
	rival    leaseID // the lock's latest grant when lockCall began
	claim    claimID // the promise of lockCall's lease at that time
	buy      int32
	read     eventID
	// grants has the client's latest grants of different locks, which it may have released since.
	grants []leaseID
	// seat is the latest that the client used, which saves most look-ups.
	seat    *seat
	seatKey keyID
}

// A seat is one client's dealings with one lock.
type seat struct {
	// latest is its latest acquire, granted its latest grant, and unreleased
	// the latest grant that it may not have released.
	latest, granted, unreleased leaseID
	nest
}

type seatID struct {
	client clientID
	key    keyID
}

func newTimeline(h *history.History) *timeline {
	t := &timeline{
		header: h.Header, events: h.Events,
		clientIDs: map[string]clientID{}, keyIDs: map[string]keyID{},
		names:  leaseNames{ids: map[leaseName]leaseID{}},
		unsure: map[leaseID][]unsureExtend{},
		heal:   none, end: none, stray: none,
	}
	t.measure()
	p := pairer{timeline: t, seats: map[seatID]*seat{}, openFaults: map[faultID][]int{}}
	for id := range eventID(len(t.events)) {
		switch e := &t.events[id]; {
		case e.F >= history.Command:
			p.harnessEvent(id, e)
		case e.F != 0 && e.Process != history.Nemesis:
			p.clientEvent(id, e)
		}
	}
	for i := range p.flights {
		p.abandon(&p.flights[i], eventID(len(t.events)-1))
	}
	return t
}

// measure cuts the events at the first Doubt, fills at, and sizes the large slices.
func (t *timeline) measure() {
	var acquires, buys, claims int
	t.at = make([]time.Duration, 0, len(t.events))
	previous, latest := always, always
	for i := range t.events {
		e := &t.events[i]
		if e.F == history.Doubt && !e.IsStall() {
			t.unreliable, t.events = e, t.events[:i]
			break
		}
		latest = max(latest, e.Time)
		previous = max(latest, after(previous, 1))
		t.at, t.drift = append(t.at, previous), max(t.drift, previous-latest)
		switch {
		case e.Type == history.Invoke && e.F == history.Acquire:
			acquires++
		case e.Type == history.Invoke && e.F == history.Buy:
			buys++
		case e.Type == history.OK && e.F <= history.Release:
			claims++
		}
	}
	t.leases, t.buys, t.claims = make([]lease, 0, acquires), make([]buy, 0, buys), make([]claim, 0, claims)
}

func (p *pairer) harnessEvent(id eventID, e *history.Event) {
	switch e.F {
	case history.Command:
		p.commands = append(p.commands, id)
	case history.KeyChange:
		p.keyChanges = append(p.keyChanges, id)
	case history.Fault:
		p.faultEvent(id, e)
	case history.Heal:
		p.heal = id
		p.endFaults(id)
	case history.Doubt:
		p.stalls = append(p.stalls, id)
	case history.End:
		p.end = id
	}
}

func (p *pairer) clientEvent(id eventID, e *history.Event) {
	who := p.clientID(e.Process)
	for len(p.flights) < len(p.clients) {
		p.flights = append(p.flights, flight{lockCall: leaseCall{call: call{none, none}}, buy: none, read: none})
	}
	f := &p.flights[who]
	switch {
	case e.F == history.Crash:
		p.crashes = append(p.crashes, id)
		p.clients[who].crash = id
		return // the harness speaks here, not the client
	case e.F == history.Lost && p.clients[who].crash != none:
		p.signalLoss(id, who, p.clients[who].last, e)
		return // the timers of a crashed client's lock may go on, but nobody listens
	case e.F == history.Lost:
		p.signalLoss(id, who, id, e)
	case e.F == history.Buy || e.F == history.Stock:
		p.storeEvent(id, who, e)
	case e.Type == history.Invoke:
		p.invoke(id, who, e)
	case f.lockCall.invoke == none || p.events[f.lockCall.invoke].F != e.F:
		p.noteStray(id)
	default:
		p.complete(id, f, e)
	}
	p.clients[who].last = id
}

func (p *pairer) noteStray(id eventID) {
	if p.stray == none {
		p.stray = id
	}
}

func (p *pairer) seat(who clientID, key keyID) *seat {
	f := &p.flights[who]
	if f.seat != nil && f.seatKey == key {
		return f.seat
	}
	s := p.seats[seatID{who, key}]
	if s == nil {
		s = &seat{none, none, none, nest{reach: always}}
		p.seats[seatID{who, key}] = s
	}
	f.seat, f.seatKey = s, key
	return s
}

func (p *pairer) lock(name string) keyID {
	key := p.keyID(name)
	if int(key) == len(p.lastGrant) {
		p.lastGrant = append(p.lastGrant, none)
	}
	return key
}

// unreleased is the seat's latest grant for which no release was invoked, or none.
func (p *pairer) unreleased(s *seat) leaseID {
	for s.unreleased != none && p.leases[s.unreleased].release.invoke != none {
		s.unreleased = p.leases[s.unreleased].outer
	}
	return s.unreleased
}

// subject finds the lease that an extend, a release or a signal is about, or none.
func (p *pairer) subject(who clientID, e *history.Event) leaseID {
	key := p.lock(e.Key)
	s := p.seat(who, key)
	for _, id := range [...]leaseID{p.unreleased(s), s.latest} {
		if id != none && (e.Lease == "" || e.Lease == p.leaseName(&p.leases[id])) {
			return id
		}
	}
	if e.Lease == "" {
		return none
	}
	if id := p.leaseNamed(e.Lease, key, who); id != none {
		return id
	}
	// The name is new: it can only mean a grant that had none, or one that
	// was named without repeating its lock.
	if id := s.unreleased; id != none && p.leaseName(&p.leases[id]) == "" {
		return id
	}
	for _, id := range p.flights[who].grants {
		if e.Key == "" && e.Lease == p.leaseName(&p.leases[id]) {
			return id
		}
	}
	return none
}

func (p *pairer) invoke(id eventID, who clientID, e *history.Event) {
	f := &p.flights[who]
	p.abandon(f, id)
	if e.F == history.Acquire {
		key := p.lock(e.Key)
		f.lockCall = leaseCall{call{id, none}, leaseID(len(p.leases))}
		s := p.seat(who, key)
		s.latest = f.lockCall.lease
		p.leases = append(p.leases, lease{
			call: f.lockCall.call, client: who, key: key, root: p.enter(s, id),
			release: call{none, none}, lost: none, refused: none, holdEnd: none, claim: none, outer: none,
		})
		return
	}
	f.lockCall = leaseCall{call{id, none}, p.subject(who, e)}
	if f.lockCall.lease == none {
		return
	}
	l := &p.leases[f.lockCall.lease]
	f.rival, f.claim = p.lastGrant[l.key], l.claim
	if e.F == history.Release {
		if l.release.invoke == none {
			l.release.invoke = id
		}
		p.giveUp(l, id, id)
	}
}

// giveUp ends a lease's promise at one event and its hold at another.
func (p *pairer) giveUp(l *lease, promiseEnd, holdEnd eventID) {
	if l.claim != none {
		p.claims[l.claim].cutAt(p.at[promiseEnd])
	}
	if l.holdEnd == none {
		l.holdEnd = holdEnd
	}
}

func (p *pairer) signalLoss(id eventID, who clientID, holdEnd eventID, e *history.Event) {
	subject := p.subject(who, e)
	if subject == none {
		return
	}
	for _, lost := range [...]leaseID{subject, p.inner(subject)} {
		if lost != none && p.leases[lost].lost == none {
			p.leases[lost].lost = id
			p.giveUp(&p.leases[lost], id, holdEnd)
		}
	}
	p.touch(leaseCall{p.leases[subject].call, subject}, id, history.OK)
}

// abandon leaves a client's call, if it is still in one, unknown for good.
func (p *pairer) abandon(f *flight, now eventID) {
	if c := f.lockCall; c.invoke != none && c.lease != none {
		p.touch(c, now, history.Info)
		p.allowFor(c, f.claim, now)
	}
}

func (p *pairer) complete(id eventID, f *flight, e *history.Event) {
	c := f.lockCall
	c.reply, f.lockCall.invoke = id, none
	if c.lease == none {
		return
	}
	l := &p.leases[c.lease]
	if e.F == history.Release && l.release.invoke == c.invoke {
		l.release.reply = id
	}
	p.leave(c, e)
	p.touch(c, id, e.Type)
	if e.Type == history.Info {
		p.allowFor(c, f.claim, id)
	}
	switch {
	case e.F == history.Acquire:
		p.completeAcquire(c, f, e.Type)
	case e.Type == history.OK:
		p.noteRevival(c, f.rival)
		p.completeSuccess(c, e.F, f.rival)
	case e.F == history.Extend && e.Type == history.Fail:
		p.withdraw(c, f.claim, id)
		p.giveUp(l, c.invoke, id)
	}
}

func (p *pairer) completeAcquire(c leaseCall, f *flight, outcome history.Type) {
	l := &p.leases[c.lease]
	l.reply, l.outcome = c.reply, outcome
	if int(c.lease) < p.names.indexed {
		p.indexLease(c.lease)
	}
	if !l.granted() {
		return
	}
	s := p.seat(l.client, l.key)
	p.promise(c, history.Acquire, s.granted)
	if s.granted != none && p.leases[s.granted].holdEnd == none {
		p.leases[s.granted].holdEnd = c.reply
	}
	l.outer = p.unreleased(s)
	s.granted, s.unreleased, p.lastGrant[l.key] = c.lease, c.lease, c.lease
	f.grants = slices.DeleteFunc(f.grants, func(id leaseID) bool {
		return p.leases[id].key == l.key || p.leases[id].release.invoke != none
	})
	f.grants = append(f.grants[max(len(f.grants)-maxGuards+1, 0):], c.lease)
	if f.buy != none {
		p.guard(f.buy, c.lease)
	}
}

// maxGuards is how many of a client's locks can guard one buy.
const maxGuards = 8

// guard records that a buy was made under a lease.
func (p *pairer) guard(buy int32, lease leaseID) {
	b := &p.buys[buy]
	p.guards = append(p.guards, guard{lease, b.guard})
	b.guard = int32(len(p.guards) - 1)
}

func (p *pairer) completeSuccess(c leaseCall, op history.Op, rival leaseID) {
	l := &p.leases[c.lease]
	current := p.seat(l.client, l.key).granted
	switch {
	case op == history.Extend && (current <= c.lease || p.leases[current].holdEnd != none):
		p.promise(c, op, c.lease)
	case op == history.Release && p.header.KeysPerNode > 0:
		p.successes = append(p.successes, c)
	case op == history.Release && l.claim != none && p.claims[l.claim].sureEnd() == p.at[c.invoke]:
		// Its own promise lasts right up to the invoke, where it always fits.
	case op == history.Release && l.claim == none && (rival == none || p.leases[rival].reply < l.invoke):
		// A clean-up after a refusal, with no later rival. Some locks always call that a success.
	default:
		// A release, or an extend of a replaced lease, promises nothing.
		p.claims = append(p.claims, p.newClaim(c, op))
	}
}

func (p *pairer) noteRevival(c leaseCall, rival leaseID) {
	l := &p.leases[c.lease]
	if rival == none || l.claim == none || p.leases[rival].client == l.client {
		return
	}
	// A rival that only returned later may have held first, unless its release worked too.
	r, since := &p.leases[rival], p.claims[l.claim].reply
	released := r.release.reply != none && p.events[r.release.reply].Type == history.OK
	if r.invoke > since || r.reply > since && released {
		p.revivals = append(p.revivals, revival{c, rival})
	}
}

func (p *pairer) storeEvent(id eventID, who clientID, e *history.Event) {
	f := &p.flights[who]
	switch {
	case e.F == history.Stock && e.Type == history.Invoke:
		f.read = id
	case e.F == history.Stock && f.read != none:
		if e.Type == history.OK {
			p.reads = append(p.reads, call{f.read, id})
		}
		f.read = none
	case e.F == history.Buy && e.Type == history.Invoke:
		f.buy = int32(len(p.buys))
		p.buys = append(p.buys, buy{call: call{id, none}, client: who, guard: none})
		for _, lease := range f.grants {
			if p.leases[lease].release.invoke == none {
				p.guard(f.buy, lease)
			}
		}
	case e.F == history.Buy && f.buy != none:
		p.buys[f.buy].reply, p.buys[f.buy].outcome = id, outcomeOf(e)
		f.buy = none
	default:
		p.noteStray(id)
	}
}
