package checker

import (
	"math"
	"slices"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/lockrig/lockrig/internal/timeline"
)

// A schedule is a legal order of one lock's promises so far.
type schedule struct {
	*judge
	order []timeline.PromiseID
	// states has the model's state after each promise of order.
	states []lockState
}

// A conflict is a set of promises that have no legal order.
type conflict struct {
	// promises are in order of return, and the last is the one that did not fit.
	promises []timeline.PromiseID
	// start is a free lock, unless the conflict was too long to show whole.
	start lockState
}

const (
	// maxHolders is the most promises that a finding shows.
	maxHolders = 4
	// firstWidth is the narrowest window that is searched, and widen its growth.
	firstWidth, widen = 4, 4
	// quickSteps bounds, for each promise in the window, a search that is only a short cut.
	quickSteps = 256
	// maxShrink is the longest conflict from which promises are dropped one by one.
	maxShrink = 64
	// maxSlide is how many promises a slow one may pass without a search.
	maxSlide = 2048
	// maxLoose is the most promises that a short cut moves at once.
	maxLoose = 12
)

func (s *schedule) stateBefore(i int) lockState {
	if i == 0 {
		return freeLock
	}
	return s.states[i-1]
}

func (s *schedule) reset() { s.order, s.states = s.order[:0], s.states[:0] }

// extend adds promises while they fit without a search, and returns the rest.
// They are grouped by lock, and the schedule starts afresh with each.
func (s *schedule) extend(promises []timeline.PromiseID) []timeline.PromiseID {
	for i, id := range promises {
		if s.pollBudget() {
			return promises[i:]
		}
		if len(s.order) > 0 && s.Promises[s.order[0]].Key != s.Promises[id].Key {
			s.reset()
		}
		if !s.push(s.stateBefore(len(s.order)), id) && !s.slide(id) && !s.displace(id) {
			return promises[i:]
		}
	}
	return nil
}

// push puts a promise at the end, where the state is as given, if it fits there.
func (s *schedule) push(state lockState, id timeline.PromiseID) bool {
	next, ok := state.step(&s.Promises[id])
	if ok {
		s.order, s.states = append(s.order, id), append(s.states, next)
	}
	return ok
}

// slide puts a promise whose reply was slow into the latest gap that has room for it.
func (s *schedule) slide(id timeline.PromiseID) bool {
	c := &s.Promises[id]
	for at := len(s.order) - 1; at >= max(len(s.order)-maxSlide, 0) && s.states[at].free >= c.From; at-- {
		state, ok := s.stateBefore(at).step(c)
		settled := at
		for ; ok && settled < len(s.order) && (settled == at || state != s.states[settled-1]); settled++ {
			state, ok = state.step(&s.Promises[s.order[settled]])
		}
		if !ok {
			continue
		}
		s.order, s.states = slices.Insert(s.order, at, id), slices.Insert(s.states, at, lockState{})
		for i := at; i <= settled; i++ {
			s.states[i], _ = s.stateBefore(i).step(&s.Promises[s.order[i]])
		}
		return true
	}
	return false
}

// displace puts a promise in place of the last one, if that one can slide.
func (s *schedule) displace(id timeline.PromiseID) bool {
	last := len(s.order) - 1
	moved, state := s.order[last], s.states[last]
	s.order, s.states = s.order[:last], s.states[:last]
	if s.push(s.stateBefore(last), id) && s.slide(moved) {
		return true
	}
	s.order, s.states = append(s.order[:last], moved), append(s.states[:last], state)
	return false
}

// insert finds room for a promise that does not fit at the end. It is Ok once
// the promise is in the schedule, and Illegal only when porcupine has rejected
// some of the promises starting from a free lock.
func (s *schedule) insert(id timeline.PromiseID) (porcupine.CheckResult, conflict) {
	for _, thorough := range []bool{false, true} {
		for width := firstWidth; !s.spent(); width *= widen {
			first := max(len(s.order)-width, 0)
			window := append(slices.Clone(s.order[first:]), id)
			steps := int64(quickSteps * len(window))
			if thorough {
				steps = math.MaxInt64
			} else if s.moveFew(first, window, steps) {
				return porcupine.Ok, conflict{}
			}
			if result, found := s.searchWindow(first, window, steps); result != porcupine.Unknown {
				return result, found
			}
			// A wider window helps only a promise that began before this one does.
			if first == 0 || !thorough && s.beganInside(first, window) {
				break
			}
		}
	}
	return porcupine.Unknown, conflict{}
}

// beganInside reports whether the later half of a window was invoked after its start.
func (s *schedule) beganInside(first int, window []timeline.PromiseID) bool {
	start := s.stateBefore(first).free
	return !slices.ContainsFunc(window[len(window)/2:], func(id timeline.PromiseID) bool { return s.Promises[id].From < start })
}

