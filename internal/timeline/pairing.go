package timeline

import (
	"slices"
	"time"

	"github.com/lockrig/lockrig/history"
)

// A pairer builds a timeline in one pass over the events.
type pairer struct {
	*Timeline
	states      []clientState // by client
	clientLocks map[clientLockID]*clientLock
	lastGrant   []LeaseID // by lock
	openFaults  map[faultID][]int
	// replaced has, under a skew, the promise that each one took over from.
	replaced map[PromiseID]PromiseID
}

// A clientState is what one client is in the middle of.
type clientState struct {
	// calls has the lock call in flight, if any, once for each name that it is about.
	calls []openCall
	// op is that call's. Its invoke may lie far back, and out of the processor's cache.
	op   history.Op
	buy  int32
	read EventID
	// grants has the client's latest grants of different locks, which it may have released since.
	grants []LeaseID
	// clientLock is the latest that the client used, which saves most look-ups.
	clientLock *clientLock
	lockKey    KeyID
}

type openCall struct {
	LeaseCall
	rival   LeaseID   // the lock's latest grant when the call began
	promise PromiseID // the promise of its lease at that time
}

// A clientLock is one client's dealings with one lock.
type clientLock struct {
	// latest is its latest acquire, granted its latest grant, and unreleased
	// the latest grant that it may not have released.
	latest, granted, unreleased LeaseID
	reentry
}

type clientLockID struct {
	client ClientID
	key    KeyID
}

func (tl *Timeline) pair() {
	tl.measure()
	tl.allowForSkew()
	p := pairer{Timeline: tl, clientLocks: map[clientLockID]*clientLock{}, openFaults: map[faultID][]int{},
		replaced: map[PromiseID]PromiseID{}}
	for id := range EventID(len(tl.Events)) {
		switch e := &tl.Events[id]; {
		case e.F.IsHarness():
			p.harnessEvent(id, e)
		case e.F != 0 && e.Process != history.Nemesis:
			p.clientEvent(id, e)
		}
	}
	for i := range p.states {
		p.abandon(&p.states[i], EventID(len(tl.Events)-1))
	}
}

// measure cuts the events at the first Doubt, fills At, and sizes the large slices.
func (tl *Timeline) measure() {
	var acquires, buys, promises int
	tl.At = make([]time.Duration, 0, len(tl.Events))
	previous, latest := LongAgo, LongAgo
	for i := range tl.Events {
		e := &tl.Events[i]
		if e.F == history.Doubt && !e.IsStall() {
			tl.Unreliable, tl.Events = e, tl.Events[:i]
			break
		}
		latest, tl.statesTTLs = max(latest, e.Time), tl.statesTTLs || e.TTL != 0 && e.Type == history.Invoke
		previous = max(latest, After(previous, 1))
		tl.At, tl.drift = append(tl.At, previous), max(tl.drift, previous-latest)
		switch {
		case e.Type == history.Invoke && e.F == history.Acquire:
			acquires++
		case e.Type == history.Invoke && e.F == history.Buy:
			buys++
		case e.Type == history.OK && e.F.IsLockCall():
			promises++
		}
	}
	tl.Leases, tl.Buys, tl.Promises = make([]Lease, 0, acquires), make([]Buy, 0, buys), make([]Promise, 0, promises)
}

func (p *pairer) harnessEvent(id EventID, e *history.Event) {
	switch e.F {
	case history.Command:
		p.Commands = append(p.Commands, id)
	case history.KeyChange:
		p.KeyChanges = append(p.KeyChanges, id)
	case history.SideChange:
		p.SideChanges = append(p.SideChanges, id)
	case history.Also:
		p.alsoAsk(p.ClientNamed(p.Detail(id).Client), e.Key)
	case history.Fault:
		p.faultEvent(id, e)
	case history.Heal:
		p.Heal = id
		p.endFaults(id)
	case history.Doubt:
		p.Stalls = append(p.Stalls, id)
	case history.End:
		p.End = id
	}
}

func (p *pairer) clientEvent(id EventID, e *history.Event) {
	who := p.clientID(e.Process)
	for len(p.states) < len(p.Clients) {
		p.states = append(p.states, clientState{buy: None, read: None})
	}
	f := &p.states[who]
	if e.Type == history.Invoke && e.F.IsCall() {
		p.Calls.begin(id)
	}
	switch {
	case e.F == history.Crash:
		p.Crashes = append(p.Crashes, id)
		p.crash(who, id)
		return // the harness speaks here, not the client
	case e.F == history.Lost && p.Clients[who].Crash != None:
		p.signalLoss(id, who, p.Clients[who].Last, e)
		return // the timers of a crashed client's lock may go on, but nobody listens
	case e.F == history.Lost:
		p.signalLoss(id, who, id, e)
	case e.F == history.Buy || e.F == history.Stock || e.F == history.Call:
		p.storeEvent(id, who, e)
	case e.Type == history.Invoke:
		p.invoke(id, who, e)
	case len(f.calls) == 0 || f.op != e.F:
		p.noteStray(id)
	default:
		p.Calls.complete(f.calls[0].Invoke, id)
		for _, c := range f.calls {
			c.Reply = id
			p.complete(c, f, e)
		}
		f.calls = f.calls[:0]
	}
	p.Clients[who].Last = id
}

