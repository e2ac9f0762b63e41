package report

import (
	"cmp"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/internal/plain"
	"github.com/lockrig/lockrig/internal/result"
)

// Table writes the verdicts and anomalies of several locks side by side, and then why each did not pass.
func Table(w io.Writer, results []result.Result, style Style) error {
	p := newPrinter(style)
	// A column of sentences would leave no room for the rest.
	t := lockTable(results)
	p.table(t.without(slices.Index(t.Head, "Why")))
	var reasons bool
	for _, r := range results {
		if why := reasonOf(r); why != "" {
			if !reasons {
				p.gap()
			}
			reasons = true
			p.titled(subjectOf(r), why)
		}
	}
	return p.flush(w)
}

// table wraps the cells to fit, or in a window too narrow for that writes a row at a time.
func (p *printer) table(t table) {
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
}

func ttlTable(rows []result.TTLRow) table {
	t := table{
		Head:    []string{"TTL", "Holds", "Overlapped", "Crashes", "Mean stall", "Worst stall"},
		Numeric: slices.Repeat([]bool{true}, 6),
	}
	for _, row := range rows {
		mean, worst := "–", "–"
		if row.Crashes > 0 {
			mean, worst = plain.Duration(row.MeanStall), plain.Duration(row.MaxStall)
		}
		t.Rows = append(t.Rows, []string{plain.Duration(row.TTL), number(row.Holds), percent(row.Overlaps, row.Holds), number(row.Crashes), mean, worst})
	}
	return t
}

func (t table) without(column int) table {
	for i, row := range t.Rows {
		t.Rows[i] = slices.Delete(row, column, column+1)
	}
	return table{slices.Delete(t.Head, column, column+1), t.Rows, slices.Delete(t.Numeric, column, column+1)}
}

// withBars charts a column of the table in its own cells.
func (t table) withBars(column int, values []float64) {
	const longest = 14
	widest := 0
	for _, row := range t.Rows {
		widest = max(widest, cells.StringWidth(row[column]))
	}
	for i, row := range t.Rows {
		length := int(math.Ceil(longest * values[i] / cmp.Or(slices.Max(values), 1)))
		row[column] = strings.ReplaceAll(strings.Repeat("█", length)+" "+cells.FillLeft(row[column], widest), " ", glue)
	}
}

func lockTable(results []result.Result) table {
	t := table{
		Head:    []string{"Lock", "Verdict", "Violations", "Why", "Avoidable warnings", "Limits"},
		Numeric: make([]bool, 6),
	}
	for _, r := range results {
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
		return shorten(doubts[0].Reason, messageWidth)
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
