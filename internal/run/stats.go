package run

import (
	"slices"
	"time"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/result"
	"github.com/lockrig/lockrig/internal/rig/client"
	"github.com/lockrig/lockrig/workload"
)

// stats leaves the probe out of everything but the final stock.
func stats(h *history.History, store client.StoreStats) *result.Stats {
	s := &result.Stats{ReachedStore: store.Reached, PeakInStore: store.Peak}
	var first time.Duration
	var latencies []time.Duration
	invoked := map[string]time.Duration{}
	for i := range h.Events {
		e := &h.Events[i]
		if e.F == history.Stock && e.Type == history.OK {
			s.Left = &e.Value
		}
		if e.Process == history.Nemesis || e.Process == workload.Probe {
			continue
		}
		if s.Calls+s.Buys == 0 {
			first = e.Time
		}
		s.Elapsed = e.Time - first
		switch {
		case e.F == history.Buy && e.Type == history.Invoke:
			s.Buys++
		case e.F == history.Buy && e.Type == history.OK:
			s.Sold++
		case e.Type == history.Invoke:
			s.Calls++
			invoked[e.Process] = e.Time
		case e.F == history.Acquire:
			latencies = append(latencies, e.Time-invoked[e.Process])
			switch e.Type {
			case history.OK:
				s.Grants++
			case history.Fail:
				s.Refusals++
			}
		}
	}
	if s.Elapsed > 0 {
		s.Throughput = float64(s.Calls) / s.Elapsed.Seconds()
	}
	if slices.Sort(latencies); len(latencies) > 0 {
		s.P50, s.P99 = latencies[len(latencies)/2], latencies[len(latencies)*99/100]
	}
	return s
}
