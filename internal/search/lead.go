package search

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/result"
	"github.com/lockrig/lockrig/internal/rig"
	"github.com/lockrig/lockrig/internal/run"
	"github.com/lockrig/lockrig/internal/scenario"
)

// A lead is a finding and the smallest scenario so far that shows it.
type lead struct {
	finding  checker.Finding
	scenario scenario.Scenario
	engine   run.Engine
	trigger  string
	// history is the one that the finding indexes, once there is one.
	history *history.History
	// rank is the stage and the run that found it.
	rank [2]int
	// harms are all that the scenario shows.
	harms []scenario.Expectation
	// repeated of replays on the live engine showed it again.
	repeated, replays int
	server            string
}

func byRank(a, b *lead) int { return slices.Compare(a.rank[:], b.rank[:]) }

func (l *lead) needsReplays() bool { return l.finding.Timed && l.engine == run.Live }

// replays is how often a counterexample is tried on the live engine.
const replays = 5

// refine turns the leads into findings: shrunk, distinct, and replayed live.
// Timed ends with the budget, and ctx only on an interruption.
func (s *search) refine(ctx, timed context.Context) ([]*lead, error) {
	leads := s.leads
	slices.SortFunc(leads, byRank)
	// Shrinking leaves a part of the time for the replays.
	shrinking, cancel := context.WithTimeout(timed, (s.Budget-time.Since(s.began))*2/3)
	defer cancel()
	step := func(name string, engine run.Engine, width, runs int, do func(i int) error) error {
		var done int
		return inParallel(ctx, width, func(i int) bool { return i < runs }, func(i int) error {
			err := do(i)
			s.mu.Lock()
			defer s.mu.Unlock()
			if done++; s.Progress != nil {
				s.Progress(Progress{result.Stage{Name: name, Engine: string(engine), Runs: done, Planned: runs}, s.countFailing()})
			}
			if timed.Err() != nil || shrinking.Err() != nil && name == "shrinking" {
				return nil
			}
			return err
		})
	}
	s.leads = nil
	var err error
	for _, engine := range []run.Engine{run.Sim, run.Live} {
		here := slices.DeleteFunc(slices.Clone(leads), func(l *lead) bool { return l.engine != engine })
		err = cmp.Or(err, step("shrinking", engine, s.width(engine, s.Nodes), len(here), func(i int) error { return s.shrink(shrinking, here[i]) }))
	}
	leads = s.distinct(leads)
	s.leads = leads
	err = cmp.Or(err, s.each(ctx, run.Sim, func(i int) bool { return i < len(leads) }, func(i int) error { return s.record(ctx, leads[i]) }))
	again := slices.DeleteFunc(slices.Clone(leads), func(l *lead) bool { return !s.worthReplaying(l, leads) })
	// What the summary tells is replayed first and alone, so that our own load does not spoil it.
	alone := func(l *lead) bool { return s.heads(l, leads) && l.lasts() < quick }
	for _, first := range []bool{true, false} {
		batch, width := slices.DeleteFunc(slices.Clone(again), func(l *lead) bool { return alone(l) != first }), 1
		if !first {
			width = s.width(run.Live, s.Nodes) / 2
		}
		if err == nil && timed.Err() == nil {
			err = step("replaying", run.Live, width, len(batch)*replays, func(i int) error { return s.replay(timed, batch[i/replays]) })
		}
	}
	return slices.DeleteFunc(leads, s.unconfirmed), err
}

// distinct keeps the simplest lead of each anomaly and trigger, and puts the gravest first.
func (s *search) distinct(leads []*lead) []*lead {
	slices.SortStableFunc(leads, func(a, b *lead) int {
		return cmp.Or(
			run.GravestFirst(result.Finding{Finding: a.finding}, result.Finding{Finding: b.finding}),
			len(a.scenario.Faults)-len(b.scenario.Faults),
		)
	})
	var kept []*lead
	for _, l := range leads {
		if !slices.ContainsFunc(kept, func(other *lead) bool { return s.alike(l, other) }) {
			kept = append(kept, l)
		}
	}
	return kept
}

