package search

import (
	"slices"
	"time"

	"github.com/lockrig/lockrig/internal/result"
	"github.com/lockrig/lockrig/internal/run"
	"github.com/lockrig/lockrig/internal/scenario"
)

// A candidate is a finding and the smallest scenario so far that shows it.
type candidate struct {
	result.Finding
	scenario scenario.Scenario
	engine   run.Engine
	// rank is the stage and the run that found it.
	rank [2]int
	// harms are all that the scenario shows.
	harms []scenario.Expectation
	// skipped says that it has been seen only with time skipped, and realUntil how much of its run needs real time.
	skipped   bool
	realUntil time.Duration
	// tested says that it has been sent to be replayed while the search was still exploring.
	tested bool
}

func byRank(a, b *candidate) int { return slices.Compare(a.rank[:], b.rank[:]) }

// needsReplays reports whether a stall of the machine may have faked it.
func (c *candidate) needsReplays() bool {
	stands, _ := c.confirm()
	return !stands
}

func (c *candidate) confirm() (stands bool, doubt string) {
	if c.engine != run.Live || c.realUntil > 0 {
		// No stall that went unseen is as long as a long lease.
		return true, ""
	}
	return run.Tally{Replays: c.Replays, Repeated: c.Repeated}.Confirm(c.Finding.Finding)
}

func (c *candidate) isSteady() bool { return c.Replays > 0 && c.Repeated == c.Replays }

// request runs sc as the candidate was found.
func (c *candidate) request(l *run.Lock, sc scenario.Scenario) run.Request {
	return run.Request{Lock: l, Scenario: sc, Engine: c.engine, SkipAhead: c.skipped || c.realUntil > 0, RealUntil: c.realUntil}
}

// adopt takes the candidate's finding from a run of sc, and reports whether the run has it.
func (c *candidate) adopt(sc scenario.Scenario, res result.Result) bool {
	at := slices.IndexFunc(res.Findings, func(f result.Finding) bool { return f.Kind() == c.Kind() })
	if at >= 0 {
		c.Finding, c.scenario, c.harms = res.Findings[at], sc, res.Harms()
		c.Trigger = trigger(sc.Faults)
	}
	return at >= 0
}

// follow keeps the earliest candidate of each kind, so that the outcome does not depend on which run ended first.
func (s *search) follow(c *candidate) {
	c.Trigger = trigger(c.scenario.Faults)
	at := slices.IndexFunc(s.candidates, func(other *candidate) bool { return s.alike(c, other) && other.Kind() == c.Kind() })
	if at < 0 {
		s.candidates = append(s.candidates, c)
	} else if byRank(c, s.candidates[at]) < 0 && !s.candidates[at].tested {
		s.candidates[at] = c
	}
}

// alike tells apart by trigger the findings that can fail the lock, so that a
// known bug does not hide a new one. Milder ones differ only by their cause.
func (s *search) alike(a, b *candidate) bool {
	if a.Anomaly != b.Anomaly || a.Severity != b.Severity {
		return false
	}
	if a.Severity.AtLeast(s.FailOn) {
		return a.Trigger == b.Trigger
	}
	return a.Kind() == b.Kind()
}

func (s *search) accepts(c *candidate) bool {
	return Accepts(s.Accept, c.Anomaly, c.scenario.Faults)
}

func (s *search) fails(c *candidate) bool { return c.Severity.AtLeast(s.FailOn) && !s.accepts(c) }

// countFailing leaves out the candidates that may yet come to nothing: a live one
// that a stall may have faked, and one that may shrink to an accepted trigger.
func (s *search) countFailing() (n int) {
	for _, c := range s.candidates {
		if s.unaccepted(c) && !c.needsReplays() {
			n++
		}
	}
	return n
}

func (s *search) unaccepted(c *candidate) bool {
	return s.fails(c) && !slices.ContainsFunc(s.Accept, func(k Known) bool { return k.anomaly == c.Anomaly })
}

func (s *search) failing() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.countFailing()
}
