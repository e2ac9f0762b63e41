package result

import (
	"cmp"
	"context"
	"slices"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/scenario"
)

// Keep says how much of a run its caller wants back. A search of thousands of runs wants little.
type Keep int

// What is kept beside the findings.
const (
	KeepNothing Keep = iota
	KeepHash
	KeepHistory
)

// A Trouble says why a run could not be carried out, or judged, to its end. The zero value is none.
type Trouble struct {
	ID   TroubleID
	Text string
}

// A TroubleID is a kind of trouble.
type TroubleID int

// The troubles.
const (
	// CutShort is a run that the rig ended, since what followed would not have been evidence.
	CutShort TroubleID = iota + 1
	// Stalled is a run in which the machine may have faked a violation.
	Stalled
	OverBudget
	// EndedProcess is a run whose lock took a simulator's worker down.
	EndedProcess
)

// Of presents a history and what the checker made of it. It fails on a limit, until Decide says otherwise.
func Of(h *history.History, checked checker.Result) Result {
	header := h.Header
	r := Result{
		Runs: 1, Doubts: checked.Doubts, Notes: h.Notes, Application: header.OfApplication(),
		Lock: header.Lock, Scenario: header.Scenario, Engine: header.Engine, Server: header.Server, Seed: header.Seed, TTL: header.TTL,
	}
	for _, f := range checked.Findings {
		r.Findings = append(r.Findings, Finding{Finding: f})
	}
	r.SetHistory(h)
	r.Decide(checker.Limit)
	return r
}

// Judge checks the history of a run. The result does not keep the history.
func Judge(ctx context.Context, h *history.History, keep Keep) Result {
	checked := checker.Check(ctx, h, checker.Budget{})
	r := Of(h, checked)
	r.Fired, r.Unfired = countFaults(h)
	for i := range h.Events {
		if e := &h.Events[i]; e.IsStall() {
			r.Disturbed = true
		} else if e.F == history.Doubt {
			r.Trouble = Trouble{CutShort, e.Error}
		}
	}
	switch {
	case checked.Stalled:
		r.Trouble = Trouble{Stalled, "the machine was too busy, or the server too far, to tell at this TTL whether the lock was stuck"}
	case checked.Spent:
		r.Trouble = Trouble{OverBudget, "the check ran out of its budget"}
	}
	if keep != KeepNothing {
		r.HistoryHash = h.Hash()
	}
	r.SetHistory(nil)
	return r
}

// SetHistory gives the result of one run, and its findings, their history.
func (r *Result) SetHistory(h *history.History) {
	r.History = h
	for i := range r.Findings {
		r.Findings[i].History = h
	}
}

// VerdictOn fails on a finding at least as grave as failOn that is not accepted. That outranks any doubt.
func (r Result) VerdictOn(failOn checker.Severity) checker.Verdict {
	judged := checker.Result{Doubts: r.Doubts}
	for _, f := range r.Findings {
		if !f.Accepted {
			judged.Findings = append(judged.Findings, f.Finding)
		}
	}
	return judged.Verdict(failOn)
}

// Decide sets the verdict.
func (r *Result) Decide(failOn checker.Severity) { r.FailOn, r.Verdict = failOn, r.VerdictOn(failOn) }

// Shows reports whether the result has an anomaly with that severity.
func (r Result) Shows(anomaly checker.Anomaly, severity checker.Severity) bool {
	return slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Anomaly == anomaly && f.Severity == severity })
}

// Harms lists the distinct violations and limits, in order of name.
func (r Result) Harms() []scenario.Expectation {
	var harms []scenario.Expectation
	for _, f := range r.Findings {
		if f.Severity.AtLeast(checker.Limit) {
			harms = append(harms, scenario.Expectation{Anomaly: f.Anomaly, Severity: f.Severity})
		}
	}
	slices.SortFunc(harms, func(a, b scenario.Expectation) int { return cmp.Compare(a.String(), b.String()) })
	return slices.Compact(harms)
}

// GravestFirst orders findings by severity, and then as the anomalies are listed.
func GravestFirst(a, b Finding) int {
	severities := []checker.Severity{checker.Violation, checker.Limit, checker.Warning}
	return cmp.Or(
		slices.Index(severities, a.Severity)-slices.Index(severities, b.Severity),
		slices.Index(checker.Anomalies(), a.Anomaly)-slices.Index(checker.Anomalies(), b.Anomaly),
	)
}
