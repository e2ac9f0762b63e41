package report

import (
	"cmp"
	"slices"
	"time"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/timeline"
)

// forever is the deadline of a lease that does not expire.
const forever = timeline.Forever

// A hold is one of the timeline's, at the times at which it is drawn.
type hold struct {
	client, key string
	// grant and end are its first and last events.
	grant, end int
	from, to   time.Duration
	// deadline is the end of the promise, after every extension.
	deadline time.Duration
	// abandoned says that the client never gave the lock up, so that its promise outlasts the hold.
	abandoned bool
	// next is the first grant that it left no room for, or none.
	next          int
	shared, inner bool
}

func (t *trace) placeHolds(tl *timeline.Timeline) {
	t.innerCalls = map[int]bool{}
	for _, h := range tl.Holds() {
		t.holds = append(t.holds, hold{
			client: tl.Name(h.Client), key: tl.Keys[h.Key], grant: int(h.Grant), end: int(h.End),
			from: t.Events[h.Grant].Time, to: t.Events[h.End].Time, deadline: h.Deadline, abandoned: h.Abandoned,
			next: int(h.Next), shared: h.Shared, inner: h.Inner,
		})
		if h.Inner {
			t.innerCalls[int(h.Grant)], t.innerCalls[int(h.End)] = true, true
		}
	}
}

// overlap reports whether a later hold began while the first was open, and until when both were.
// A client that has gone silent is still owed its promise, and only the checker can say that one was broken.
func (s *story) overlap(first, later *hold) (until time.Duration, ok bool) {
	switch f := s.finding; {
	case first.client == later.client || first.key != later.key || s.Header.SeveralHolders() && first.next != later.grant:
		return 0, false
	case later.grant < first.end:
		return min(first.to, later.to), true
	case f == nil || f.Anomaly != checker.DoubleHolder || f.Severity != checker.Violation:
		return 0, false
	}
	return max(min(first.deadline, later.to), later.from), first.abandoned && s.anchors[first.grant] && s.anchors[later.grant]
}

// An ownership is a time during which a client's key was on a node.
type ownership struct {
	// client is empty for a key that was handed on, since only its value says to whom.
	client, key string
	node        int
	from, to    time.Duration
	// first and last are the changes that began and ended it. last may be none.
	first, last int
	// inferred says that only the replies show it.
	inferred bool
}

// placeOwnerships keeps the first of each lock's keys on each node: any others come and go with it.
func (t *trace) placeOwnerships(tl *timeline.Timeline) {
	if tl.Witness == nil {
		return
	}
	for key, all := range tl.Witness.ByKey {
		shown := map[int]*timeline.Ownership{}
		for _, o := range slices.SortedFunc(slices.Values(all),
			func(a, b *timeline.Ownership) int { return cmp.Compare(a.First, b.First) }) {
			if before := shown[o.Node]; o.First == none || before != nil && (before.Ended == none || before.Ended > o.First) {
				continue
			}
			shown[o.Node] = o
			placed := ownership{ownerName(tl, o.Owner), tl.Keys[key], o.Node, t.at(int(o.First)), t.end, int(o.First), int(o.Ended), false}
			if o.Ended != none {
				placed.to = t.at(placed.last)
			}
			if o.Ended != none && t.detail(placed.last).Change == history.Forgotten {
				placed.to-- // It went with the fault, whose step comes just before its own.
			}
			t.ownerships = append(t.ownerships, placed)
		}
	}
	slices.SortFunc(t.ownerships, func(a, b ownership) int { return cmp.Or(cmp.Compare(a.from, b.from), cmp.Compare(a.first, b.first)) })
}

func ownerName(tl *timeline.Timeline, id timeline.ClientID) string {
	if id == none {
		return ""
	}
	return tl.Name(id)
}
