package loop

import (
	"cmp"
	"container/heap"
	"time"
)

// A Timer is a call that the loop will make.
type Timer struct {
	loop         *Loop
	when         time.Duration
	rank, serial uint64
	fn           func()
	// real says that a skip does not bring it closer.
	real bool
	// index is the place in the heap, or -1 once out of it.
	index int
}

// Stop keeps the timer from firing. It needs the lock, and does nothing to a
// timer that is nil or has fired.
func (t *Timer) Stop() {
	if t != nil && t.index >= 0 {
		heap.Remove(&t.loop.timers, t.index)
	}
}

type timerHeap []*Timer

func (h timerHeap) Len() int { return len(h) }

func (h timerHeap) Less(i, j int) bool {
	a, b := h[i], h[j]
	if a.when != b.when {
		return a.when < b.when
	}
	return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.serial, b.serial)) < 0
}

func (h timerHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *timerHeap) Push(x any) {
	t := x.(*Timer)
	t.index = len(*h)
	*h = append(*h, t)
}

func (h *timerHeap) Pop() any {
	last := len(*h) - 1
	t := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	t.index = -1
	return t
}