func (p *pairer) noteStray(id EventID) {
	if p.Stray == None {
		p.Stray = id
	}
}

func (p *pairer) clientLock(who ClientID, key KeyID) *clientLock {
	f := &p.states[who]
	if f.clientLock != nil && f.lockKey == key {
		return f.clientLock
	}
	s := p.clientLocks[clientLockID{who, key}]
	if s == nil {
		s = &clientLock{None, None, None, reentry{reach: LongAgo}}
		p.clientLocks[clientLockID{who, key}] = s
	}
	f.clientLock, f.lockKey = s, key
	return s
}

func (p *pairer) lock(name string) KeyID {
	key := p.keyID(name)
	if int(key) == len(p.lastGrant) {
		p.lastGrant = append(p.lastGrant, None)
	}
	return key
}

// unreleased is the client's latest grant for which no release was invoked, or None.
func (p *pairer) unreleased(s *clientLock) LeaseID {
	for s.unreleased != None && p.Leases[s.unreleased].Release.Invoke != None {
		s.unreleased = p.Leases[s.unreleased].outer
	}
	return s.unreleased
}

// leaseOf finds the lease that an extend, a release or a signal is about, or None.
func (p *pairer) leaseOf(who ClientID, e *history.Event) LeaseID {
	key := p.lock(e.Key)
	s := p.clientLock(who, key)
	for _, id := range [...]LeaseID{p.inMode(p.unreleased(s), e), s.latest} {
		if id != None && (e.Lease == "" || e.Lease == p.leaseName(&p.Leases[id])) {
			return id
		}
	}
	if e.Lease == "" {
		return None
	}
	if id := p.leaseNamed(e.Lease, key, who); id != None {
		return id
	}
	// The name is new: it can only mean a grant that had none, or one that
	// was named without repeating its lock.
	if id := s.unreleased; id != None && p.leaseName(&p.Leases[id]) == "" {
		return id
	}
	for _, id := range p.states[who].grants {
		if e.Key == "" && e.Lease == p.leaseName(&p.Leases[id]) {
			return id
		}
	}
	return None
}

func (p *pairer) invoke(id EventID, who ClientID, e *history.Event) {
	f := &p.states[who]
	p.abandon(f, id)
	if f.op = e.F; e.F == history.Acquire {
		p.ask(id, who, p.lock(e.Key))
		return
	}
	for lease := range p.Together(p.leaseOf(who, e)) {
		c := openCall{LeaseCall: LeaseCall{Call{id, None}, lease}}
		if lease != None {
			c.rival, c.promise = p.lastGrant[p.Leases[lease].Key], p.Leases[lease].Promise
		}
		if f.calls = append(f.calls, c); lease != None && e.F == history.Release {
			p.beginRelease(lease, id)
		}
	}
}

// ask begins the lease of one name of an acquire.
func (p *pairer) ask(invoke EventID, who ClientID, key KeyID) {
	c := LeaseCall{Call{invoke, None}, LeaseID(len(p.Leases))}
	p.states[who].calls = append(p.states[who].calls, openCall{c, None, None})
	s := p.clientLock(who, key)
	s.latest = c.Lease
	p.Leases = append(p.Leases, Lease{
		Call: c.Call, Client: who, Key: key, Root: p.enter(s, invoke),
		Release: Call{None, None}, Lost: None, refused: None, HoldEnd: None, Promise: None, outer: None,
	})
}

// alsoAsk adds a name to the acquire that a client has just invoked.
func (p *pairer) alsoAsk(who ClientID, name string) {
	if who == None || int(who) >= len(p.states) || len(p.states[who].calls) == 0 {
		return
	}
	calls := p.states[who].calls
	last := calls[len(calls)-1]
	if p.states[who].op != history.Acquire {
		return
	}
	if key := p.lock(name); p.clientLock(who, key).latest < calls[0].Lease { // it is not named twice
		p.further[last.Lease] = LeaseID(len(p.Leases))
		p.ask(last.Invoke, who, key)
	}
}

func (p *pairer) beginRelease(id LeaseID, invoke EventID) {
	l := &p.Leases[id]
	p.releaseOutOfTurn(id, invoke)
	if l.Release.Invoke == None {
		l.Release.Invoke = invoke
	}
	p.giveUp(l, invoke, invoke)
}

// giveUp ends a lease's promise at one event and its hold at another.
func (p *pairer) giveUp(l *Lease, promiseEnd, holdEnd EventID) {
	if l.Promise != None {
		p.Promises[l.Promise].cutAt(p.At[promiseEnd])
		p.cutReplaced(l.Promise, p.At[promiseEnd])
	}
	if l.HoldEnd == None {
		l.HoldEnd = holdEnd
	}
}

