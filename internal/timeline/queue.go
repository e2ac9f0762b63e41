package timeline

import (
	"sort"
	"time"

	"github.com/lockrig/lockrig/history"
)

// A Queue finds, among one lock's acquires, those that were in flight at some time.
type Queue struct {
	*Timeline
	tries []LeaseID
	// longest has, for each try, the completed one up to it that returned last, or None.
	longest []LeaseID
}

// NewQueue indexes one lock's acquires, which are in order of invoke.
func (tl *Timeline) NewQueue(tries []LeaseID) Queue {
	q := Queue{tl, tries, make([]LeaseID, len(tries))}
	longest := LeaseID(None)
	for i, id := range tries {
		if reply := tl.Leases[id].Reply; reply != None && (longest == None || reply > tl.Leases[longest].Reply) {
			longest = id
		}
		q.longest[i] = longest
	}
	return q
}

func (q Queue) invokedBy(t time.Duration) int {
	return sort.Search(len(q.tries), func(i int) bool { return q.At[q.Leases[q.tries[i]].Invoke] > t })
}

// Waiter is an acquire that was in flight throughout [from, to], or nil.
func (q Queue) Waiter(from, to time.Duration) *Lease {
	if n := q.invokedBy(from); n > 0 && q.longest[n-1] != None && q.At[q.Leases[q.longest[n-1]].Reply] >= to {
		return &q.Leases[q.longest[n-1]]
	}
	return nil
}

// KeptOut is an acquire that was refused in [from, to] or waited past its end, or nil.
func (q Queue) KeptOut(from, to time.Duration) *Lease {
	for _, id := range q.tries[q.invokedBy(from):q.invokedBy(to)] {
		if l := &q.Leases[id]; l.Outcome == history.Fail {
			return l
		}
	}
	return q.Waiter(to, to)
}
