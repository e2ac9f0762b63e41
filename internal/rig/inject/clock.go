package inject

import (
	"time"

	"github.com/lockrig/lockrig/nemesis"
)

// SetClocks fires the faults that make a client's clock wrong from the start, and reports whether there are any.
func (n *Injector) SetClocks() (set bool) {
	for _, a := range n.faults {
		if a.Do == nemesis.ClientClock && a.Call == "" && a.due {
			n.fire(a, nil, func() {})
			set = true
		}
	}
	return set
}

func (n *Injector) moveClock(a *armed) {
	// A process with one thread moves its clock only between calls, so nothing waits for a step that may meet one.
	awaited := 0
	if a.Call == nemesis.Work || a.Call == "" && a.At.IsZero() {
		awaited = 1
	}
	n.busy += awaited
	n.world.MoveClock(a.Client, n.offset(a), func() {
		n.busy -= awaited
		n.end(a)
	})
}

// offset is in whole milliseconds, as an adapter takes it.
func (n *Injector) offset(a *armed) time.Duration {
	return (a.Ahead.Of(n.plan.TTL) - a.Behind.Of(n.plan.TTL)).Round(time.Millisecond)
}
