package timeline

import (
	"cmp"
	"container/heap"
	"slices"
	"time"

	"github.com/lockrig/lockrig/history"
)

// Shared reports whether a lease was asked for in shared mode.
func (tl *Timeline) Shared(l *Lease) bool {
	return tl.Header.ReadWrite && (tl.Events[l.Invoke].Shared || l.Reply != None && tl.Events[l.Reply].Shared)
}

// An Occupancy counts the holders of one lock, and those of them that hold it exclusively.
type Occupancy struct{ Holders, Writers int }

// Admits is the rule of every kind: whether one more holder may join those that are counted.
func (tl *Timeline) Admits(o Occupancy, shared bool) bool {
	switch h := &tl.Header; {
	case h.ReadWrite && !shared:
		return o.Holders == 0
	case h.ReadWrite:
		return o.Writers == 0 && (h.Permits <= 1 || o.Holders < h.Permits)
	default:
		return o.Holders < max(h.Permits, 1)
	}
}

// Holder says whom a lease counts for. Each permit of a semaphore counts by
// itself, unless it is re-entrant. Otherwise a client counts once.
func (tl *Timeline) Holder(id LeaseID) int32 {
	if tl.Header.Permits > 1 && !tl.Header.Reentrant {
		return int32(id)
	}
	return int32(tl.Leases[id].Client)
}

// A Claim is a lease's place in a Room until some time.
type Claim struct {
	Lease   LeaseID
	Promise PromiseID
	Until   time.Duration
}

// A Room follows the claims on one lock through time, which only moves on.
type Room struct {
	tl     *Timeline
	claims claimHeap
	seats  map[int32]seat
	all    Occupancy
	// filled is when it last stopped admitting a newcomer: a writer, and a reader.
	filled [2]time.Duration
}

// A seat is one holder's claims, and when the latest of them to end did so.
type seat struct {
	claims, exclusive int
	left              time.Duration
}

func (s seat) occupancy() Occupancy { return Occupancy{min(s.claims, 1), min(s.exclusive, 1)} }

// NewRoom is empty.
func (tl *Timeline) NewRoom() *Room {
	return &Room{tl: tl, seats: map[int32]seat{}, filled: [2]time.Duration{LongAgo, LongAgo}}
}

// Advance drops the claims that have ended by now.
func (r *Room) Advance(now time.Duration) {
	for len(r.claims) > 0 && r.claims[0].Until <= now {
		r.count(heap.Pop(&r.claims).(Claim), -1)
	}
}

// Enter adds a claim that begins now, whether or not it fits.
func (r *Room) Enter(c Claim, now time.Duration) {
	before := r.all
	heap.Push(&r.claims, c)
	r.count(c, 1)
	for mode, shared := range [...]bool{false, true} {
		if r.tl.Admits(before, shared) && !r.tl.Admits(r.all, shared) {
			r.filled[mode] = now
		}
	}
}

func (r *Room) count(c Claim, by int) {
	holder := r.tl.Holder(c.Lease)
	s := r.seats[holder]
	before := s.occupancy()
	if s.claims += by; !r.tl.Shared(&r.tl.Leases[c.Lease]) {
		s.exclusive += by
	}
	s.left = c.Until
	r.seats[holder] = s
	after := s.occupancy()
	r.all = Occupancy{r.all.Holders + after.Holders - before.Holders, r.all.Writers + after.Writers - before.Writers}
}

// Fits reports whether there is room for a lease now.
func (r *Room) Fits(id LeaseID) bool {
	own := r.seats[r.tl.Holder(id)].occupancy()
	return r.tl.Admits(Occupancy{r.all.Holders - own.Holders, r.all.Writers - own.Writers}, r.tl.Shared(&r.tl.Leases[id]))
}

// FittedSince reports whether there was room for a lease at some moment since then, or its holder was in.
func (r *Room) FittedSince(id LeaseID, then time.Duration) bool {
	filled := r.filled[0]
	if r.tl.Shared(&r.tl.Leases[id]) {
		filled = r.filled[1]
	}
	own, known := r.seats[r.tl.Holder(id)]
	return r.Fits(id) || filled >= then || known && (own.claims > 0 || own.left >= then)
}

// Holders is how many are in.
func (r *Room) Holders() int { return r.all.Holders }

// InTheWay has the claims that keep a lease out, in order of their promises: of each other holder, the one that ends last.
func (r *Room) InTheWay(id LeaseID) []Claim {
	tl := r.tl
	onlyWriters := tl.Shared(&tl.Leases[id]) && r.all.Writers > r.seats[tl.Holder(id)].occupancy().Writers
	latest := map[int32]Claim{}
	for _, c := range r.claims {
		holder := tl.Holder(c.Lease)
		if holder == tl.Holder(id) || onlyWriters && tl.Shared(&tl.Leases[c.Lease]) {
			continue
		}
		if old, ok := latest[holder]; !ok || c.Until > old.Until || c.Until == old.Until && c.Promise > old.Promise {
			latest[holder] = c
		}
	}
	found := make([]Claim, 0, len(latest))
	for _, c := range latest {
		found = append(found, c)
	}
	slices.SortFunc(found, func(a, b Claim) int { return int(a.Promise - b.Promise) })
	return found
}

// A claimHeap has the claim that ends first on top.
type claimHeap []Claim

func (h claimHeap) Len() int           { return len(h) }
func (h claimHeap) Less(a, b int) bool { return h[a].Until < h[b].Until }
func (h claimHeap) Swap(a, b int)      { h[a], h[b] = h[b], h[a] }
func (h *claimHeap) Push(c any)        { *h = append(*h, c.(Claim)) }

func (h *claimHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

// displacers has, where a lock has several holders, the first grant that each hold left no room
// for. Of a semaphore's holders, that is the one whose promise ended first. A crashed client holds for good.
func (tl *Timeline) displacers() map[LeaseID]*Promise {
	found := map[LeaseID]*Promise{}
	if !tl.Header.SeveralHolders() {
		return found
	}
	end := func(c Claim) time.Duration { return tl.Promises[tl.Leases[c.Lease].Promise].SureEnd() }
	for _, promises := range tl.PromisesByKey() {
		room := tl.NewRoom()
		for _, id := range promises {
			c := &tl.Promises[id]
			if c.Op != history.Acquire {
				continue
			}
			for room.Advance(c.By); !room.Fits(c.Lease); {
				stale := slices.MinFunc(room.claims, func(a, b Claim) int {
					return cmp.Or(cmp.Compare(room.rank(a, c.Lease), room.rank(b, c.Lease)), cmp.Compare(end(a), end(b)))
				})
				found[stale.Lease] = c
				room.count(heap.Remove(&room.claims, slices.Index(room.claims, stale)).(Claim), -1)
			}
			room.Enter(Claim{c.Lease, id, tl.Time(tl.Leases[c.Lease].HoldEnd)}, c.By)
		}
	}
	return found
}

// rank orders claims by how surely they are in a lease's way: a rival writer's, a rival reader's, its holder's own.
func (r *Room) rank(c Claim, id LeaseID) int {
	switch {
	case r.tl.Holder(c.Lease) == r.tl.Holder(id):
		return 2
	case r.tl.Shared(&r.tl.Leases[c.Lease]):
		return 1
	}
	return 0
}
