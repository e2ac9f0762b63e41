package search

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/plain"
	"github.com/lockrig/lockrig/internal/result"
	"github.com/lockrig/lockrig/internal/run"
	"github.com/lockrig/lockrig/internal/search/generate"
	"github.com/lockrig/lockrig/nemesis"
	"github.com/lockrig/lockrig/workload"
)

// longLease is the longest one that a live search waits for.
const longLease = 2 * time.Second

// canSkip tests, for a long lease, that skipping ahead frees this lock: it does
// not if the lease is a deadline that the clients themselves compare.
func (s *search) canSkip(ctx context.Context, p *plan) (bool, error) {
	if p.engine != run.Live || p.base.Topology != "" || p.base.TTL <= longLease || p.control.Unproven != "" {
		return false, nil
	}
	if p.control.NoWitness == "" {
		sc := p.base
		sc.Workload = workload.Spec{Script: workload.Script{
			{Client: "A", Steps: workload.Steps("acquire, work 1ms")},
			{Client: "B", Steps: workload.Steps("after fault, sleep 1.1ttl, poll 0.3ttl, release")},
		}}
		sc.Faults = []nemesis.Fault{{Do: nemesis.Crash, Client: "A", Call: nemesis.Work}}
		res, err := s.run(ctx, run.Request{Lock: s.lock, Scenario: sc, Engine: run.Live, SkipAhead: true, Keep: result.KeepHistory})
		// A key with no TTL is not freed by any time, skipped or not.
		if err != nil || res.Stats.Grants == 2 || keptForEver(res.History) {
			return err == nil, err
		}
	}
	s.note(fmt.Sprintf("lockrig cannot free this lock by shortening its keys' TTLs, so each lease of %s is waited for", plain.Duration(p.base.TTL)))
	return false, nil
}

func keptForEver(h *history.History) (forEver bool) {
	for _, e := range h.Events {
		if e.F == history.KeyChange {
			forEver = e.TTL == 0 && (e.Detail.Change == history.Created || e.Detail.Change == history.Overwritten)
		}
	}
	return forEver
}

// onTimers tries in real time the cases that rest on the lock's own timers.
func (s *search) onTimers(ctx context.Context, p *plan) error {
	cases := generate.OnTimers(p.base, p.control.Profile)
	st := s.begin("timers", p, len(cases))
	st.realUntil = generate.TimersSettle.Of(p.base.TTL)
	return s.each(ctx, run.Live, func(i int) bool { return i < len(cases) }, func(i int) error {
		_, err := s.try(ctx, st, i+1, cases[i], result.KeepNothing)
		return err
	})
}

const confirmedNote = "each violation was found by skipping ahead, and then seen once in real time"

// mostConfirmed is how many triggers of one bug are worth real time.
const mostConfirmed = 3

// confirmSkipped runs each violation that was found by skipping ahead once in real time, and keeps those that show again.
func (s *search) confirmSkipped(ctx, timed context.Context, all []*candidate) ([]*candidate, error) {
	var doubtful []*candidate
	tried := map[checker.Kind]int{}
	for _, c := range all {
		if !c.skipped || c.Severity != checker.Violation {
			continue
		}
		if !s.accepts(c) {
			tried[c.Kind()]++
		}
		if tried[c.Kind()] <= mostConfirmed {
			doubtful = append(doubtful, c)
		}
	}
	refuted := map[*candidate]bool{}
	progress := result.Stage{Name: "confirming in real time", Engine: string(run.Live), Planned: len(doubtful)}
	err := s.step(ctx, timed, progress, s.width(run.Live, s.Nodes), func(i int) error {
		c := doubtful[i]
		// What comes after the finding may be skipped again.
		req := run.Request{Lock: s.lock, Scenario: c.scenario, Engine: run.Live, Keep: result.KeepHistory, SkipAhead: true, RealUntil: c.At + c.scenario.TTL/4}
		res, err := s.run(timed, req)
		s.mu.Lock()
		defer s.mu.Unlock()
		replayed := c.Finding
		switch {
		case err != nil:
		case c.adopt(c.scenario, res) && c.At <= req.RealUntil:
			c.skipped, c.Replays, c.Repeated, c.RepeatedOn = false, replayed.Replays, replayed.Repeated, replayed.RepeatedOn
		default:
			refuted[c] = res.Trouble.ID == 0 && res.Unfired == 0
		}
		return err
	})
	for _, c := range doubtful {
		switch {
		case !c.skipped:
			s.note(confirmedNote)
		case refuted[c]:
			s.note(fmt.Sprintf("%s showed when time was skipped and not in real time, so it is put down to the lock's own timers", c.Anomaly))
		case s.fails(c):
			s.doubts[result.Trouble{Text: fmt.Sprintf("%s showed when time was skipped, and could not be confirmed in real time", c.Anomaly)}]++
		}
	}
	return slices.DeleteFunc(all, func(c *candidate) bool { return c.skipped && c.Severity == checker.Violation }), err
}
