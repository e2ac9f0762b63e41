package report

import (
	"io"
	"slices"
	"strings"

	"github.com/lockrig/lockrig/internal/result"
)

// Table writes the verdicts and anomalies of several locks side by side.
func Table(w io.Writer, results []result.Result, style Style) error {
	p := newPrinter(style)
	p.table(lockTable(results))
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
