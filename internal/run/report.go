package run

import (
	"cmp"
	"slices"
	"time"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/result"
	"github.com/lockrig/lockrig/internal/rig"
	"github.com/lockrig/lockrig/internal/rig/client"
	"github.com/lockrig/lockrig/workload"
)

// Report presents a run that was kept whole.
func Report(res rig.Result, failOn checker.Severity) result.Result {
	r := Judged(res.History, res.Result, failOn)
	r.HistoryHash = res.Hash
	if res.History != nil {
		r.Stats = stats(res.History, res.Store)
	}
	return r
}

// Judged presents a history, which may be nil, and what the checker made of it.
func Judged(h *history.History, judged checker.Result, failOn checker.Severity) result.Result {
	r := result.Result{Verdict: judged.Verdict(failOn), FailOn: failOn, Runs: 1, Doubts: judged.Doubts, History: h}
	for _, f := range judged.Findings {
		r.Findings = append(r.Findings, result.Finding{Finding: f, History: h})
	}
	if h != nil {
		header := h.Header
		r.Lock, r.Scenario, r.Engine, r.Server, r.Seed, r.Notes = header.Lock, header.Scenario, header.Engine, header.Server, header.Seed, h.Notes
	}
	return r
}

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

// GravestFirst orders findings by severity, and then as the anomalies are listed.
func GravestFirst(a, b result.Finding) int {
	severities := []checker.Severity{checker.Violation, checker.Limit, checker.Warning}
	return cmp.Or(
		slices.Index(severities, a.Severity)-slices.Index(severities, b.Severity),
		slices.Index(checker.Anomalies(), a.Anomaly)-slices.Index(checker.Anomalies(), b.Anomaly),
	)
}
