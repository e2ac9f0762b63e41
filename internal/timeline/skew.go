package timeline

import (
	"time"

	"github.com/lockrig/lockrig/history"
)

// A skew is allowed for on one side. Whatever begins a call or ends a promise
// is taken to have come that much earlier, and replies stay where they are.

// skew is how far At has been moved for such events. It covers what untying has added to a tie.
func (tl *Timeline) skew() time.Duration {
	if tl.Header.Skew <= 0 {
		return 0
	}
	return tl.Header.Skew + tl.drift
}

func (tl *Timeline) allowForSkew() {
	skew := tl.skew()
	for i := 0; skew > 0 && i < len(tl.At); i++ {
		if e := &tl.Events[i]; e.F.IsCall() && e.Type == history.Invoke || e.F == history.Lost {
			tl.At[i] -= skew
		}
	}
}

// Before reports whether one event surely came before another, whatever the skew.
func (tl *Timeline) Before(first, second EventID) bool {
	return first < second && (tl.Header.Skew <= 0 || tl.Events[second].Time-tl.Events[first].Time > tl.Header.Skew)
}

// cutReplaced ends the promises that one has replaced. Under a skew, its own end may come before their seams.
func (p *pairer) cutReplaced(id PromiseID, at time.Duration) {
	for old, ok := p.replaced[id]; ok && p.Promises[old].Cut > at; old, ok = p.replaced[old] {
		p.Promises[old].cutAt(at)
	}
}
