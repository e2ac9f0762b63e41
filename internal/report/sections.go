package report

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/internal/result"
)

func isAccepted(f result.Finding) bool { return f.Accepted }
func isLimit(f result.Finding) bool    { return !f.Accepted && f.Severity == checker.Limit }

func isAvoidable(f result.Finding) bool { return !f.Accepted && f.Avoidable == checker.Avoidable }

func isOtherWarning(f result.Finding) bool {
	return !f.Accepted && f.Severity == checker.Warning && f.Avoidable != checker.Avoidable
}

// sectionsOf lists the findings that are not told, and then what was not covered.
func sectionsOf(r result.Result) []block {
	gaps := block{Title: "Not covered", About: "this result says nothing about these", Entries: gapsIn(r)}
	if !searched(r) && !comparesTTLs(r) {
		return []block{{Title: "Findings that do not fail", Entries: untoldIn(r)}, gaps}
	}
	harmless := block{
		only: inFiles, Title: "Unavoidable warnings", About: "correct code shows these too under such faults, and no lock prevents them",
		Entries: entriesOf(r, isOtherWarning),
	}
	return []block{
		{Title: "Accepted", About: "known findings, which would otherwise count", Entries: entriesOf(r, isAccepted)},
		{Title: "Avoidable warnings", About: "nothing unsafe happened, but better code does not do this",
			Entries: entriesOf(r, isAvoidable)},
		{Title: "Remaining risks", About: "no lock of this design prevents these", Entries: remediesOnce(entriesOf(r, isLimit))},
		harmless, namesOnly(harmless), gaps,
	}
}

// namesOnly is what a terminal says of a section that calls for nothing.
func namesOnly(section block) block {
	var names nameSet
	for _, e := range section.Entries {
		names.add(strings.Split(e.Name, ", ")...)
	}
	if names.names == nil {
		return block{}
	}
	return block{only: onTerminal,
		Sentences: []string{section.Title + ": " + strings.Join(names.names, ", ") + ". " + capital(section.About) + "."}}
}

// untoldIn has an entry for each finding of one history whose story is not told.
func untoldIn(r result.Result) (entries []entry) {
	for _, g := range groupsOf(r) {
		if f := g.first(); !isTold(r, g) {
			e := entry{titleOf(f), summaryOf(f.Finding, nil), []field{detailsOf(f)}}
			if r.Locks != nil {
				e.Fields = append(e.Fields, field{Label: "Seen", Text: f.Command, Code: true})
			}
			e.Fields = append(e.Fields, labelled("Fix", f.Fix))
			entries = append(entries, e)
		}
	}
	return entries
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
		e := entry{named, cmp.Or(f.Cause, f.Summary), []field{labelled("Fix", f.Fix)}}
		if f.Severity == checker.Limit {
			e.Fields[0].Label = "Remedy"
		}
		if f.Severity == checker.Limit && f.CauseID != "" {
			e.Name, e.Text = f.CauseID, e.Text+" ("+named+")"
		}
		if isAvoidable(f) || comparesTTLs(r) || r.Application {
			e.Fields = append(e.Fields, replayOf(f)...)
		}
		entries = append(entries, e)
	}
	return entries
}

// betweenRemedies parts the remedies that one fix lists.
var betweenRemedies = regexp.MustCompile(`[;,] and |; `)

// remediesOnce moves each remedy that several risks share to an entry of its own. An entry's first field is its remedy.
func remediesOnce(risks []entry) []entry {
	var remedies nameSet
	helps := map[string][]string{}
	for _, risk := range risks {
		for _, remedy := range betweenRemedies.Split(risk.Fields[0].Text, -1) {
			remedies.add(remedy)
			helps[remedy] = append(helps[remedy], risk.Name)
		}
	}
	isShared := func(remedy string) bool { return len(helps[remedy]) > 1 }
	for _, risk := range risks {
		if own := betweenRemedies.Split(risk.Fields[0].Text, -1); slices.ContainsFunc(own, isShared) {
			risk.Fields[0].Text = strings.Join(slices.DeleteFunc(own, isShared), "; ")
		}
	}
	all := len(risks)
	for _, remedy := range remedies.names {
		if !isShared(remedy) {
			continue
		}
		shared := entry{Name: "Against all of these", Text: remedy}
		if len(helps[remedy]) < all {
			shared.Name = "Against " + listed(helps[remedy])
		}
		if strings.Contains(remedy, fencing.Name) {
			shared.Text += ". A " + fencing.Name + " is " + fencing.Text
		}
		risks = append(risks, shared)
	}
	return risks
}

func gapsIn(r result.Result) []entry {
	var entries []entry
	for _, gap := range r.NotCovered {
		entries = append(entries, entry{gap.What, gap.Why, []field{labelled("To cover it", gap.How)}})
	}
	if r.Tried == nil {
		return entries
	}
	for _, skipped := range r.Tried.Skipped {
		if !slices.ContainsFunc(r.NotCovered, func(gap result.Gap) bool { return strings.Contains(gap.Why, skipped) }) {
			what, why, _ := strings.Cut(skipped, ": ")
			entries = append(entries, entry{Name: what, Text: why})
		}
	}
	return entries
}
