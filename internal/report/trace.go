package report

import (
	"cmp"
	"time"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/timeline"
)

// none is the index of something that is not there.
const none = timeline.None

// A trace is a history's timeline, with everything at the time at which it is told and drawn.
type trace struct {
	// History is the recorded one, with no two events at one instant.
	*history.History
	recorded *history.History
	// proofs draws porcupine's page for a finding.
	proofs *checker.Visualizer
	// calls are in order of invoke, and callOf gives the call that each event belongs to, or none.
	calls  []call
	callOf []int32
	// changes are by event, and ownerships in order of their start on each node.
	changes    map[int]change
	ownerships []ownership
	holds      []hold
	// innerCalls has the events that began and ended inner holds.
	innerCalls map[int]bool
	faults     []fault
	// commands gives the event of a command by its ID.
	commands map[int]int
	// changesOf gives the events of the key changes that a call caused.
	changesOf map[int][]int
	// changers are the IDs of the commands that changed a key.
	changers map[int]bool
	// releaseScripts has the scriptID of each command of a release.
	releaseScripts map[string]bool
	// also has the further names of each acquire that asked for several.
	also map[int32][]string
	// copies has the copy in which each of an application's workers ran, and workEnds the last sign of each of their calls.
	copies   map[string]int
	workEnds map[int]time.Duration
	end      time.Duration
	// pair is nil unless a replica plays a part.
	pair *pair
}

// A call is an invoke, its completion, and the crash of its client. The last two may be none.
type call struct{ invoke, done, crash int }

// A change is a KeyChange at the time that it took effect.
type change struct {
	at time.Duration
	// owner had the key before.
	owner string
	key   string
}

// A fault is the event that fired one and the event that ended it, which may be none.
type fault struct{ fired, over int }

// traces keeps the trace of each history, which many findings may share.
type traces map[*history.History]*trace

func (ts traces) of(h *history.History) *trace {
	if ts[h] == nil {
		ts[h] = newTrace(h)
	}
	return ts[h]
}

func newTrace(h *history.History) *trace {
	tl := timeline.ReadAll(h)
	// Nothing after a doubt is evidence, so it is the last thing to be told.
	evidence := &history.History{Header: h.Header, Events: h.Events[:min(len(tl.Events)+1, len(h.Events))]}
	t := &trace{
		History: untie(evidence), recorded: h, proofs: checker.NewVisualizer(h), callOf: tl.Calls.Of,
		changes: map[int]change{}, commands: map[int]int{}, changesOf: map[int][]int{}, changers: map[int]bool{},
		releaseScripts: map[string]bool{},
	}
	if n := len(t.Events); n > 0 {
		t.end = t.Events[n-1].Time
	}
	crashes := map[string]int{}
	for id, client := range tl.Clients {
		crashes[tl.Name(timeline.ClientID(id))] = int(client.Crash)
	}
	for _, c := range tl.Calls.All {
		t.calls = append(t.calls, call{int(c.Invoke), int(c.Reply), crashes[h.Events[c.Invoke].Process]})
	}
	for c, changes := range tl.Calls.Changes {
		for _, id := range changes {
			t.changesOf[int(c)] = append(t.changesOf[int(c)], int(id))
		}
	}
	for _, f := range tl.Faults {
		t.faults = append(t.faults, fault{int(f.Event), int(f.Over)})
	}
	for _, id := range tl.Commands {
		t.commands[tl.Detail(id).ID] = int(id)
		if d := t.detail(int(id)); d.Call == "release" {
			t.releaseScripts[scriptID(d)] = true
		}
	}
	delete(t.commands, 0)
	t.placeChanges(tl)
	t.placeOwnerships(tl)
	t.placeHolds(tl)
	t.placeReplica()
	t.placeNames()
	t.placeWork()
	return t
}

func (t *trace) detail(event int) history.Detail {
	if d := t.Events[event].Detail; d != nil {
		return *d
	}
	return history.Detail{}
}

// client is who an event is about, or empty if it is about no one client.
func (t *trace) client(event int) string {
	if e := &t.Events[event]; e.Process != history.Nemesis {
		return e.Process
	}
	return cmp.Or(t.detail(event).Client, t.changes[event].owner)
}

