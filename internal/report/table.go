package report

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/internal/plain"
	"github.com/lockrig/lockrig/internal/result"
)

// table wraps the cells to fit, or in a window too narrow for that writes a row at a time.
func (p *printer) table(t table) {
	if p.Width >= 80 {
		t = t.withBars()
	}
	widths, fits := t.widths(p.Width)
	if !fits {
		p.stack(t)
		return
	}
	p.tableRow(t, t.Head, widths, func(string) ink { return bold })
	for _, row := range t.Rows {
		p.tableRow(t, row, widths, verdictInk)
	}
}

// widths narrows the columns that have the most to spare, down to their longest word.
func (t table) widths(room int) (widths []int, fits bool) {
	widths, spare := make([]int, len(t.Head)), make([]int, len(t.Head))
	for column := range t.Head {
		least := 0
		for _, row := range append([][]string{t.Head}, t.Rows...) {
			widths[column] = max(widths[column], cells.StringWidth(row[column]))
			for word := range strings.SplitSeq(row[column], " ") {
				least = max(least, cells.StringWidth(word))
			}
		}
		if !t.Numeric[column] {
			spare[column] = widths[column] - least
		}
		room -= 2 + widths[column]
	}
	for ; room < 0 && slices.Max(spare) > 0; room++ {
		column := slices.Index(spare, slices.Max(spare))
		widths[column]--
		spare[column]--
	}
	return widths, room >= 0
}

func (p *printer) tableRow(t table, row []string, widths []int, colour func(string) ink) {
	columns, height := make([][]string, len(row)), 0
	for i, cell := range row {
		columns[i] = wrap(cell, widths[i])
		height = max(height, len(columns[i]))
	}
	for n := range height {
		var line strings.Builder
		for i, lines := range columns {
			text := ""
			if n < len(lines) {
				text = lines[n]
			}
			painted, padding := p.paint(colour(text), text), spaces(widths[i]-cells.StringWidth(text))
			if t.Numeric[i] {
				line.WriteString("  " + padding + painted)
			} else {
				line.WriteString("  " + painted + padding)
			}
		}
		p.line(line.String())
	}
}

func (p *printer) stack(t table) {
	for _, row := range t.Rows {
		p.paragraph(bold, t.Head[0]+" "+row[0])
		for i := 1; i < len(row); i++ {
			p.hang("    ", 6, verdictInk(row[i]), t.Head[i]+": "+row[i])
		}
	}
}

// A table is rows of plain cells under a heading.
type table struct {
	Head []string
	Rows [][]string
	// Numeric says which columns are aligned to the right.
	Numeric []bool
	// Links are the anchors of the rows, if they have any.
	Links []string
	// charted has the values of each column that a terminal draws as bars.
	charted map[int][]float64
}

// withBars draws the charted columns in their own cells.
func (t table) withBars() table {
	const longest = 14
	rows := make([][]string, len(t.Rows))
	for i, row := range t.Rows {
		rows[i] = slices.Clone(row)
	}
	for column, values := range t.charted {
		widest := 0
		for _, row := range rows {
			widest = max(widest, cells.StringWidth(row[column]))
		}
		for i, row := range rows {
			length := int(math.Ceil(longest * values[i] / cmp.Or(slices.Max(values), 1)))
			row[column] = strings.ReplaceAll(strings.Repeat("█", length)+" "+cells.FillLeft(row[column], widest), " ", glue)
		}
	}
	t.Rows = rows
	return t
}

func (t *table) without(column int) *table {
	for i, row := range t.Rows {
		t.Rows[i] = slices.Delete(row, column, column+1)
	}
	t.Head, t.Numeric = slices.Delete(t.Head, column, column+1), slices.Delete(t.Numeric, column, column+1)
	return t
}

// barTable is a bar chart for a medium that has only text, or nil if there are no bars.
func barTable(bars []bar) *table {
	if len(bars) == 0 {
		return nil
	}
	t := &table{Head: []string{"", "Count"}, Numeric: []bool{false, true}, charted: map[int][]float64{}}
	for _, b := range bars {
		t.Rows, t.charted[1] = append(t.Rows, []string{b.Label, b.Value}), append(t.charted[1], float64(b.Length))
	}
	return t
}

func ttlTable(rows []result.TTLRow) *table {
	t := &table{
		Head:    []string{"TTL", "Holds", "Overlapped", "Crashes", "Mean stall", "Worst stall"},
		Numeric: slices.Repeat([]bool{true}, 6),
		charted: map[int][]float64{},
	}
	for _, row := range rows {
		mean, worst := "–", "–"
		if row.Crashes > 0 {
			mean, worst = plain.Duration(row.MeanStall), plain.Duration(row.MaxStall)
		}
		t.Rows = append(t.Rows,
			[]string{plain.Duration(row.TTL), number(row.Holds), percent(row.Overlaps, row.Holds), number(row.Crashes), mean, worst})
		if len(rows) > 1 {
			t.charted[2] = append(t.charted[2], float64(row.Overlaps)/float64(max(row.Holds, 1)))
			t.charted[4] = append(t.charted[4], float64(row.MeanStall))
		}
	}
	return t
}

// reasonColumn is the column of lockTable that has reasonOf.
const reasonColumn = 3

func lockTable(results []result.Result) *table {
	t := &table{
		Head:    []string{"Lock", "Verdict", "Violations", "Why", "Avoidable warnings", "Limits"},
		Numeric: make([]bool, 6),
	}
	if slices.ContainsFunc(results, func(r result.Result) bool { return r.Application }) {
		t.Head[0] = "Tested"
	}
	for i, r := range results {
		t.Links = append(t.Links, resultID(i))
		violations := anomaliesOf(r, func(f result.Finding) bool { return f.Severity == checker.Violation })
		avoidable := anomaliesOf(r, func(f result.Finding) bool { return f.Avoidable == checker.Avoidable })
		limits := anomaliesOf(r, func(f result.Finding) bool { return f.Severity == checker.Limit })
		t.Rows = append(t.Rows, []string{subjectOf(r), verdictWord(r), violations, cmp.Or(reasonOf(r), "–"), avoidable, limits})
	}
	return t
}

// reasonOf says why a result is not a pass.
func reasonOf(r result.Result) string {
	if groups := groupsOf(r); len(groups) > 0 && groups[0].fails {
		return shorten(cmp.Or(groups[0].first().Cause, groups[0].first().Summary), messageWidth)
	}
	if doubts := doubtsOf(r); len(doubts) > 0 {
		return shorten(doubts[0].Text, messageWidth)
	}
	return ""
}

func anomaliesOf(r result.Result, match func(result.Finding) bool) string {
	var names nameSet
	for _, g := range groupsOf(r) {
		if f := g.first(); match(f) && f.Accepted {
			names.add(plain.Text(string(f.Anomaly)) + " (accepted)")
		} else if match(f) {
			names.add(plain.Text(string(f.Anomaly)))
		}
	}
	return cmp.Or(strings.Join(names.names, ", "), "–")
}
