package report

import (
	"cmp"
	"slices"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/internal/result"
)

// A group is findings that are told as one. They all fail, or all do not.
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

// groupsOf puts the failing findings first, then the gravest, then the
// steadiest. Only a search's findings are joined, by anomaly and severity, and
// those that fail by their cause too, so that one bug does not hide another.
func groupsOf(r result.Result) []group {
	var groups []group
	for _, f := range slices.SortedStableFunc(slices.Values(r.Findings), steadiestFirst) {
		f.History = cmp.Or(f.History, r.History)
		if len(r.TTLs) > 0 {
			f.Count = 0 // It is that of one run among many.
		}
		i := slices.IndexFunc(groups, func(g group) bool {
			return titleOf(g.first()) == titleOf(f) && (!g.fails || g.first().CauseID == f.CauseID)
		})
		if i == none || !searched(r) {
			i, groups = len(groups), append(groups, group{fails: fails(r, f)})
		}
		groups[i].findings = append(groups[i].findings, f)
	}
	slices.SortStableFunc(groups, func(a, b group) int { return cmp.Compare(a.rank(), b.rank()) })
	// What a sale is run for is its stock, so that comes before the double holders that explain it.
	if i := slices.IndexFunc(groups, func(g group) bool { return excess(r, g.first()) != "" }); i > 0 &&
		groups[i].rank() == groups[0].rank() {
		sale := groups[i]
		groups = slices.Insert(slices.Delete(groups, i, i+1), 0, sale)
	}
	return groups
}

// steadiestFirst orders findings by the share of their replays that missed them.
func steadiestFirst(a, b result.Finding) int {
	missed := func(f result.Finding) float64 { return float64(f.Replays-f.Repeated) / float64(max(f.Replays, 1)) }
	return cmp.Compare(missed(a), missed(b))
}

// ranks is how many values rank has.
const ranks = 8

func (g group) rank() int {
	rank := slices.Index(severities, g.first().Severity)
	if g.first().Avoidable == checker.Unavoidable {
		rank++
	}
	if !g.fails {
		rank += ranks / 2
	}
	return rank
}

var severities = []checker.Severity{checker.Violation, checker.Limit, checker.Warning}

// isTold reports whether a summary tells the group's story, or only names it.
func isTold(r result.Result, g group) bool {
	if comparesTTLs(r) {
		return false
	}
	return g.fails || !searched(r) && g.first().Severity.AtLeast(checker.Limit)
}

func (g group) triggers() []string {
	var triggers nameSet
	for _, f := range g.findings {
		triggers.add(f.Trigger)
	}
	return triggers.names
}
