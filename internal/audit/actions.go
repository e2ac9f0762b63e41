package audit

import (
	"cmp"
	"slices"
	"time"
)

// An action is what one request meant for one key, if that is a lock.
type action struct {
	at time.Duration
	// ttl is zero for none, and monitor.KeepsTTL if the request leaves it alone.
	ttl time.Duration
	// token is set if named. A script may have the token among its args instead.
	token value
	// op is the one that matters most, and check the client's own read just before, or nil.
	op, check *op
	request   *request
	verb      verb
	named     bool
	// guarded says that the server looked at the key and wrote it in one step.
	guarded bool
	// wrote says that the write surely took effect, and foundFree that the key surely was not there.
	wrote, foundFree bool
	// thenExpired says that the request took the key without a TTL, and went on to set one.
	thenExpired bool
}

type verb uint8

const (
	// take asks for the key if it is free, and overwrite writes it regardless.
	take verb = iota + 1
	overwrite
	extend
	release
	// look is a client's read. decline is a script that read the key and left it alone.
	look
	decline
	// disturb leaves the key in an unknown state, and wipe removes it with its whole database.
	disturb
	wipe
)

func (a *action) peer() int32 { return a.request.peer }

// carries reports whether the request had this token in it.
func (a *action) carries(token value) bool {
	if a.named {
		return a.token.hash == token.hash
	}
	return slices.Contains(a.request.args(), token.hash)
}

// checkWindow is how long before a write a read may be the check that led to it.
const checkWindow = time.Second

// actionsOn lists what was done to a key, in order.
func (c *Capture) actionsOn(k *key) []action {
	var actions []action
	var group []*op
	// By peer: its latest read that no write of its has followed, and, if it watches the key, whether its check is covered by that.
	var reads map[int32]*op
	var watching map[int32]bool
	var previous *op
	flushes := c.flushes
	for id := k.first; id != none; {
		for group = group[:0]; id != none && (len(group) == 0 || c.ops[id].request == group[0].request); id = c.ops[id].next {
			group = append(group, &c.ops[id])
		}
		first, q := group[0], &c.requests[group[0].request]
		passed, _ := slices.BinarySearchFunc(flushes, first.at, func(f flush, at time.Duration) int { return cmp.Compare(f.at, at) })
		if i := slices.IndexFunc(flushes[:passed], func(f flush) bool { return f.db == k.db || f.db == everyDB }); i >= 0 && len(actions) > 0 {
			actions = append(actions, action{at: flushes[i].at, verb: wipe, request: new(request)})
		}
		flushes = flushes[passed:]
		if first.kind == opWatch {
			put(&watching, q.peer, reads[q.peer] == nil)
			continue
		}
		a := interpret(group, q, q.form == transaction && watching[q.peer])
		if q.form == transaction {
			delete(watching, q.peer)
		}
		switch a.verb {
		case 0:
			continue
		case look:
			put(&reads, q.peer, a.op)
			if _, watches := watching[q.peer]; watches {
				watching[q.peer] = true
			}
			previous = a.op
		default:
			// A pool may send the check and the write on two connections.
			if read := cmp.Or(reads[q.peer], previous); read != nil && (a.at-read.at < checkWindow || a.verb != take && read == reads[q.peer] && read.name.String() == "GET") {
				a.check = read
			}
			delete(reads, q.peer)
			previous = nil
		}
		actions = append(actions, a)
	}
	return actions
}

func put[V any](m *map[int32]V, peer int32, v V) {
	if *m == nil {
		*m = map[int32]V{}
	}
	(*m)[peer] = v
}

// A digest has the ops of one request on one key, by what they do. Each may be nil.
type digest struct {
	ifFree, set, expire, remove, add, field, other *op
	// reads counts those before the first write, and blindReads those of them that cannot show whose the key is.
	reads, blindReads int
}

func digestOf(group []*op, args []uint64) (d digest) {
	wrote := false
	for _, o := range group {
		switch o.kind {
		case opRead, opFieldRead, opWatch:
			if !wrote {
				d.reads++
				d.blindReads += count(slices.Contains([]string{"EXISTS", "TTL", "PTTL", "TYPE"}, o.name.String()))
			}
			if o.kind == opFieldRead && slices.Contains(args, o.value.hash) {
				d.field = o
			}
			continue
		case opSetIfFree:
			d.ifFree, d.remove = o, nil
		case opSet, opSetIfThere, opSetIfEqual:
			d.set, d.remove = o, nil
		case opExpire, opExpireIf:
			d.expire = o
		case opDelete, opDeleteIfEqual:
			d.remove = o
		case opFieldDelete:
			d.remove, d.field = o, o
		case opFieldDrop:
			d.field = o
		case opFieldAdd:
			d.add = o
		default:
			d.other = o
		}
		wrote = true
	}
	return d
}

// interpret reads one request's ops on one key. Watched says that it is a transaction under WATCH.
func interpret(group []*op, q *request, watched bool) action {
	a := action{at: group[0].at, op: group[0], request: q}
	d := digestOf(group, a.request.args())
	scripted := q.form == script
	a.guarded = watched || scripted && (d.reads > 0 || group[0].informed)
	about := func(v verb, o *op) {
		a.verb, a.op, a.ttl = v, o, o.ttl
		if (v == release || v == extend) && scripted && d.reads == d.blindReads && d.field == nil && !group[0].informed && !q.severalKeys {
			a.guarded = false
		}
		if d.expire != nil && d.expire.at >= o.at {
			a.ttl = d.expire.ttl
		}
	}
	name := func(o *op) {
		if o != nil {
			a.token, a.named = o.value, true
		}
	}
	switch {
	case d.other != nil:
		about(disturb, d.other)
	case d.remove != nil:
		about(release, d.remove)
		if name(d.field); d.remove.kind == opDeleteIfEqual {
			name(d.remove)
		}
		a.wrote, a.guarded = a.guarded && scripted, a.guarded || a.named
	case d.add != nil:
		if a.guarded && (q.script == 0 || slices.Contains(a.request.args(), d.add.value.hash)) {
			about(take, d.add)
			name(d.add)
			a.wrote, a.foundFree = true, d.reads == 1 && group[0].name.String() == "EXISTS"
		}
	case d.ifFree != nil:
		about(take, d.ifFree)
		name(d.ifFree)
		a.guarded, a.wrote = true, scripted && (d.set != nil || d.expire != nil)
		a.thenExpired = d.expire != nil && d.set == nil && d.ifFree.ttl == 0
	case d.set != nil && d.set.kind == opSet:
		about(overwrite, d.set)
		name(d.set)
		if a.wrote = true; a.guarded {
			a.verb, a.foundFree = take, d.reads == 1 && group[0].name.String() == "EXISTS"
		}
	case d.set != nil:
		about(extend, d.set)
		name(d.set)
		a.wrote, a.guarded = a.guarded && scripted, a.guarded || d.set.kind == opSetIfEqual
	case d.expire != nil:
		about(extend, d.expire)
		name(d.field)
		a.wrote = a.guarded && scripted
	case scripted && d.reads == len(group):
		a.verb = decline
	case !scripted:
		a.verb = look
	}
	return a
}
