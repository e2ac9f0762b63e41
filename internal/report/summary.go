package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/internal/plain"
	"github.com/lockrig/lockrig/internal/result"
)

// This file holds what every format says first about a result and a finding, so that all say the same.

// subjectOf is what was judged.
func subjectOf(r result.Result) string {
	return shorten(cmp.Or(r.Lock, r.Scenario, some(r.Files, 3), r.HistoryPath, "history"), messageWidth)
}

func verdictWord(r result.Result) string { return strings.ToUpper(plain.Text(string(r.Verdict))) }

// comparesTTLs reports whether the result is about what each TTL costs, as it
// is unless the lock is broken. Overlaps are then the measure, and not the news.
func comparesTTLs(r result.Result) bool {
	return len(r.TTLs) > 1 && !slices.ContainsFunc(r.Findings, func(f result.Finding) bool { return f.Severity == checker.Violation })
}

// rangeOf says what a comparison of TTLs ran and assumed.
func rangeOf(r result.Result) string {
	first, last := r.TTLs[0], r.TTLs[len(r.TTLs)-1]
	return fmt.Sprintf("%d TTLs from %s to %s, with %s of each", len(r.TTLs), plain.Duration(first.TTL), plain.Duration(last.TTL),
		count(first.Runs, "run"))
}

// workOf says how long the holders of a range worked.
func workOf(r result.Result) string {
	work := r.Work
	switch {
	case work.IsZero():
		return ""
	case work.Shape == "lognormal":
		return fmt.Sprintf("half of the jobs take under %s, and one in a hundred over %s (lognormal)", work.Low, work.High)
	case work.Shape == "exp":
		return fmt.Sprintf("a job takes %s on average (exponential)", work.Low)
	case work.Low == work.High:
		return fmt.Sprintf("every job takes %s", work.Low)
	}
	return fmt.Sprintf("a job takes from %s to %s, evenly spread", work.Low, work.High)
}

// headlineOf is what follows the verdict and the subject.
func headlineOf(r result.Result) string {
	groups := groupsOf(r)
	switch {
	case len(groups) > 0 && groups[0].fails:
		return join("; ", failureOf(r, groups[0].first()), missedIn(r), avoidableIn(r))
	case r.Verdict == checker.Inconclusive:
		return join("; ", cmp.Or(missedIn(r), "nothing failed, but this is no pass"), avoidableIn(r))
	}
	return join("; ", missedIn(r), absentFrom(r), avoidableIn(r))
}

func failureOf(r result.Result, f result.Finding) string {
	if sold := excess(r, f); sold != "" {
		return sold + ", " + titleOf(f)
	}
	return headingOf(f)
}

// excess gives the sales beside the stock, if f is that more was sold than there was.
func excess(r result.Result, f result.Finding) string {
	if f.Anomaly != checker.Oversold || r.Stats == nil || r.History == nil || r.History.Header.Stock == nil {
		return ""
	}
	sold, stock := int64(r.Stats.Sold)*max(r.History.Header.Amount, 1), *r.History.Header.Stock
	if sold <= stock {
		return ""
	}
	return fmt.Sprintf("%s sold of %s", humanize.Comma(sold), humanize.Comma(stock))
}

func missedIn(r result.Result) string {
	if len(r.Missed) == 0 {
		return ""
	}
	var missed []string
	for _, expected := range r.Missed {
		anomaly, severity, _ := strings.Cut(expected, "/")
		missed = append(missed, plain.Text(anomaly+" ("+cmp.Or(severity, string(checker.Violation))+")"))
	}
	return "did NOT reproduce the expected " + strings.Join(missed, " and ")
}

// avoidableIn counts the avoidable warnings that do not fail, as the summary lists them.
func avoidableIn(r result.Result) string {
	if r.Locks != nil {
		return unsafeIn(r)
	}
	if n := len(entriesOf(r, isAvoidable)); n > 0 {
		return count(n, "avoidable warning")
	}
	return ""
}

// absentFrom says what a pass did not find.
func absentFrom(r result.Result) string {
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
	case r.Seen != nil && !r.Application:
		return absent + " in " + grantsIn(r.Seen)
	case r.Stats != nil && r.Stats.Calls == 0:
		return absent + " in " + count(r.Stats.Buys, "request")
	case r.Stats != nil:
		return absent + " in " + count(r.Stats.Calls, "call")
	}
	return absent
}

func titleOf(f result.Finding) string { return plain.Text(string(f.Anomaly) + " (" + tagOf(f) + ")") }

func tagOf(f result.Finding) string {
	tag := map[checker.Avoidability]string{checker.Avoidable: "avoidable ", checker.Unavoidable: "unavoidable "}[f.Avoidable] +
		string(f.Severity)
	if f.Accepted {
		tag += ", accepted"
	}
	return tag
}

func headingOf(f result.Finding) string { return join(", ", titleOf(f), frequencyOf(f)) }

// frequencyOf says how often the finding was seen.
func frequencyOf(f result.Finding) string {
	var seen, repeated string
	if f.Count > 1 {
		seen = number(f.Count) + " times"
	}
	if f.CountCapped {
		seen = after("at least ", seen)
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

// scriptOf is the lines of the script that the guilty command ran, without their common indent.
func scriptOf(f result.Finding) []string {
	const mostLines = 30
	lines := slices.DeleteFunc(plain.Lines(f.Script), func(line string) bool { return strings.TrimSpace(line) == "" })
	indent := len(f.Script)
	for _, line := range lines {
		indent = min(indent, len(line)-len(strings.TrimLeft(line, " ")))
	}
	for i, line := range lines {
		lines[i] = line[indent:]
	}
	if len(lines) > mostLines {
		return append(lines[:mostLines:mostLines], "… and "+count(len(lines)-mostLines, "more line"))
	}
	return lines
}