// at is when an event took effect, which for the harness's events is before they were recorded.
func (t *trace) at(event int) time.Duration {
	switch e := &t.Events[event]; e.F {
	case history.KeyChange:
		return t.changes[event].at
	case history.Command:
		return cmp.Or(t.detail(event).Forwarded, t.detail(event).Sent, e.Time)
	default:
		return e.Time
	}
}

// key is the name of the lock that an event is about, if it says so.
func (t *trace) key(event int) string {
	if t.Events[event].F == history.KeyChange {
		return t.changes[event].key
	}
	if c := t.callOf[event]; c != none && !t.Header.OfApplication() {
		return t.Events[t.calls[c].invoke].Key
	}
	return t.Events[event].Key
}

// span is when a call ran. One that never completed runs until its client died, or to the end.
func (t *trace) span(c call) (from, to time.Duration) {
	if end, ok := t.workEnds[c.invoke]; ok {
		return t.Events[c.invoke].Time, end
	}
	if c.crash > c.invoke && (c.done == none || c.crash < c.done) {
		return t.Events[c.invoke].Time, t.Events[c.crash].Time
	}
	if c.done == none {
		return t.Events[c.invoke].Time, t.end
	}
	return t.Events[c.invoke].Time, t.Events[c.done].Time
}

// commandOf is the command behind a change or a fault, or the event's own detail if none is recorded.
func (t *trace) commandOf(event int) history.Detail {
	if command, ok := t.commands[t.detail(event).ID]; ok {
		return t.detail(command)
	}
	return t.detail(event)
}

// A nodeKey is one Redis key on one node.
type nodeKey struct {
	node     int
	redisKey string
}

// placeChanges moves each change from when the witness reported it to when it
// happened, and keeps each key's changes in the server's order.
func (t *trace) placeChanges(tl *timeline.Timeline) {
	latest := map[nodeKey]int{}
	for _, id := range tl.KeyChanges {
		i := int(id)
		d := t.detail(i)
		t.changers[d.ID] = d.ID != 0
		c := change{at: cmp.Or(d.Forwarded, t.Events[i].Time), key: t.Events[i].Key}
		if command, sent := t.commands[d.ID]; sent && t.detail(command).Forwarded > 0 {
			c.at = min(c.at, t.at(command)) // Within one instant too, a key changes as its command arrives.
		}
		if owner, existed := tl.Calls.PriorOwner[id]; existed {
			c.owner = ownerName(tl, owner)
		}
		if before, seen := latest[nodeKey{d.Node, d.RedisKey}]; seen {
			if d.Change == history.Forgotten {
				c.at = t.lossAt(i, t.changes[before].at)
			}
			c.at, c.key = t.orderAfter(before, c.at, d.Change), cmp.Or(c.key, t.changes[before].key)
		}
		t.changes[i], latest[nodeKey{d.Node, d.RedisKey}] = c, i
	}
}

// lossAt is when a server lost a key that it had at a time: at its fault, unless it answered for the key after that.
func (t *trace) lossAt(change int, had time.Duration) time.Duration {
	node := t.detail(change).Node
	for i := change - 1; i >= max(change-reach, 0) && t.Events[i].Time > had; i-- {
		switch e, d := &t.Events[i], t.detail(i); {
		case d.Node != node:
		case e.F == history.Fault && e.Type == history.Invoke && d.LosesData, e.F == history.Command && e.Type == history.OK:
			return e.Time + 1
		}
	}
	return t.Events[change].Time
}

// orderAfter gives the time of a change that follows the change at event before.
func (t *trace) orderAfter(before int, at time.Duration, what history.Change) time.Duration {
	previous := t.changes[before]
	if ttl := t.Events[before].TTL; what == history.Expired && ttl > 0 {
		// Redis reports an expiry when it notices, which is later.
		at = min(at, previous.at+ttl)
	}
	if t.detail(before).Change == history.Forgotten && previous.at > at {
		previous.at = at
		t.changes[before] = previous
	}
	return max(at, previous.at)
}
