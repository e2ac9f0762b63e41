package report

import (
	"maps"
	"slices"
	"strings"

	"github.com/lockrig/lockrig/history"
)

// mostLocks is how many names a story follows.
const mostLocks = 4

// placeNames gives each further name to the acquire that asked for it.
func (t *trace) placeNames() {
	t.also = map[int32][]string{}
	latest := map[string]int32{}
	for i := range t.Events {
		switch e := &t.Events[i]; {
		case e.F == history.Acquire && e.Type == history.Invoke && t.Header.Engine != "":
			latest[e.Process] = t.callOf[i]
		case e.F == history.Also:
			if call, ok := latest[t.detail(i).Client]; ok {
				t.also[call] = append(t.also[call], e.Key)
			}
		}
	}
}

// keys are all the names that an event is about.
func (t *trace) keys(event int) []string {
	if t.Events[event].F == history.KeyChange {
		return []string{t.key(event)}
	}
	return append([]string{t.key(event)}, t.also[t.callOf[event]]...)
}

func (s *story) concerns(key string) bool {
	return s.locks == nil || key == "" || slices.Contains(s.locks, key)
}

func (s *story) isAbout(event int) bool { return slices.ContainsFunc(s.keys(event), s.concerns) }

// chooseLocks takes the names of the finding and its evidence, or else the first that was asked for.
// An application's story is about every key that its calls took, since it may be their mistake that they differ.
func (s *story) chooseLocks(events []int) {
	var locks nameSet
	if s.finding != nil {
		locks.add(s.finding.Key)
	}
	for _, event := range slices.Sorted(maps.Keys(s.anchors)) {
		if locks.add(s.key(event)); s.callOf[event] != none {
			locks.add(s.keys(s.calls[s.callOf[event]].invoke)...)
		}
	}
	for _, event := range events {
		if f := s.Events[event].F; f == history.KeyChange && s.Header.OfApplication() || f == history.Acquire && locks.names == nil {
			locks.add(s.keys(event)...)
		}
	}
	s.locks = locks.names[:min(len(locks.names), mostLocks)]
}

// nameLocks has each step say which lock it is about. An application's taking of one always does.
func (s *story) nameLocks() {
	for i, step := range s.steps {
		if step.client != "" && (!s.Header.OfApplication() || s.detail(step.event).Change != history.Created) {
			s.steps[i].locks = s.lockWords(s.keys(step.event)...)
		}
	}
}

// lockWords are empty in a story of one lock.
func (s *story) lockWords(keys ...string) string {
	if len(s.locks) < 2 || keys[0] == "" {
		return ""
	}
	return "(" + shorten(strings.Join(keys, ", "), keyWidth) + ")"
}
