package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/plain"
	"github.com/lockrig/lockrig/internal/result"
)

// This file holds what every format says about a result, so that all say the same.

// A group is the findings of one anomaly and severity that all fail, or all do not.
type group struct {
	findings []result.Finding
	fails    bool
}

func (g group) first() result.Finding { return g.findings[0] }

func fails(r result.Result, f result.Finding) bool {
	return !f.Accepted && f.Severity.AtLeast(cmp.Or(r.FailOn, checker.Violation))
}

// searched reports whether the result is verify's.
func searched(r result.Result) bool {
	return r.Tried != nil || slices.ContainsFunc(r.Findings, func(f result.Finding) bool { return f.Trigger != "" })
}

// groupsOf puts the failing findings first, then the gravest. Only a search's
// findings are joined: those of one run differ in their cause.
func groupsOf(r result.Result) []group {
	var groups []group
	for _, f := range r.Findings {
		f.History = cmp.Or(f.History, r.History)
		i := slices.IndexFunc(groups, func(g group) bool {
			return g.first().Anomaly == f.Anomaly && g.first().Severity == f.Severity && g.first().Accepted == f.Accepted
		})
		if i == none || !searched(r) {
			i, groups = len(groups), append(groups, group{fails: fails(r, f)})
		}
		groups[i].findings = append(groups[i].findings, f)
	}
	slices.SortStableFunc(groups, func(a, b group) int { return cmp.Compare(a.rank(), b.rank()) })
	return groups
}

func (g group) rank() int {
	rank := slices.Index(severities, g.first().Severity)
	if !g.fails {
		rank += len(severities)
	}
	return rank
}

var severities = []checker.Severity{checker.Violation, checker.Limit, checker.Warning}

// isTold reports whether a summary tells the group's story, or only names it.
func isTold(r result.Result, g group) bool {
	return g.fails || !searched(r) && g.first().Severity.AtLeast(checker.Limit)
}

func (g group) triggers() []string {
	var triggers nameSet
	for _, f := range g.findings {
		triggers.add(f.Trigger)
	}
	return triggers.names
}

// gist is the first cause in a search's group with its triggers, and a count of the other causes.
func (g group) gist() string {
	var causes, triggers nameSet
	for _, f := range g.findings {
		causes.add(f.Cause)
		if f.Cause == g.first().Cause {
			triggers.add(f.Trigger)
		}
	}
	gist := g.first().Cause + " (trigger " + some(triggers.names, 2) + ")"
	if len(causes.names) > 1 {
		gist += "; the report has " + count(len(causes.names)-1, "other cause")
	}
	return gist
}

// subjectOf is what was judged.
func subjectOf(r result.Result) string {
	return shorten(cmp.Or(r.Lock, r.Scenario, r.HistoryPath, "history"), messageWidth)
}

func verdictWord(r result.Result) string { return strings.ToUpper(plain.Text(string(r.Verdict))) }

// headlineOf is what follows the verdict and the subject.
func headlineOf(r result.Result) string {
	groups := groupsOf(r)
	switch {
	case len(groups) > 0 && groups[0].fails:
		return headingOf(groups[0].first())
	case r.Verdict == checker.Inconclusive:
		return "nothing failed, but that proves nothing"
	}
	absent := map[checker.Severity]string{checker.Limit: "no violation or limit", checker.Warning: "no finding"}[r.FailOn]
	absent = cmp.Or(absent, "no violation")
	if slices.ContainsFunc(r.Findings, func(f result.Finding) bool { return f.Accepted }) {
		absent = strings.Replace(absent, "no ", "no new ", 1)
	}
	switch {
	case r.Tried != nil && r.Tried.Shard != "":
		return fmt.Sprintf("%s in %s, which are only shard %s of the search", absent, count(r.Runs, "run"), r.Tried.Shard)
	case r.Runs > 1:
		return absent + " in " + count(r.Runs, "run")
	case r.Stats != nil:
		return absent + " in " + count(r.Stats.Calls, "call")
	}
	return absent
}