// record runs a simulated lead once more, for its history.
func (s *search) record(ctx context.Context, l *lead) error {
	if l.engine != run.Sim {
		return nil
	}
	res, err := s.runner.Run(ctx, run.Request{Lock: s.lock, Scenario: l.scenario, Engine: run.Sim, Keep: rig.Everything})
	if f, shows := finding(res.Findings, l.finding); shows {
		l.finding, l.history, l.harms = f, res.History, scenario.Harms(res.Findings)
	} else if err == nil {
		l.history = nil
		s.note(run.NotPinned)
	}
	return err
}

// quick is a run that is worth its real time even for a finding that changes nothing.
const quick = 3 * time.Second

func (l *lead) lasts() time.Duration { return l.history.Events[len(l.history.Events)-1].Time }

// worthReplaying spares the live engine a finding that takes long to see, unless it
// heads its anomaly, and spares lockrig itself a lock that ends its process.
func (s *search) worthReplaying(l *lead, all []*lead) bool {
	if s.Engine == run.Sim || l.history == nil || s.tooWild() {
		return false
	}
	grave := l.finding.Severity.AtLeast(s.FailOn)
	return s.heads(l, all) || l.needsReplays() || l.lasts() < quick && (grave || l.engine == run.Sim)
}

// heads reports whether a lead is the first of an anomaly that can fail the lock.
func (s *search) heads(l *lead, all []*lead) bool {
	first := slices.IndexFunc(all, func(other *lead) bool { return other.finding.Anomaly == l.finding.Anomaly })
	return l == all[first] && l.finding.Severity.AtLeast(s.FailOn)
}

// tooWild reports whether the lock ended a simulator's worker. Live, it would end lockrig.
func (s *search) tooWild() bool { return s.doubts[rig.EndedItsProcess] > 0 }

func (s *search) replay(ctx context.Context, l *lead) error {
	_, control, err := s.runner.Fit(ctx, s.lock, l.scenario, run.Live)
	if err != nil {
		return err
	}
	for _, f := range l.scenario.Faults {
		if s.runner.Refuses(s.lock, run.Live, f.Do) != nil {
			return nil
		}
	}
	var res rig.Result
	var tries int
	// A run that a stall spoilt says nothing either way.
	for spoilt := true; spoilt && tries < liveTries; tries++ {
		if res, err = s.runner.Run(ctx, run.Request{Lock: s.lock, Scenario: l.scenario, Engine: run.Live}); err != nil {
			return err
		}
		spoilt = len(res.Stalls) > 0 && !run.Shows(res.Findings, l.finding)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.runs += tries
	l.replays, l.server, s.server = l.replays+1, control.Server, control.Server
	if run.Shows(res.Findings, l.finding) {
		l.repeated++
	}
	return nil
}

// unconfirmed is a finding that rests on real time and did not come in every replay.
func (s *search) unconfirmed(l *lead) bool {
	if !l.needsReplays() || l.replays >= run.Replays && l.repeated == l.replays {
		return false
	}
	if s.fails(l) && (l.repeated > 0 || l.replays < run.Replays) {
		s.doubts[fmt.Sprintf("%s showed, but in only %d of %d replays, as after a stall of the machine", l.finding.Anomaly, l.repeated, l.replays)]++
	}
	return true
}

func (l *lead) present(accepted bool) result.Finding {
	f := result.Finding{
		Finding: l.finding, History: l.history, Trigger: l.trigger, Seed: l.scenario.Seed, Accepted: accepted,
		Repeated: l.repeated, Replays: l.replays, RepeatedOn: l.server,
	}
	if l.history == nil {
		f.Evidence, f.Culprit = nil, -1
	}
	return f
}

func (l *lead) counterexample() counterexample {
	c := counterexample{l.scenario, l.engine}
	if l.replays > 0 && l.repeated == l.replays {
		c.Engine = run.Live
	}
	c.Scenario.About, c.Scenario.Expect = l.finding.Summary, l.harms
	if len(l.harms) == 0 {
		c.Scenario.Expect = []scenario.Expectation{{Anomaly: l.finding.Anomaly, Severity: l.finding.Severity}}
	}
	return c
}
