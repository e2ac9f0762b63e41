package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/internal/plain"
	"github.com/lockrig/lockrig/internal/result"
)

// A section lists one sort of thing that a result leaves open: what a pass is worth.
type section struct {
	Title, About string
	Entries      []entry
	// harmless entries need only their names on a terminal.
	harmless bool
}

// An entry is a cause with its remedy, or a gap with the way to cover it.
type entry struct {
	Name, Text string
	// Advice follows its Label.
	Label, Advice string
	// replayed is the finding, if it is worth seeing again.
	replayed *result.Finding
}

func isAccepted(f result.Finding) bool { return f.Accepted }
func isLimit(f result.Finding) bool    { return !f.Accepted && f.Severity == checker.Limit }

func isAvoidable(f result.Finding) bool { return !f.Accepted && f.Avoidable == checker.Avoidable }

func isOtherWarning(f result.Finding) bool {
	return !f.Accepted && f.Severity == checker.Warning && f.Avoidable != checker.Avoidable
}

// sectionsOf lists the findings of a search or a range that are not told, and then what was not covered.
func sectionsOf(r result.Result) []section {
	var sections []section
	if searched(r) || comparesTTLs(r) {
		sections = []section{
			{Title: "Accepted", About: "known findings, which would otherwise count", Entries: entriesOf(r, isAccepted)},
			{Title: "Avoidable warnings", About: "nothing unsafe happened, but a better lock does not do this", Entries: entriesOf(r, isAvoidable)},
			{Title: "Remaining risks", About: risksIn(r), Entries: entriesOf(r, isLimit)},
			{Title: "Unavoidable warnings", About: "any lock shows these under such faults, and nothing unsafe happened", Entries: entriesOf(r, isOtherWarning), harmless: true},
		}
	}
	sections = append(sections, section{Title: "Not covered", About: "this result says nothing about these", Entries: gapsIn(r)})
	return slices.DeleteFunc(sections, func(s section) bool { return len(s.Entries) == 0 })
}

// risksIn says what the limits did, for a reader who knows none of lockrig's words.
func risksIn(r result.Result) string {
	var harms nameSet
	for _, f := range r.Findings {
		if isLimit(f) {
			harms.add(cmp.Or(meanings[f.Anomaly], plain.Text(string(f.Anomaly))))
		}
	}
	return "every lock of this design has these. When they struck, " + listed(harms.names)
}

// entriesOf has an entry for each cause among the findings that match and whose story is not told.
func entriesOf(r result.Result, match func(result.Finding) bool) []entry {
	var causes nameSet
	first, anomalies := map[string]result.Finding{}, map[string]*nameSet{}
	for _, g := range groupsOf(r) {
		for _, f := range g.findings {
			if isTold(r, g) || !match(f) {
				continue
			}
			cause := cmp.Or(f.CauseID, f.Cause, string(f.Anomaly))
			if causes.add(cause); anomalies[cause] == nil {
				first[cause], anomalies[cause] = f, &nameSet{}
			}
			anomalies[cause].add(string(f.Anomaly))
		}
	}
	var entries []entry
	for _, cause := range causes.names {
		f, named := first[cause], strings.Join(anomalies[cause].names, ", ")
		e := entry{Name: named, Text: cmp.Or(f.Cause, f.Summary), Label: "Fix", Advice: f.Fix}
		if f.Severity == checker.Limit {
			e.Label = "Remedy"
		}
		if f.Severity == checker.Limit && f.CauseID != "" {
			e.Name, e.Text = f.CauseID, e.Text+" ("+named+")"
		}
		if isAvoidable(f) || comparesTTLs(r) || f.History != nil && f.History.Header.Copies > 0 {
			e.replayed = &f
		}
		entries = append(entries, e.plain())
	}
	return entries
}

func gapsIn(r result.Result) []entry {
	var entries []entry
	for _, gap := range r.NotCovered {
		entries = append(entries, entry{Name: gap.What, Text: gap.Why, Label: "To cover it", Advice: gap.How}.plain())
	}
	if r.Tried == nil {
		return entries
	}
	for _, skipped := range r.Tried.Skipped {
		if !slices.ContainsFunc(r.NotCovered, func(gap result.Gap) bool { return strings.Contains(gap.Why, skipped) }) {
			what, why, _ := strings.Cut(skipped, ": ")
			entries = append(entries, entry{Name: what, Text: why}.plain())
		}
	}
	return entries
}

func (e entry) plain() entry {
	return entry{plain.Text(e.Name), plain.Text(e.Text), e.Label, plain.Text(e.Advice), e.replayed}
}