// settingOf says where a run took place.
func settingOf(r result.Result) string {
	seed := ""
	if r.Seed != 0 {
		seed = fmt.Sprintf("seed %d", r.Seed)
	}
	return plain.Text(join(", ", r.Scenario, join(" on ", r.Engine, r.Server), seed))
}

func titleOf(f result.Finding) string {
	accepted := ""
	if f.Accepted {
		accepted = ", accepted"
	}
	return plain.Text(fmt.Sprintf("%s (%s%s)", f.Anomaly, f.Severity, accepted))
}

func headingOf(f result.Finding) string { return join(", ", titleOf(f), frequencyOf(f)) }

// frequencyOf says how often the finding was seen.
func frequencyOf(f result.Finding) string {
	var seen, repeated string
	if f.Count > 1 {
		seen = number(f.Count) + " times"
	}
	if f.Replays > 0 {
		repeated = fmt.Sprintf("repeated %d of %d%s", f.Repeated, f.Replays, after(" on ", plain.Text(f.RepeatedOn)))
	}
	return join(", ", seen, repeated)
}

// acceptFlag is the flag that makes verify pass over the finding.
func acceptFlag(f result.Finding) string {
	if f.Trigger == "" || f.Accepted {
		return ""
	}
	return fmt.Sprintf("--accept %s:%s", f.Anomaly, f.Trigger)
}

// A fact is one labelled line of a summary.
type fact struct{ Label, Text string }

// facts are the figures of a result, and what it did not cover.
func factsOf(r result.Result) []fact {
	var facts []fact
	for _, doubt := range r.Doubts {
		facts = append(facts, fact{"Doubt", doubt})
	}
	if r.Tried != nil {
		facts = append(facts, triedFacts(r.Tried, r.Runs)...)
	}
	facts = append(facts, fact{"Ran", settingOf(r)})
	if r.Tried == nil && r.History != nil {
		facts = append(facts, fact{"Faults", tally(firedIn(r.History))})
	}
	if r.Stats != nil {
		facts = append(facts, fact{"Calls", callCounts(r.Stats)}, fact{"Store", saleWords(r.Stats)})
	}
	for _, note := range r.Notes {
		facts = append(facts, fact{"Note", note})
	}
	facts = slices.DeleteFunc(facts, func(f fact) bool { return f.Text == "" })
	for i := range facts {
		facts[i].Text = plain.Text(facts[i].Text)
	}
	return facts
}

func triedFacts(t *result.Tried, runs int) []fact {
	var engines nameSet
	for _, stage := range t.Stages {
		engines.add(stage.Engine)
	}
	tried := []string{count(runs, "run") + " in " + plain.Duration(t.Elapsed) + after(" of shard ", t.Shard)}
	for _, engine := range engines.names {
		tried = append(tried, runsOn(t, engine))
	}
	return []fact{
		{"Tried", strings.Join(append(tried, sweepWords(t)), "; ")},
		{"Faults", tally(t.Faults)},
		{"Skipped", strings.Join(t.Skipped, "; ")},
	}
}

// runsOn adds up an engine's stages over its leases.
func runsOn(t *result.Tried, engine string) string {
	var names, leases nameSet
	sums := map[string]result.Stage{}
	for _, stage := range t.Stages {
		if sum := sums[stage.Name]; stage.Engine == engine {
			names.add(stage.Name)
			leases.add(plain.Duration(stage.TTL))
			sums[stage.Name] = result.Stage{Runs: sum.Runs + stage.Runs, Planned: sum.Planned + stage.Planned}
		}
	}
	stages := make([]string, len(names.names))
	for i, name := range names.names {
		stages[i] = progressOf(sums[name]) + " " + name
	}
	return fmt.Sprintf("%s, TTL %s: %s", engine, strings.Join(leases.names, " and "), strings.Join(stages, ", "))
}

func sweepWords(t *result.Tried) string {
	sweep := "the single-fault sweep"
	if t.Shard != "" {
		sweep = "this shard of " + sweep
	}
	if t.SweepComplete {
		return sweep + " is complete"
	}
	return sweep + " is not complete"
}

