package report

import (
	"cmp"
	"slices"

	"github.com/lockrig/lockrig/history"
)

// fold counts repeats, such as a waiter's tries, and joins what happened on several nodes.
func fold(steps []step) []step {
	var folded []step
	for _, next := range steps {
		i, afterCause := len(folded)-1, false
		for ; i >= 0 && folded[i].repeatable() && !folded[i].equals(next); i-- {
			afterCause = afterCause || folded[i].cause
		}
		// A repeat that follows the cause must not be told before it.
		if i < 0 || !next.repeatable() || !folded[i].equals(next) || afterCause && next.repeats(folded[i]) {
			folded = append(folded, next)
			continue
		}
		first := &folded[i]
		if next.repeats(*first) {
			first.times, first.until = first.times+1, next.at
		} else if !slices.Contains(first.nodes, next.nodes[0]) {
			first.nodes = append(first.nodes, next.nodes...)
		}
		first.absorb(next)
	}
	return folded
}

// repeats reports whether s is an equal step again, and not that step on another node.
func (s step) repeats(first step) bool {
	return len(s.nodes) == 0 || s.nodes[0] == first.nodes[0] && s.at > max(first.at, first.until)
}

func (s step) repeatable() bool { return s.role == routine || s.role == opening || s.role == effect }

func (s step) equals(other step) bool {
	return s.repeatable() && s.client == other.client && s.words == other.words && s.locks == other.locks && s.fault == other.fault &&
		(len(s.nodes) == 0) == (len(other.nodes) == 0)
}

// absorb takes over the marks of a step that is no longer told by itself.
func (s *step) absorb(other step) {
	s.essential, s.cause, s.harm = s.essential || other.essential, s.cause || other.cause, s.harm || other.harm
}

// joinCalls makes one step of a call during which nothing else happened.
func (s *story) joinCalls(steps []step) []step {
	var joined []step
	for _, next := range steps {
		for len(joined) > 0 && s.sameCall(joined[len(joined)-1], next) {
			last := joined[len(joined)-1]
			returns := s.Events[next.event].Process != history.Nemesis
			if last.role != opening && (last.role != effect || !returns || s.undidAnEarlierTry(last, next)) {
				break
			}
			if last.role == effect && !s.goesWithoutSaying(last, next) {
				next.words += ": " + last.words + s.onNodes(last.nodes)
			}
			next.absorb(last)
			joined = joined[:len(joined)-1]
		}
		joined = append(joined, next)
	}
	return joined
}

// undidAnEarlierTry reports whether an acquire deleted a key before it went on to a grant.
func (s *story) undidAnEarlierTry(change, result step) bool {
	e := &s.Events[result.event]
	return e.F == history.Acquire && e.Type == history.OK && s.detail(change.event).Change == history.Deleted
}

// goesWithoutSaying reports whether a change is just what the call's success implies.
func (s *story) goesWithoutSaying(change, result step) bool {
	owner, what := s.changes[change.event].owner, s.detail(change.event).Change
	expected := map[history.Op]history.Change{
		history.Acquire: history.Created, history.Extend: history.Retimed, history.Release: history.Deleted,
	}[s.Events[result.event].F]
	return s.Events[result.event].Type == history.OK && what == expected && (owner == "" || owner == change.client) &&
		(what == history.Deleted || s.Events[change.event].TTL > 0)
}

func (s *story) sameCall(a, b step) bool {
	return a.event != none && b.event != none && s.callOf[a.event] != none && s.callOf[a.event] == s.callOf[b.event]
}

// conclude ends the story of a finding on its last piece of evidence.
func (s *story) conclude() {
	for i, step := range slices.Backward(s.steps) {
		if !step.essential {
			continue
		}
		s.steps = s.steps[:i+1]
		// Evidence that follows the anomaly shows how long a hold went on.
		if step.role == opening && !step.harm && s.Events[step.event].F == history.Release {
			s.steps[i].words = "only now " + step.words
		}
		return
	}
}

// trim leaves out the steps that matter least: those furthest from the evidence or from a fault.
func (s *story) trim() {
	limit, essentials := runSteps, 0
	var marks []int
	for i, step := range s.steps {
		if step.essential {
			essentials++
		}
		if step.essential || s.finding == nil && step.fault != "" && len(marks) == 0 {
			marks = append(marks, i)
		}
	}
	if s.finding != nil && !s.Header.OfApplication() {
		limit = findingSteps
	}
	limit = min(max(limit, essentials), mostSteps)
	if len(s.steps) <= limit {
		return
	}
	order, costs := make([]int, len(s.steps)), make([]int, len(s.steps))
	for i := range order {
		order[i], costs[i] = i, s.cost(i, marks)
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(costs[a], costs[b]) })
	kept := make([]step, limit)
	for i, index := range slices.Sorted(slices.Values(order[:limit])) {
		kept[i] = s.steps[index]
	}
	s.steps, s.partial = s.joinCalls(kept), true
}

// cost is lowest for the steps that a story can least do without.
func (s *story) cost(i int, marks []int) int {
	step := s.steps[i]
	if step.cause || step.harm {
		return -1
	}
	distance := i
	for n, mark := range marks {
		if apart := max(i-mark, mark-i); n == 0 || apart < distance {
			distance = apart
		}
	}
	switch {
	case step.event != none && s.Events[step.event].F == history.Call:
		return 0
	case step.role == opening && s.finding == nil:
		return len(s.steps) + distance
	case step.role == opening:
		return distance * 4
	case step.fault != "" && s.finding != nil:
		return distance / 4
	}
	return distance
}
