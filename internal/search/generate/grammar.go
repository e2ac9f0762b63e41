package generate

import (
	"fmt"
	"slices"

	"github.com/lockrig/lockrig/internal/rig"
)

// A story is a word of a small grammar: one move after another, each a call or an event. A model of
// an ideal lock says which moves can come next and which stories are alike. It judges nothing.

type verb uint8

const (
	try verb = iota
	// giveUp is a wait that is over before the holder leaves, and queue one that outlasts the holder.
	giveUp
	queue
	extend
	release
	crash
	// outlive lets a lease's time pass, and freeze has a holder that would renew sleep through it.
	outlive
	freeze
)

// A claim is what an acquire asks for.
type claim struct {
	names  nameSet
	shared bool
}

type nameSet uint8

const (
	firstName nameSet = 1 << iota
	secondName
	bothNames = firstName | secondName
)

type move struct {
	verb   verb
	client int
	claim  claim
}

// A dialect is the part of the grammar for one ability. To cross them all would give millions of stories.
type dialect struct {
	clients, length int
	verbs           []verb
	claims          []claim
	threads, nests  bool
	// census ends each story with a try by one more client, which shows what no witness can.
	census bool
}

func dialects(p *rig.Profile) []dialect {
	one, census := []claim{{names: firstName}}, p.SeveralHolders() || len(p.Keys) == 0
	basic := []verb{try, extend, release, outlive, freeze}
	holders := min(max(p.Permits, 1), 2)
	all := []dialect{
		{clients: holders + 1, length: 6 - holders, verbs: basic, claims: one, census: census},
		{clients: 2, length: 3, verbs: []verb{try, giveUp, queue, extend, crash, outlive}, claims: one},
	}
	add := func(has bool, d dialect) {
		if has {
			all = append(all, d)
		}
	}
	// A key that does not show its name may be the one key of all names.
	namesShow := !slices.Contains(p.Keys, rig.KeyPattern{Opaque: true})
	two := []claim{{names: firstName}, {names: secondName}}
	add(namesShow, dialect{clients: 1, length: 4, verbs: []verb{try, extend, release, outlive}, claims: two, census: true})
	add(namesShow && p.Threads, dialect{clients: 2, length: 3, verbs: []verb{try, release}, claims: two, threads: true, census: true})
	add(namesShow && p.Several, dialect{clients: 2, length: 4, verbs: basic, claims: append(two, claim{names: bothNames}), census: true})
	add(p.Threads, dialect{clients: 2, length: 4, verbs: basic, claims: one, threads: true, census: true})
	add(p.Reenters, dialect{clients: 2, length: 4, verbs: basic, claims: one, nests: true, census: true})
	modes := []claim{{names: firstName}, {names: firstName, shared: true}}
	add(p.Shares, dialect{clients: 2, length: 4, verbs: basic, claims: modes, nests: p.Reenters, census: true})
	return all
}

type hold struct {
	claim
	// supplanted says that a rival has held and released one of its names since it lapsed.
	lapsed, supplanted bool
}

// An actor is a client, as the model sees it.
type actor struct {
	// holds has the innermost last.
	holds []hold
	// waitsFor is what it queues for.
	waitsFor claim
	// These are its past, which a lock may wrongly remember.
	asked, refused, released, extended, dead bool
}

// A world is the model after some moves.
type world struct {
	*rig.Profile
	dialect
	actors []actor
	moves  []move
	// faulted says that it has had its one crash or freeze.
	faulted bool
}

func (a actor) holdsLive(names nameSet) bool {
	return slices.ContainsFunc(a.holds, func(h hold) bool { return !h.lapsed && h.names&names != 0 })
}

func (a actor) isLate() bool { return len(a.holds) > 0 && a.holds[len(a.holds)-1].lapsed }

// admits reports whether an ideal lock would grant the claim.
func (w world) admits(client int, c claim) bool {
	rivals := 0
	for i, a := range w.actors {
		if i == client || !a.holdsLive(c.names) {
			continue
		}
		if rivals++; w.Shares && (!c.shared || !a.holds[0].shared) {
			return false
		}
	}
	return rivals < max(w.Permits, 1) || w.Shares && w.Permits == 0
}

func (w world) waiter() int {
	return slices.IndexFunc(w.actors, func(a actor) bool { return a.waitsFor.names != 0 })
}

// nextMoves leaves out those that would only rename a client.
func (w world) nextMoves() (all []move) {
	for i, a := range w.actors {
		if a.dead || i == w.waiter() || i > 0 && !w.actors[i-1].asked {
			continue
		}
		for _, v := range w.verbs {
			for n, c := range w.claims {
				if m := (move{v, i, c}); (v <= queue || n == 0) && w.allows(m) {
					all = append(all, m)
				}
			}
		}
	}
	return all
}

