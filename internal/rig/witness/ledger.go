package witness

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/lockrig/lockrig/history"
)

// A Ledger follows the lock's keys on one node, and turns observations into
// the key changes of a history. It is not safe for concurrent use.
type Ledger struct {
	node int
	// name gives the lock that a Redis key belongs to, if any. The cause may be nil.
	name   func(redisKey string, cause *history.Event) (string, bool)
	record func(history.Event)
	keys   map[string]*entry
}

type entry struct {
	name, owner string
	// deadline is the earliest that the key can expire, or zero if it never does.
	deadline time.Duration
	// unwatched says that the key may have expired while the witness was away.
	unwatched bool
}

// NewLedger follows a node that starts out empty.
func NewLedger(node int, name func(redisKey string, cause *history.Event) (string, bool), record func(history.Event)) *Ledger {
	return &Ledger{node: node, name: name, record: record, keys: map[string]*entry{}}
}

// Enter records an observation. Cause is the client's command that it shows,
// or nil if it was nobody's or a stranger's.
func (l *Ledger) Enter(now time.Duration, o Observation, cause *history.Event) {
	if len(o.Args) > 0 && (strings.EqualFold(o.Args[0], "FLUSHALL") || strings.EqualFold(o.Args[0], "FLUSHDB")) {
		l.Forget()
	}
	for _, c := range o.Changes {
		known := l.keys[c.Key]
		if known != nil && known.unwatched && c.Effect == Wrote && known.deadline != 0 && now >= known.deadline {
			l.remove(c.Key, history.Expired, nil)
		}
		switch {
		case c.Effect == Expired:
			l.remove(c.Key, history.Expired, nil)
		case c.Effect == Retimed && cause == nil && known != nil:
			l.emit(c.Key, known, history.Shortened, max(c.TTL, 0), nil)
		case c.Effect == Evicted || cause == nil:
			l.remove(c.Key, history.Forgotten, nil)
		case c.Effect == Deleted:
			l.remove(c.Key, history.Deleted, cause)
		default:
			l.write(c, cause)
		}
	}
}

func (l *Ledger) write(c Change, cause *history.Event) {
	known, change := l.keys[c.Key], history.Retimed
	switch {
	case known == nil && c.Effect == Retimed:
		return
	case known == nil:
		name, ours := l.name(c.Key, cause)
		if !ours {
			return
		}
		known, change = &entry{name: name, owner: cause.Detail.Client}, history.Created
		l.keys[c.Key] = known
	case c.Effect == Wrote:
		known.owner, change = cause.Detail.Client, history.Overwritten
	}
	known.unwatched = false
	ttl := c.TTL
	switch {
	case ttl > 0:
		known.deadline = cause.Detail.Forwarded + ttl
	case ttl == KeepsTTL && known.deadline != 0:
		ttl = max(known.deadline-cause.Detail.Forwarded, 1)
	default:
		ttl, known.deadline = 0, 0
	}
	l.emit(c.Key, known, change, ttl, cause)
}

func (l *Ledger) remove(key string, change history.Change, cause *history.Event) {
	if known := l.keys[key]; known != nil {
		delete(l.keys, key)
		l.emit(key, known, change, 0, cause)
	}
}

func (l *Ledger) emit(key string, known *entry, change history.Change, ttl time.Duration, cause *history.Event) {
	e := history.Event{Process: history.Nemesis, Type: history.Info, F: history.KeyChange, Key: known.name, TTL: ttl}
	d := history.Detail{Node: l.node, RedisKey: key, Change: change}
	if cause != nil {
		by := cause.Detail
		e.Lease = cause.Lease
		d.ID, d.Client, d.Call, d.Nth, d.Position = by.ID, by.Client, by.Call, by.Nth, by.Position
		d.Sent, d.Forwarded = by.Sent, by.Forwarded
	}
	e.Detail = &d
	l.record(e)
}

// Keys lists the lock's keys that exist, in order.
func (l *Ledger) Keys() []string { return slices.Sorted(maps.Keys(l.keys)) }

// Has reports whether a key of the client's exists, or any if client is empty.
func (l *Ledger) Has(client string) bool {
	for _, known := range l.keys {
		if client == "" || known.owner == client {
			return true
		}
	}
	return false
}

// Forget records that the server lost all of its keys.
func (l *Ledger) Forget() {
	for _, key := range l.Keys() {
		l.remove(key, history.Forgotten, nil)
	}
}

// LookAway says that the server ran for a while with no witness.
func (l *Ledger) LookAway() {
	for _, known := range l.keys {
		known.unwatched = true
	}
}
