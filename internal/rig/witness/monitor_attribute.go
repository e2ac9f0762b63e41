package witness

import (
	"slices"
	"strings"

	"github.com/lockrig/lockrig/internal/redis/monitor"
)

// maxAwaited bounds the memory of keys that clients have blocked on.
const maxAwaited = 10_000

// A keyEvent is one keyspace notification, such as "set" or "del".
type keyEvent struct{ key, name string }

// An attributor gives each keyspace event to the command whose MONITOR line
// follows it, or to nobody where that could be wrong.
type attributor struct {
	db      int
	observe func(Observation)
	pending []keyEvent      // since the last line
	caller  string          // the peer of the last line that was not a script's
	awaited map[string]bool // arguments of commands that may have blocked
	// lapsed is an expiry that waits for the line after it. Valkey says "expired",
	// where Redis says "del", of a key that a command gives no time to live.
	lapsed *keyEvent
}

func newAttributor(db int, observe func(Observation)) *attributor {
	return &attributor{db: db, observe: observe, awaited: map[string]bool{}}
}

func (a *attributor) event(key, name string) {
	a.reportLapsed()
	switch name {
	case "new", "keymiss", "overwritten", "type_changed", "xgroup-createconsumer":
		// These change no data, or come with another event that says more.
	case "expired":
		a.lapsed = &keyEvent{key, name}
	case "evicted":
		a.vanished(key, Evicted)
	case "del":
		if n := len(a.pending); n > 0 && a.pending[n-1] == (keyEvent{key, "hexpired"}) {
			a.pending = a.pending[:n-1]
			a.vanished(key, Expired) // with its last field
			return
		}
		fallthrough
	default:
		a.pending = append(a.pending, keyEvent{key, name})
	}
}

// reportLapsed says that no command's line follows the latest expiry.
func (a *attributor) reportLapsed() {
	if e := a.lapsed; e != nil {
		a.lapsed = nil
		a.vanished(e.key, Expired)
	}
}

// vanished reports at once, after whatever is still pending for the same key.
func (a *attributor) vanished(key string, effect Effect) {
	a.disown(func(_ int, e keyEvent) bool { return e.key == key })
	a.observe(Observation{Changes: []Change{{Key: key, Effect: effect}}})
}

func (a *attributor) command(line monitor.Line) {
	if a.lapsed != nil && line.DB == a.db && line.ExpiresAtOnce(a.lapsed.key) {
		a.pending, a.lapsed = append(a.pending, keyEvent{a.lapsed.key, "del"}), nil
	}
	a.reportLapsed()
	inScript := line.Peer == monitor.Script
	if !inScript {
		a.caller = line.Peer
	}
	if line.DB != a.db || len(line.Args) == 2 && line.Args[1] == syncWord {
		a.disownPending()
		return
	}
	name := strings.ToUpper(line.Args[0])
	served := 0
	if !inScript {
		served = a.servedEvents(name)
		a.noteBlocking(name, line.Args, len(a.pending) == served)
	}
	a.disown(func(i int, e keyEvent) bool {
		return i < served || e.name == "hexpired" || !slices.Contains(line.Args[1:], e.key)
	})
	changes := changesOf(a.pending, name, line)
	a.pending = a.pending[:0]
	switch {
	case !inScript:
		a.observe(Observation{Peer: a.caller, Args: line.Args, Changes: changes})
	case len(changes) > 0:
		a.observe(Observation{Peer: a.caller, Changes: changes})
	}
}

// servedEvents counts the pending events that may come from serving blocked
// clients. That has no line of its own, so its events precede the next
// command's, even when that is about the same key. Each serving ends with a
// pop, and then a del if it emptied the key.
func (a *attributor) servedEvents(command string) int {
	for i, e := range slices.Backward(a.pending) {
		if isPop(e.name) && (a.awaited[e.key] || !pops(command)) {
			if i+1 < len(a.pending) && a.pending[i+1] == (keyEvent{e.key, "del"}) {
				return i + 2
			}
			return i + 1
		}
	}
	return 0
}

func (a *attributor) noteBlocking(command string, args []string, changedNothing bool) {
	if command == "FLUSHALL" || len(a.awaited) > maxAwaited {
		clear(a.awaited)
	}
	if changedNothing && strings.HasPrefix(command, "B") && pops(command) {
		for _, arg := range args[1:] {
			a.awaited[arg] = true
		}
	}
}

func isPop(event string) bool {
	return event == "lpop" || event == "rpop" || event == "zpopmin" || event == "zpopmax"
}

func pops(command string) bool {
	return strings.Contains(command, "POP") || strings.HasSuffix(command, "LMOVE")
}

func (a *attributor) disownPending() { a.disown(func(int, keyEvent) bool { return true }) }

// disown reports the chosen pending events as nobody's.
func (a *attributor) disown(choose func(int, keyEvent) bool) {
	var chosen []keyEvent
	kept := a.pending[:0]
	for i, e := range a.pending {
		if choose(i, e) {
			chosen = append(chosen, e)
		} else {
			kept = append(kept, e)
		}
	}
	a.pending = kept
	if len(chosen) > 0 {
		a.observe(Observation{Changes: changesOf(chosen, "", monitor.Line{})})
	}
}