func (w world) allows(m move) bool {
	a := w.actors[m.client]
	switch m.verb {
	case try:
		return w.mayAsk(a, m.claim)
	case giveUp, queue:
		return w.Waits && w.waiter() < 0 && len(a.holds) == 0 && !w.admits(m.client, m.claim)
	case extend:
		return w.Extends && len(a.holds) > 0
	case release:
		return len(a.holds) > 0
	case crash, freeze:
		return !w.faulted && a.holdsLive(bothNames) && (m.verb == crash || w.Renews)
	}
	// Time belongs to nobody, so the first client that can stands for all.
	first := slices.IndexFunc(w.actors, func(a actor) bool { return !a.dead && a.waitsFor.names == 0 })
	justPassed := len(w.moves) > 0 && w.moves[len(w.moves)-1].verb >= outlive
	return m.client == first && !justPassed && slices.ContainsFunc(w.actors, func(a actor) bool { return a.holdsLive(bothNames) })
}

// mayAsk lets a client ask for what it does not hold, and again for its innermost hold if that nests or has run out.
func (w world) mayAsk(a actor, c claim) bool {
	at := slices.IndexFunc(a.holds, func(h hold) bool { return h.names&c.names != 0 })
	switch {
	case at < 0:
		// Alone, the second name is like the first.
		return c.names != secondName || len(w.moves) > 0 || len(w.claims) > 2
	case a.holds[len(a.holds)-1].claim != c:
		return false
	}
	return w.nests && len(a.holds) < 3 || a.isLate() && !w.Reenters
}

// after is the world one move later.
func (w world) after(m move) world {
	w.moves, w.actors = append(slices.Clip(w.moves), m), slices.Clone(w.actors)
	for i := range w.actors {
		w.actors[i].holds = slices.Clone(w.actors[i].holds)
	}
	switch a := &w.actors[m.client]; m.verb {
	case try, giveUp:
		if a.isLate() && !w.Reenters && a.holds[len(a.holds)-1].claim == m.claim {
			a.holds = a.holds[:len(a.holds)-1]
		}
		if a.asked, a.refused = true, !w.admits(m.client, m.claim); !a.refused {
			a.holds = append(a.holds, hold{claim: m.claim})
		}
	case queue:
		a.asked, a.waitsFor = true, m.claim
	case extend:
		a.extended = true
	case release:
		given := a.holds[len(a.holds)-1]
		a.holds, a.released = a.holds[:len(a.holds)-1], true
		for _, other := range w.actors {
			for j, h := range other.holds {
				other.holds[j].supplanted = h.supplanted || h.lapsed && !given.lapsed && h.names&given.names != 0
			}
		}
	case crash:
		a.dead, w.faulted = true, true
	case outlive, freeze:
		w.faulted = w.faulted || m.verb == freeze
		for i, other := range w.actors {
			renewed := w.Renews && !other.dead && (m.verb == outlive || i != m.client && !w.threads)
			for j := range other.holds {
				other.holds[j].lapsed = other.holds[j].lapsed || !renewed
			}
		}
	}
	if i := w.waiter(); i >= 0 && w.admits(i, w.actors[i].waitsFor) {
		w.actors[i].holds, w.actors[i].waitsFor = []hold{{claim: w.actors[i].waitsFor}}, claim{}
	}
	return w
}

// words has, for each state of the model and each move from it, the shortest way there with that move. None begins another.
func (d dialect) words(p *rig.Profile) (all [][]move) {
	seen := map[string]bool{}
	for level := []world{{Profile: p, dialect: d, actors: make([]actor, d.clients)}}; len(level) > 0; {
		var next []world
		for _, w := range level {
			moves := w.nextMoves()
			renewedLong := len(w.moves) > 0 && w.moves[len(w.moves)-1].verb == outlive
			state := fmt.Sprint(w.actors, w.faulted, renewedLong)
			if len(w.moves) == d.length || len(moves) == 0 || seen[state] {
				all = append(all, w.moves)
				continue
			}
			seen[state] = true
			for _, m := range moves {
				next = append(next, w.after(m))
			}
		}
		level = next
	}
	return all
}

// A situation is a move with as much of the world as usually decides what a lock does in it.
type situation struct {
	move
	threads, late, nested bool
	// rival is what the others are to it: the best of nothing, come and gone, at another name, and in its way.
	rival       int
	rivalShares bool
	awaited     bool
}

func (w world) situationOf(m move) situation {
	a := w.actors[m.client]
	s := situation{move: move{verb: m.verb, claim: m.claim}, threads: w.threads, late: a.isLate(), awaited: w.waiter() >= 0}
	if s.nested = len(a.holds) > 0 && !s.late; m.verb > queue && len(a.holds) > 0 {
		s.claim, s.nested = a.holds[len(a.holds)-1].claim, len(a.holds) > 1
	}
	if m.verb >= outlive {
		return situation{move: move{verb: m.verb}, awaited: s.awaited, nested: w.Renews && a.released && a.holdsLive(bothNames)}
	}
	for i, other := range w.actors {
		switch {
		case i == m.client:
		case other.holdsLive(s.claim.names):
			s.rival, s.rivalShares = 3, other.holds[0].shared
		case other.holdsLive(bothNames):
			s.rival = max(s.rival, 2)
		case s.late && a.holds[len(a.holds)-1].supplanted:
			s.rival = max(s.rival, 1)
		}
	}
	return s
}
