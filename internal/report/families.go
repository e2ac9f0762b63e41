package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/internal/plain"
	"github.com/lockrig/lockrig/internal/result"
)

// mostFamilies is how many families of an audit are shown. The JSON has them all.
const mostFamilies = 20

// unsafeIn counts what an audit found that does not fail, but for the headline's own finding.
func unsafeIn(r result.Result) string {
	counts := map[checker.Anomaly]int{}
	for _, f := range r.Findings {
		switch {
		case f.Accepted || f.Severity != checker.Warning || len(r.Findings) == 1 && r.Verdict == checker.Fail:
		case f.Anomaly == checker.UnsafePattern:
			counts[f.Anomaly]++
		default:
			counts[f.Anomaly] += f.Count
		}
	}
	var parts []string
	for anomaly, noun := range map[checker.Anomaly]string{
		checker.ExpiredLease: "expired lease", checker.NeverFreed: "stuck key", checker.UnsafePattern: "unsafe pattern",
	} {
		if counts[anomaly] > 0 {
			parts = append(parts, count(counts[anomaly], noun))
		}
	}
	slices.Sort(parts)
	if slices.ContainsFunc(r.NotCovered, func(g result.Gap) bool { return g.What == result.UnjudgedLeases }) {
		parts = append(parts, "contended keys that were not judged ran out")
	}
	return strings.Join(parts, "; ")
}

func familiesOf(r result.Result) []block {
	var views []block
	for _, f := range r.Locks[:min(len(r.Locks), mostFamilies)] {
		v := block{Kind: "family", Title: shorten(f.Pattern, messageWidth), Fields: familyFacts(f), Bars: holdBars(f)}
		if f.DB != 0 {
			v.Title += fmt.Sprint(" in database ", f.DB)
		}
		if len(f.Unsafe) > 0 {
			v.Tag = "unsafe"
		}
		views = append(views, v)
	}
	if more := len(r.Locks) - len(views); more > 0 {
		last := &views[len(views)-1]
		last.Fields = append(last.Fields, labelled("More", "--json lists "+number(more)+" more families"))
	}
	return views
}

func familyFacts(f result.Family) []field {
	ways := func(ways []string, otherwise string) string { return cmp.Or(strings.Join(ways, "; or "), otherwise) }
	ttl, holds := "none", "none was seen to end"
	if f.TTL > 0 {
		ttl = plain.Duration(f.TTL)
	}
	if f.Ended > 0 {
		holds = fmt.Sprintf("median %s, p99 %s, longest %s", plain.Duration(f.P50), plain.Duration(f.P99), plain.Duration(f.Longest))
	}
	if f.Untimed > 0 {
		untimed := number(f.Untimed) + " not timed, since their releases may have been other holders'"
		if holds += "; " + untimed; f.Ended == 0 {
			holds = untimed
		}
	}
	if f.Framework != "" {
		ttl += ", which " + f.Framework + " takes from " + f.Setting
	}
	facts := []field{
		labelled("Take", ways(f.Taken, "not seen")),
		labelled("Extend", ways(f.Extended, "not seen")),
		labelled("Release", ways(f.Released, "not seen")),
		labelled("Unsafe", cmp.Or(strings.Join(f.Unsafe, ", "), "nothing that a capture shows")),
		labelled("Use", fmt.Sprintf("%s of %s, and %s; a rival was refused during %s of the holds",
			count(f.Grants, "grant"), count(f.Keys, "key"), count(f.Refusals, "refusal"), percent(f.Contended, f.Grants))),
		labelled("TTL", ttl),
		labelled("Holds", holds),
	}
	for _, note := range f.Notes {
		facts = append(facts, labelled("Note", note))
	}
	var known []string
	for _, anomaly := range f.Anomalies {
		known = append(known, "--accept "+shellescape.Quote(plain.Text(string(anomaly)+":"+strings.ReplaceAll(f.Pattern, ",", "*"))))
	}
	if known != nil {
		facts = append(facts, copyable("Accept", strings.Join(known, " ")))
	}
	return facts
}

func holdBars(f result.Family) []bar {
	var labels []string
	var counts []int
	from := 0
	for _, share := range f.Holds {
		labels, counts = append(labels, fmt.Sprintf("Held for %d–%d%% of the TTL", from, share.UpTo)), append(counts, share.Holds)
		from = share.UpTo
	}
	labels, counts = append(labels, "Longer, renewed", "Outlived the lease", "Left to expire"),
		append(counts, f.Renewed, f.Overran, f.Expired)
	most := slices.Max(counts)
	if most == 0 {
		return nil
	}
	bars := make([]bar, len(labels))
	for i, label := range labels {
		bars[i] = newBar(label, counts[i], most)
	}
	return bars
}
