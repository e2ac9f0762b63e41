package child

import (
	"errors"
	"math"
	"time"

	"github.com/lockrig/lockrig/internal/subject/wire"
)

// A deadline further than this from now is in the wrong unit, or on another clock.
const maxDeadlineDistance = 365 * 24 * time.Hour

// A clock follows the offset of an adapter's wall clock, to translate its deadlines.
type clock struct {
	// The two differ while a request to set the clock is unanswered.
	offset, asked time.Duration
	ttl           time.Duration
	used          bool // the lock has been called in this run
	stepped       bool // the clock was set after that
}

// begin notes a call that is about to be sent. pending includes it.
func (k *clock) begin(c *call, pending map[int64]*call) {
	switch c.Op {
	case wire.OpInit:
		*k = clock{ttl: time.Duration(c.TTLMs) * time.Millisecond}
	case wire.OpClock:
		k.asked, k.stepped = time.Duration(*c.OffsetMs)*time.Millisecond, k.used
		for _, other := range pending {
			other.offset = max(other.offset, k.asked)
		}
	default:
		k.used, c.offset = true, max(k.offset, k.asked)
	}
}

// end notes a call's answer, and returns the deadline that it states, on lockrig's
// clock. If the clock was set during the call, it takes the earliest reading, which favours the lock.
func (k *clock) end(c *call, answer wire.Reply) (time.Time, error) {
	switch {
	case c.Op == wire.OpClock && answer.Result != wire.OK:
		return time.Time{}, errors.New(`it declared "clock", so it must answer that op with "ok"`)
	case c.Op == wire.OpClock:
		k.offset = k.asked
	case c.Op == wire.OpInit && answer.TTLMs != nil:
		k.ttl = time.Duration(*answer.TTLMs) * time.Millisecond
	}
	if answer.Result != wire.OK || answer.UntilMs == nil {
		return time.Time{}, nil
	}
	if math.Abs(*answer.UntilMs-float64(time.Now().Add(c.offset).UnixMilli())) > float64(maxDeadlineDistance.Milliseconds()) {
		return time.Time{}, errors.New(`"until_ms" must be Unix time in milliseconds`)
	}
	stated := time.UnixMilli(int64(*answer.UntilMs))
	until := stated.Add(-c.offset)
	// After a step, a lock may rightly restate a deadline from the old clock.
	if !k.stepped && k.fits(c, stated, 0) && !k.fits(c, until, k.ttl) {
		return time.Time{}, errors.New(`it declared "clock", so "until_ms" must be on the clock with the offset`)
	}
	return onMonotonicClock(until), nil
}

// fits says whether a lease that began during the call could end at until, give or take slack.
func (k *clock) fits(c *call, until time.Time, slack time.Duration) bool {
	return until.After(c.sent.Add(-slack)) && until.Before(time.Now().Add(k.ttl+slack))
}

// onMonotonicClock gives a wall-clock time a monotonic reading. time.Now reads
// the wall clock first, so a stall inside a single call would move the result
// later, and lengthen a lock's promise. With two calls a stall only shortens it.
func onMonotonicClock(wall time.Time) time.Time {
	base := time.Now()
	return base.Add(time.Until(wall))
}
