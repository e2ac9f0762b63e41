package search

import (
	"context"
	"fmt"
	"time"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/plain"
	"github.com/lockrig/lockrig/internal/result"
	"github.com/lockrig/lockrig/internal/run"
	"github.com/lockrig/lockrig/internal/scenario"
	"github.com/lockrig/lockrig/workload"
)

// callsPerLease is how many calls have to fit in a lease, for a script's steps to keep their order.
const callsPerLease = 10

// suitLease lengthens the default lease for a lock whose calls are slow.
func (s *search) suitLease(ctx context.Context, p *plan) error {
	if s.TTL != 0 || p.base.TTL != scenario.DefaultTTL {
		return nil
	}
	sc := p.base
	sc.Workload = workload.Spec{Script: workload.Script{{Client: "A",
		Steps: workload.Steps("acquire, release, acquire, release, acquire")}}}
	res, err := s.run(ctx, run.Request{Lock: s.lock, Scenario: sc, Engine: run.Live, Keep: result.KeepHistory})
	if err != nil {
		return err
	}
	call := usualCall(res.History)
	if call*callsPerLease <= p.base.TTL {
		return nil
	}
	sc = p.base
	sc.TTL = min((call*callsPerLease).Truncate(scenario.DefaultTTL)+scenario.DefaultTTL, longLease)
	if p.base, p.control, err = s.runner.Resolve(ctx, s.lock, sc, run.Live); err == nil && p.base.TTL != scenario.DefaultTTL {
		s.note(fmt.Sprintf("a call of this lock takes %s, so the search used a lease of %s", plain.Duration(call),
			plain.Duration(p.base.TTL)))
	}
	return err
}

// usualCall is the time of the slower of acquire and release, each at its fastest, which a busy machine hardly changes.
func usualCall(h *history.History) time.Duration {
	var began time.Duration
	fastest := map[history.Op]time.Duration{}
	for _, e := range h.Events {
		switch took := e.Time - began; {
		case e.F != history.Acquire && e.F != history.Release:
		case e.Type == history.Invoke:
			began = e.Time
		case fastest[e.F] == 0 || took < fastest[e.F]:
			fastest[e.F] = took
		}
	}
	return max(fastest[history.Acquire], fastest[history.Release])
}