// firedIn counts a history's faults by kind. One that hit several nodes is counted for each.
func firedIn(h *history.History) map[string]int {
	fired := map[string]int{}
	for i := range h.Events {
		if e := &h.Events[i]; e.F == history.Fault && e.Type == history.Invoke && e.Detail != nil {
			fired[name(e.Detail.Fault)]++
		}
	}
	return fired
}

func commonestFirst(counts map[string]int) []string {
	return slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b))
	})
}

func tally(counts map[string]int) string {
	var entries []string
	for _, kind := range commonestFirst(counts) {
		entries = append(entries, kind+glue+"×"+number(counts[kind]))
	}
	return strings.Join(entries, ", ")
}

func progressOf(s result.Stage) string {
	if s.Planned == 0 || s.Planned == s.Runs {
		return number(s.Runs)
	}
	return number(s.Runs) + " of " + number(s.Planned)
}

func callCounts(s *result.Stats) string {
	if s.Calls == 0 {
		return ""
	}
	text := fmt.Sprintf("%s in %s: %s, %s", number(s.Calls), plain.Duration(s.Elapsed), count(s.Grants, "grant"), count(s.Refusals, "refusal"))
	// A rate and percentiles of a handful of calls mean nothing.
	if s.Calls >= 100 && s.P99 > 0 {
		text += fmt.Sprintf("; %s a second; acquire p50 %s, p99 %s", number(int(s.Throughput)), plain.Duration(s.P50), plain.Duration(s.P99))
	}
	return text
}

func saleWords(s *result.Stats) string {
	if s.Buys == 0 {
		return ""
	}
	var reached, left string
	sold := " completed"
	if s.ReachedStore > 0 {
		reached = fmt.Sprintf("%s reached the store (at most %s at a time)", number(s.ReachedStore), number(s.PeakInStore))
	}
	if s.Left != nil {
		left, sold = number(int(*s.Left))+" left", " sold"
	}
	return join(", ", count(s.Buys, "request"), reached, number(s.Sold)+sold, left)
}

// A table is rows of plain cells under a heading.
type table struct {
	Head []string
	Rows [][]string
	// Numeric says which columns are aligned to the right.
	Numeric []bool
}

func ttlTable(rows []result.TTLRow) table {
	t := table{
		Head:    []string{"TTL", "Runs", "Holds", "Overlapped", "Crashes", "Mean stall", "Worst stall"},
		Numeric: slices.Repeat([]bool{true}, 7),
	}
	for _, row := range rows {
		mean, worst := "–", "–"
		if row.Crashes > 0 {
			mean, worst = plain.Duration(row.MeanStall), plain.Duration(row.MaxStall)
		}
		t.Rows = append(t.Rows, []string{
			plain.Duration(row.TTL), number(row.Runs), number(row.Holds), percent(row.Overlaps, row.Holds), number(row.Crashes), mean, worst,
		})
	}
	return t
}

func lockTable(results []result.Result) table {
	t := table{
		Head:    []string{"Lock", "Verdict", "Runs", "Violations", "Limits", "Warnings"},
		Numeric: []bool{false, false, true, false, false, false},
	}
	for _, r := range results {
		row := []string{subjectOf(r), verdictWord(r), number(r.Runs)}
		for _, severity := range severities {
			row = append(row, cmp.Or(strings.Join(anomaliesOf(r, severity), ", "), "–"))
		}
		t.Rows = append(t.Rows, row)
	}
	return t
}

func anomaliesOf(r result.Result, severity checker.Severity) []string {
	var names nameSet
	for _, g := range groupsOf(r) {
		if f := g.first(); f.Severity == severity && f.Accepted {
			names.add(plain.Text(string(f.Anomaly)) + " (accepted)")
		} else if f.Severity == severity {
			names.add(plain.Text(string(f.Anomaly)))
		}
	}
	return names.names
}