func (p *pairer) signalLoss(id EventID, who ClientID, holdEnd EventID, e *history.Event) {
	for lease := range p.Together(p.leaseOf(who, e)) {
		if lease == None {
			return
		}
		p.giveUpNest(lease, id, holdEnd, true)
		for _, lost := range [...]LeaseID{lease, p.inner(lease)} {
			if lost != None && p.Leases[lost].Lost == None {
				p.Leases[lost].Lost = id
				p.giveUp(&p.Leases[lost], id, holdEnd)
			}
		}
		p.touch(LeaseCall{p.Leases[lease].Call, lease}, id, history.OK)
	}
}

// abandon leaves a client's call, if it is still in one, unknown for good.
func (p *pairer) abandon(f *clientState, now EventID) {
	for _, c := range f.calls {
		if c.Lease != None {
			p.touch(c.LeaseCall, now, history.Info)
			p.allowFor(c.LeaseCall, c.promise, now)
		}
	}
	f.calls = f.calls[:0]
}

func (p *pairer) complete(open openCall, f *clientState, e *history.Event) {
	c, id := open.LeaseCall, open.Reply
	if c.Lease == None {
		return
	}
	l := &p.Leases[c.Lease]
	if e.F == history.Release && l.Release.Invoke == c.Invoke {
		l.Release.Reply = id
	}
	p.leave(c, e)
	p.touch(c, id, e.Type)
	if e.Type == history.Info {
		p.allowFor(c, open.promise, id)
	}
	switch {
	case e.F == history.Acquire:
		p.completeAcquire(c, f, e.Type)
	case e.Type == history.OK:
		p.noteLateSuccess(c, open.rival)
		p.completeSuccess(c, e.F, open.rival)
	case e.F == history.Extend && e.Type == history.Fail:
		p.withdraw(c, open.promise, id)
		p.giveUpNest(c.Lease, c.Invoke, id, false)
		p.giveUp(l, c.Invoke, id)
	}
}

func (p *pairer) completeAcquire(c LeaseCall, f *clientState, outcome history.Type) {
	l := &p.Leases[c.Lease]
	l.Reply, l.Outcome = c.Reply, outcome
	if int(c.Lease) < p.names.indexed {
		p.indexLease(c.Lease)
	}
	if !l.Granted() {
		return
	}
	s := p.clientLock(l.Client, l.Key)
	replaced := s.granted
	if p.keepsLeases() {
		replaced = None
	}
	p.addPromise(c, history.Acquire, replaced)
	if replaced != None && p.Leases[replaced].HoldEnd == None {
		p.Leases[replaced].HoldEnd = c.Reply
	}
	l.outer = p.unreleased(s)
	s.granted, s.unreleased, p.lastGrant[l.Key] = c.Lease, c.Lease, c.Lease
	f.grants = slices.DeleteFunc(f.grants, func(id LeaseID) bool {
		return p.Leases[id].Key == l.Key && !p.Header.Reentrant || p.Leases[id].Release.Invoke != None
	})
	f.grants = append(f.grants[max(len(f.grants)-maxGuards+1, 0):], c.Lease)
	if f.buy != None {
		p.guard(f.buy, c.Lease)
	}
}

func (p *pairer) completeSuccess(c LeaseCall, op history.Op, rival LeaseID) {
	l := &p.Leases[c.Lease]
	current := p.clientLock(l.Client, l.Key).granted
	switch {
	case op == history.Extend && (p.keepsLeases() || current <= c.Lease || p.Leases[current].HoldEnd != None):
		p.addPromise(c, op, c.Lease)
	case p.Header.SeveralHolders():
		// Such a lock may say yes to any release, so only a later grant can show harm.
	case op == history.Release && p.Header.KeysPerNode > 0:
		p.Releases = append(p.Releases, c)
	case op == history.Release && l.Promise != None && p.Promises[l.Promise].SureEnd() == p.At[c.Invoke]:
		// Its own promise lasts right up to the invoke, where it always fits.
	case op == history.Release && l.Promise == None && (rival == None || !p.Before(l.Invoke, p.Leases[rival].Reply)):
		// A clean-up after a refusal, with no later rival. Some locks always call that a success.
	default:
		// A release, or an extend of a replaced lease, promises nothing.
		p.Promises = append(p.Promises, p.newPromise(c, op))
	}
}

func (p *pairer) noteLateSuccess(c LeaseCall, rival LeaseID) {
	l := &p.Leases[c.Lease]
	if rival == None || p.Header.SeveralHolders() || l.Promise == None || p.Leases[rival].Client == l.Client {
		return
	}
	// A rival that only returned later may have held first, unless its release worked too.
	r, since := &p.Leases[rival], p.Promises[l.Promise].Reply
	released := r.Release.Reply != None && p.Events[r.Release.Reply].Type == history.OK
	if p.Before(r.Reply, c.Invoke) && (p.Before(since, r.Invoke) || p.Before(since, r.Reply) && released) {
		p.LateSuccesses = append(p.LateSuccesses, LateSuccess{c, rival})
	}
}
