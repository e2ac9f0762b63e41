package report

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/lockrig/lockrig/history"
)

// The kinds of fault that change more than the words of a step.
const (
	faultCrash       = "crash"
	faultPause       = "pause"
	faultHoldRequest = "hold-request"
	faultLateRequest = "late-request"
)

// faultWords say what a fault does to a client or a server, and what its end does, if that is worth a step.
// A fault that is aimed at a command is told by that command instead.
var faultWords = map[string]struct {
	begins, ends string
	// cuts says that no command gets through while it lasts.
	server, cuts bool
}{
	faultCrash:      {begins: "dies"},
	faultPause:      {begins: "stops running", ends: "wakes up"},
	"cancel":        {begins: "gives up its call"},
	"client-clock":  {begins: "has the wrong time"},
	"link-down":     {begins: "loses its link", ends: "has its link back", cuts: true},
	"partition":     {begins: "loses its link", ends: "has its link back", cuts: true},
	"stop":          {begins: "goes down", ends: "is back", server: true, cuts: true},
	"restart":       {begins: "restarts empty", server: true},
	"restart-aof":   {begins: "restarts from its file", server: true},
	"failover":      {begins: "is replaced by its replica", server: true},
	"evict":         {begins: "runs short of memory", server: true},
	"clock-jump":    {begins: "jumps ahead in time", server: true},
	"flush-scripts": {begins: "forgets its scripts", server: true},

	"lag-replica":     {begins: "is slow to replicate", server: true},
	"stall-replica":   {begins: "stops replicating", server: true},
	"kill-primary":    {begins: "loses its primary, and promotes the replica", ends: "has the old primary back as a replica", server: true},
	"isolate-primary": {begins: "splits, with a primary on each side", ends: "is whole again", server: true},
	"restart-primary": {begins: "restarts empty, and its replica copies it", server: true},
	"stop-sentinel":   {begins: "loses a sentinel", server: true},
	"stale-sentinel":  {begins: "has a sentinel that hears no news", server: true},
	"move-slot":       {begins: "moves the key to another shard", ends: "has moved the slot", server: true},
}

// victim is the client that a fault hits. A server's fault has none, whichever client set it off.
func victim(fault history.Detail) string {
	if faultWords[fault.Fault].server {
		return ""
	}
	return fault.Client
}

func (t *trace) tellFault(s *step) {
	e, d := &t.Events[s.event], t.detail(s.event)
	words, known := faultWords[d.Fault]
	s.client, s.role, s.toward = victim(d), routine, true
	if d.Node != 0 && d.Fault != faultPause && d.Fault != faultCrash {
		s.nodes = []int{d.Node}
	}
	if e.Type == history.OK {
		s.words, s.at = words.ends, t.endOf(s.event)
	}
	if e.Type != history.Invoke {
		return
	}
	s.fault = shorten(cmp.Or(d.Text, d.Fault, "unnamed"), messageWidth)
	command, sent := t.commands[d.ID]
	switch {
	case known:
		s.words = words.begins
	case sent:
		s.at, s.words = min(s.at, t.at(command)), t.sendingWords(command)
	case d.Client != "":
		s.words = "has a bad link"
	default:
		s.words = "has bad links"
	}
}

// endOf is when a fault ended, which may be recorded just after the command that it held has gone on.
func (t *trace) endOf(over int) time.Duration {
	at := t.Events[over].Time
	for _, f := range t.faults {
		if command, ok := t.commands[t.detail(f.fired).ID]; ok && f.over == over && t.detail(f.fired).Fault == faultPause &&
			t.at(command)-t.Events[f.fired].Time > at-t.at(command) {
			at = min(at, t.at(command)-1)
		}
	}
	return at
}

// wasHeld reports whether a fault kept a command from its server for a time.
func (t *trace) wasHeld(command history.Detail) bool {
	return command.Forwarded > command.Sent &&
		(command.Fault == faultHoldRequest || command.Fault == faultLateRequest || command.Fault == faultPause)
}

// A fate is whether a command reached its server.
type fate uint8

const (
	arrived fate = iota
	lost
	uncertain
)

// fateOf goes by the command's reply or effect, since the tap passes a command on before the link can lose it.
func (t *trace) fateOf(command int) fate {
	d := t.detail(command)
	switch {
	case t.Events[command].Type != history.Info || d.Reply != "" || t.changedAKey(command):
		return arrived
	case d.Forwarded == 0 || slices.ContainsFunc(t.faults, func(f fault) bool { return t.cutsOff(f, d) }):
		return lost
	}
	return uncertain
}

// cutsOff reports whether a fault had cut a command's whole way to its server when it set out.
func (t *trace) cutsOff(f fault, command history.Detail) bool {
	d := t.detail(f.fired)
	return faultWords[d.Fault].cuts && d.Node == command.Node && cmp.Or(victim(d), command.Client) == command.Client &&
		t.Events[f.fired].Time <= command.Forwarded && (f.over == none || command.Forwarded < t.Events[f.over].Time)
}

// sendingWords tell of the command that a fault hit, and of the answer that led to it.
func (t *trace) sendingWords(event int) string {
	d := t.detail(event)
	if d.Node == history.Store {
		return "sends its " + name(d.Call) + " to the store"
	}
	words := "sends its " + t.requestName(d)
	for before := event - 1; d.Position > 1 && before >= 0; before-- {
		b := t.detail(before)
		if t.Events[before].F != history.Command || b.Client != d.Client || b.Node != d.Node || b.Call != d.Call ||
			b.Nth != d.Nth || b.Position != d.Position-1 {
			continue
		}
		if t.requestName(d) == cleanUp {
			return "is refused, and sends a clean-up release"
		}
		if t.requestName(b) == t.requestName(d) && !t.changedAKey(before) {
			return "sends another " + t.requestName(d)
		}
		if t.changedAKey(before) {
			return fmt.Sprintf("has run its %s, and %s", t.requestName(b), words)
		}
		return fmt.Sprintf("has checked with %s, and %s", t.requestName(b), words)
	}
	return words
}
