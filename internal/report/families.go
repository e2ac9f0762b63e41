package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/internal/plain"
	"github.com/lockrig/lockrig/internal/result"
)

// mostFamilies is how many families of an audit are shown. The JSON has them all.
const mostFamilies = 20

// A familyView is what every format says of one family of lock keys.
type familyView struct {
	Name, Tag string
	Facts     []fact
	// Bars count the holds by their length.
	Bars []bar
}

// unsafeIn counts an audit's unsafe patterns, unless one of them is the headline.
func unsafeIn(r result.Result) string {
	n := 0
	for _, f := range r.Findings {
		if f.Anomaly == checker.UnsafePattern {
			n++
		}
	}
	if n == 0 || n == 1 && len(r.Findings) == 1 && r.Verdict == checker.Fail {
		return ""
	}
	return count(n, "unsafe pattern")
}

func familiesOf(r result.Result) []familyView {
	var views []familyView
	for _, f := range r.Locks[:min(len(r.Locks), mostFamilies)] {
		v := familyView{Name: shorten(f.Pattern, messageWidth), Facts: familyFacts(f), Bars: holdBars(f)}
		if f.DB != 0 {
			v.Name += fmt.Sprint(" in database ", f.DB)
		}
		if len(f.Unsafe) > 0 {
			v.Tag = "unsafe"
		}
		views = append(views, v)
	}
	if more := len(r.Locks) - len(views); more > 0 {
		last := &views[len(views)-1]
		last.Facts = append(last.Facts, fact{"More", "--json lists " + number(more) + " more families"})
	}
	return views
}

func familyFacts(f result.Family) []fact {
	ways := func(ways []string, otherwise string) string { return cmp.Or(strings.Join(ways, "; or "), otherwise) }
	ttl, holds := "none", "none was seen to end"
	if f.TTL > 0 {
		ttl = plain.Duration(f.TTL)
	}
	if f.Ended > 0 {
		holds = fmt.Sprintf("median %s, p99 %s, longest %s", plain.Duration(f.P50), plain.Duration(f.P99), plain.Duration(f.Longest))
	}
	facts := []fact{
		{"Take", ways(f.Taken, "not seen")},
		{"Extend", ways(f.Extended, "not seen")},
		{"Release", ways(f.Released, "not seen")},
		{"Unsafe", cmp.Or(strings.Join(f.Unsafe, ", "), "nothing that a capture shows")},
		{"Use", fmt.Sprintf("%s of %s, and %s; a rival was refused during %s of the holds",
			count(f.Grants, "grant"), count(f.Keys, "key"), count(f.Refusals, "refusal"), percent(f.Contended, f.Grants))},
		{"TTL", ttl},
		{"Holds", holds},
	}
	for _, note := range f.Notes {
		facts = append(facts, fact{"Note", note})
	}
	return facts
}

func holdBars(f result.Family) []bar {
	var labels []string
	var counts []int
	from := 0
	for _, share := range f.Holds {
		labels, counts = append(labels, fmt.Sprintf("%d–%d%% of the TTL", from, share.UpTo)), append(counts, share.Holds)
		from = share.UpTo
	}
	labels, counts = append(labels, "Longer, renewed", "Outlived the lease", "Left to expire"), append(counts, f.Renewed, f.Overran, f.Expired)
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

func (v familyView) table() table {
	t := table{Head: []string{"Hold", "Count"}, Numeric: []bool{false, true}}
	for _, b := range v.Bars {
		t.Rows = append(t.Rows, []string{b.Label, b.Value})
	}
	return t
}

func (p *printer) families(r result.Result) {
	for _, v := range familiesOf(r) {
		p.gap()
		p.hang("", 0, bold, v.Name)
		for _, f := range v.Facts {
			p.field(f.Label, f.Text)
		}
		if v.Bars == nil {
			continue
		}
		const longest = 20
		t := v.table()
		t.Head, t.Numeric = append(t.Head, ""), append(t.Numeric, false)
		for i, b := range v.Bars {
			t.Rows[i] = append(t.Rows[i], strings.Repeat("█", int(math.Ceil(longest*float64(b.Length)))))
		}
		p.gap()
		p.table(t)
	}
}

func (m *markdown) families(r result.Result) {
	for _, v := range familiesOf(r) {
		m.block("### " + code(v.Name))
		m.block(bullets(v.Facts))
		if v.Bars != nil {
			m.table(v.table())
		}
	}
}