// moveFew is the short cut for a late reply: its promise belongs in an earlier
// gap, and nearly everything else stays where it is.
func (s *schedule) moveFew(first int, window []timeline.PromiseID, steps int64) bool {
	last := len(window) - 1
	suspects := []timeline.PromiseID{window[last], window[last-1]}
	for _, loose := range [][]timeline.PromiseID{suspects, s.inTheWay(first, suspects)} {
		if loose == nil {
			continue
		}
		if search := s.newSearch(s.stateBefore(first), window, steps); search.moving(loose) == porcupine.Ok {
			s.adopt(first, search.found)
			return true
		}
	}
	return false
}

// inTheWay adds to the suspects the latest promises that could have come a whole
// lease earlier and that would leave a whole lease free. It is nil if there are none.
func (s *schedule) inTheWay(first int, suspects []timeline.PromiseID) []timeline.PromiseID {
	loose := slices.Clone(suspects)
	for i := len(s.order) - 2; i >= first && len(loose) < maxLoose; i-- {
		c, next := &s.Promises[s.order[i]], &s.Promises[s.order[i+1]]
		if c.Length > 0 && timeline.After(c.From, c.Length) < c.By &&
			timeline.After(s.stateBefore(i).free, c.Length/2) <= min(next.By, c.By) {
			loose = append(loose, s.order[i])
		}
	}
	if len(loose) == len(suspects) {
		return nil
	}
	return loose
}

func (s *schedule) searchWindow(first int, window []timeline.PromiseID, steps int64) (porcupine.CheckResult, conflict) {
	if sparse := s.thin(window); len(sparse) < len(window) && s.illegal(freeLock, sparse, steps) {
		return porcupine.Illegal, s.shrink(sparse)
	}
	search := s.newSearch(s.stateBefore(first), window, steps)
	switch result := search.anyOrder(); {
	case result == porcupine.Ok:
		s.adopt(first, search.found)
		return result, conflict{}
	case result == porcupine.Illegal && (first == 0 || s.illegal(freeLock, window, steps)):
		return result, s.shrink(window)
	}
	return porcupine.Unknown, conflict{}
}

func (s *schedule) illegal(start lockState, promises []timeline.PromiseID, steps int64) bool {
	return s.newSearch(start, promises, steps).anyOrder() == porcupine.Illegal
}

// thin keeps of a busy window just enough promises to leave no room for a whole
// lease between them. Fewer promises are only easier to order, so if these are
// illegal then so is the window.
func (s *schedule) thin(window []timeline.PromiseID) []timeline.PromiseID {
	if len(window) <= maxShrink {
		return window
	}
	tail := len(window) - maxHolders
	room := forever
	for _, id := range window {
		if length := s.Promises[id].Length; length > 0 {
			room = min(room, length/2)
		}
	}
	var sparse []timeline.PromiseID
	kept := longAgo
	for i, id := range window[:tail] {
		if s.Promises[window[i+1]].By >= timeline.After(kept, room) {
			sparse, kept = append(sparse, id), s.Promises[id].By
		}
	}
	return append(sparse, window[tail:]...)
}

// adopt replaces the schedule from first on with the order that a search found.
func (s *schedule) adopt(first int, found *path) {
	s.order, s.states = s.order[:first], s.states[:first]
	for p := found; p.previous != nil; p = p.previous {
		s.order, s.states = append(s.order, p.promise), append(s.states, p.lockState)
	}
	slices.Reverse(s.order[first:])
	slices.Reverse(s.states[first:])
}

// shrink drops the promises that an illegal set is illegal without. If too many
// are left to show, it gives the end of the schedule, with the state before it.
func (s *schedule) shrink(illegal []timeline.PromiseID) conflict {
	promises := slices.Clone(illegal)
	slices.Sort(promises)
	newest := promises[len(promises)-1]
	if len(promises) <= maxShrink+1 {
		for i := 0; i < len(promises)-1; {
			fewer := slices.Delete(slices.Clone(promises), i, i+1)
			if s.illegal(freeLock, fewer, int64(quickSteps*len(fewer))) {
				promises = fewer
			} else {
				i++
			}
		}
	}
	if len(promises) <= maxHolders {
		return conflict{promises, freeLock}
	}
	first := max(len(s.order)-(maxHolders-1), 0)
	promises = append(slices.Clone(s.order[first:]), newest)
	slices.Sort(promises)
	return conflict{promises, s.stateBefore(first)}
}

// victim is the promise of a conflict that the last one ran into, and
// the time that was left of that promise.
func (j *judge) victim(c conflict) (timeline.PromiseID, time.Duration) {
	last := len(c.promises) - 1
	intruder := &j.Promises[c.promises[last]]
	victim, end, state := c.promises[0], longAgo, c.start
	for _, id := range c.promises[:last] {
		candidate := &j.Promises[id]
		t := min(state.earliest(candidate), candidate.By)
		state, _ = state.step(candidate)
		if candidate.Owner != intruder.Owner && candidate.End(t) >= end {
			victim, end = id, candidate.End(t)
			if candidate.Cut == end { // say what was promised, not when it was given back
				end = max(end, candidate.Until, timeline.After(t, candidate.Length))
			}
		}
	}
	if end == forever {
		return victim, forever
	}
	return victim, max(end, intruder.By) - intruder.By
}
