package search

import (
	"fmt"
	"slices"
	"time"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/internal/result"
	"github.com/lockrig/lockrig/internal/run"
	"github.com/lockrig/lockrig/internal/scenario"
)

func (s *search) skip(what string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Contains(s.tried.Skipped, what) {
		s.tried.Skipped = append(s.tried.Skipped, what)
	}
}

func (s *search) note(notes ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, note := range notes {
		if !slices.Contains(s.notes, note) {
			s.notes = append(s.notes, note)
		}
	}
}

func (s *search) doubt(why result.Trouble, runs int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.doubts[why] += runs
}

// conclude makes the result. Broken is the set-up error that ended the search, if one did.
func (s *search) conclude(found []*candidate, interrupted bool, broken error) (result.Result, error) {
	s.tried.Elapsed = time.Since(s.began)
	out := result.Result{
		Lock: s.lock.Name, Runs: s.runs, Seed: s.Seed, Engine: string(s.Engine), Server: s.server, Notes: s.notes, Tried: &s.tried,
	}
	for doubt, runs := range s.doubts {
		out.Doubts = append(out.Doubts, fmt.Sprintf("%s (%d of the runs)", doubt.Text, runs))
	}
	slices.Sort(out.Doubts)
	if s.control != nil {
		out.NotCovered = s.notCovered()
		if s.TTL != 0 || !s.lock.Traits().Simulates {
			out.TTL = s.control.TTL
		}
		if s.finish != nil {
			s.finish(&out)
		}
		if s.control.Unproven != "" {
			out.Doubts = slices.Insert(out.Doubts, 0, s.control.Unproven)
		}
	}
	switch {
	case interrupted:
		out.Doubts = append(out.Doubts, "the search was interrupted")
	case broken != nil:
		out.Notes = append(out.Notes, "a set-up error ended the search early: "+broken.Error())
	case s.stoppedEarly:
		how := "give a --budget"
		if s.FailFast {
			how = "leave out --fail-fast"
		}
		s.skip("further faults: the search stops at a failure; " + how + " to go on")
	case !s.tried.SweepComplete && len(out.Doubts) == 0:
		out.Doubts = append(out.Doubts,
			fmt.Sprintf("the budget of %s was too short to try every single fault; give a larger --budget", s.Budget))
	}
	if s.unshrunk > 0 && broken == nil {
		out.Notes = append(out.Notes, fmt.Sprintf("time ran out before %d of the counterexamples were fully shrunk", s.unshrunk))
	}
	for _, c := range found {
		f, err := s.present(c)
		if err != nil {
			return out, err
		}
		out.Findings = append(out.Findings, f)
	}
	if out.Decide(s.FailOn); out.Verdict == checker.Pass && !s.tried.SweepComplete {
		out.Verdict = checker.Inconclusive
	}
	if out.Verdict == checker.Fail {
		out.Caveats = nil
	}
	return out, nil
}

// present gives a candidate's finding its counterexample.
func (s *search) present(c *candidate) (result.Finding, error) {
	f, sc := c.Finding, c.scenario
	f.Seed, f.Accepted, f.ReplayOn = sc.Seed, s.accepts(c), string(c.engine)
	if c.isSteady() {
		f.ReplayOn = string(run.Live)
	}
	if f.History == nil {
		f.Evidence, f.Culprit = nil, -1
	}
	if sc.About, sc.Expect = f.Summary, c.harms; len(c.harms) == 0 {
		sc.Expect = []scenario.Expectation{{Anomaly: f.Anomaly, Severity: f.Severity}}
	}
	if !s.lock.Listed {
		sc.Lock = ""
	}
	text, err := sc.YAML()
	f.Counterexample = string(text)
	return f, err
}
