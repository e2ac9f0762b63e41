package topology

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/lockrig/lockrig/internal/rig/witness"
)

// A follower makes one witness out of those of a group's servers. It reports the
// changes on the primaries, and what a key loses when a replica takes over.
type follower struct {
	mu      sync.Mutex
	observe func(witness.Observation) // nil between runs
	lost    func(error)
	// failure is why a witness was lost, in a run or between two.
	failure error
	views   map[*member]*view
	// latest is the primary on which a key last changed.
	latest *member
}

// A view is what is known of one server.
type view struct {
	// followed says that it is a primary. A primary that was replaced is not, since all that it writes is lost.
	followed bool
	// succeeds is the primary whose place it may take.
	succeeds *member
	// after is a server that hands keys to it, whose earlier changes have to be reported first.
	after *member
	keys  map[key]*copyOfKey
}

type key struct {
	db   int
	name string
}

// A copyOfKey counts what one server has done to a key. A replica that has done less is behind.
type copyOfKey struct {
	exists          bool
	writes, changes int
	deadline        time.Time
}

// start begins a run on empty servers.
func (f *follower) start(shards []*shard, observe func(witness.Observation), lost func(error)) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.observe, f.lost, f.views, f.latest = observe, lost, map[*member]*view{}, nil
	for _, s := range shards {
		f.views[s.primary] = &view{followed: true, keys: map[key]*copyOfKey{}}
		if s.replica != nil {
			f.views[s.replica] = &view{succeeds: s.primary, keys: map[key]*copyOfKey{}}
		}
	}
	return f.failure
}

func (f *follower) stop() { _ = f.start(nil, nil, nil) }

func (f *follower) watch(m *member) error {
	return m.Watch(func(o witness.Observation) { f.see(m, o) }, func(err error) {
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.failure = cmp.Or(f.failure, err); f.lost != nil {
			f.lost(err)
		}
	})
}

func (f *follower) see(m *member, o witness.Observation) {
	f.mu.Lock()
	defer f.mu.Unlock()
	v := f.views[m]
	if v == nil || f.observe == nil {
		return
	}
	if len(o.Changes) > 0 {
		if v.after != nil {
			f.catchUp(v.after)
		}
		// A client's write shows a promotion sooner than asking does.
		if v.succeeds != nil && o.Peer != "" && o.Peer != v.succeeds.announced() {
			f.promote(m)
		}
	}
	v.note(o)
	if !v.followed || len(o.Args) > 0 && slices.Contains([]string{"MIGRATE", "RESTORE-ASKING"}, strings.ToUpper(o.Args[0])) {
		o.Changes, o.Fields = nil, nil
	}
	if len(o.Changes) > 0 {
		f.latest = m
	}
	if o.Peer != "" {
		o.Peer += " on " + m.announced()
	}
	if f.observe != nil {
		f.observe(o)
	}
}

// catchUp lets go of the lock until a server's witness has reported all that it has run. A failure goes to lost.
func (f *follower) catchUp(m *member) {
	f.mu.Unlock()
	defer f.mu.Lock()
	_ = m.Sync(context.Background())
}

func (v *view) note(o witness.Observation) {
	for _, c := range o.Changes {
		k := v.keys[key{o.DB, c.Key}]
		if k == nil {
			k = &copyOfKey{}
			v.keys[key{o.DB, c.Key}] = k
		}
		k.changes++
		if k.exists = c.Effect == witness.Wrote || c.Effect == witness.Retimed; c.Effect == witness.Wrote {
			k.writes++
		}
		if c.TTL > 0 {
			k.deadline = time.Now().Add(c.TTL)
		} else if c.TTL != witness.KeepsTTL {
			k.deadline = time.Time{}
		}
	}
}

// promoted says that a replica is now the primary.
func (f *follower) promoted(m *member) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.catchUp(m)
	f.promote(m)
}

func (f *follower) promote(m *member) {
	v := f.views[m]
	if v == nil || v.succeeds == nil {
		return
	}
	old := f.views[v.succeeds]
	if f.catchUp(v.succeeds); v.succeeds == nil {
		return
	}
	v.succeeds, v.followed, old.followed = nil, true, false
	f.reportLosses(old.keys, v.keys)
}

// emptied says that a primary has come back without its keys.
func (f *follower) emptied(m *member) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if v := f.views[m]; v != nil {
		f.reportLosses(v.keys, nil)
		clear(v.keys)
	}
}

func (f *follower) reportLosses(before, after map[key]*copyOfKey) {
	for _, k := range slices.SortedFunc(maps.Keys(before), func(a, b key) int { return cmp.Compare(a.name, b.name) }) {
		had, has := before[k], after[k]
		change := witness.Change{Key: k.name, Effect: witness.Evicted}
		switch {
		case !had.exists || f.observe == nil:
			continue
		case has == nil || !has.exists || has.writes < had.writes:
		case has.changes < had.changes && !has.deadline.IsZero():
			change.Effect, change.TTL = witness.Retimed, max(time.Until(has.deadline), time.Millisecond)
		default:
			continue
		}
		f.observe(witness.Observation{DB: k.db, Changes: []witness.Change{change}})
	}
}

// moving says that keys are about to go from one primary to another.
func (f *follower) moving(from, to *member) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if v := f.views[to]; v != nil {
		v.after = from
	}
}

func (f *follower) lastChanged() *member {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.latest
}
