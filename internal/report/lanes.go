package report

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/lockrig/lockrig/history"
)

// A glyph is one column of a lane.
type glyph struct {
	symbol rune
	colour ink
}

var (
	holding  = glyph{'━', noInk}
	overdue  = glyph{'┅', yellow}
	calling  = glyph{'─', faint}
	refusal  = glyph{'x', faint}
	unknown  = glyph{'?', yellow}
	faulting = glyph{'!', yellow}
	skipped  = glyph{'…', faint}
	request  = glyph{'•', noInk}
	vacant   = glyph{'·', faint}
	blank    = glyph{' ', noInk}
)

var glyphMeanings = []struct {
	glyph
	meaning string
}{
	{holding, "holds"}, {overdue, "holds past its lease"}, {calling, "in a call"}, {refusal, "refused"},
	{unknown, "no answer"}, {faulting, "fault"}, {skipped, "more"}, {vacant, "no key"}, {request, "a request"},
}

// A grid is a picture in characters, a row for each lane. It leaves out the commands.
type grid struct {
	*painter
	rows [][]glyph
}

const widestLanes = 72

func (p *printer) lanes(s *story) {
	g := grid{painter: s.picture(pageWidth)}
	if g.painter == nil {
		return
	}
	labels := 0
	for _, l := range g.lanes {
		labels = min(max(labels, cells.StringWidth(g.labelWithin(l, p.Width/4))), p.Width/4)
	}
	g.draw(min(p.Width-labels-4, widestLanes))
	p.gap()
	for i, l := range g.lanes {
		if l.node == 0 || l.node == replicaNode || slices.ContainsFunc(g.rows[i], func(cell glyph) bool { return cell != blank }) {
			p.line("  " + cells.FillRight(g.labelWithin(l, labels), labels) + "  " + p.row(g.rows[i]))
		}
	}
	if i := slices.IndexFunc(s.steps, func(s step) bool { return s.harm }); i != none {
		p.line(p.pointer(labels+4+g.column(g.Badges[i].X), name(s.harm)))
	}
	p.paragraph(faint, g.legend())
}

// pointer points up at a column, with its label on the side that has room.
func (p *printer) pointer(column int, label string) string {
	if width := cells.StringWidth(label) + 1; column-2 >= width {
		return spaces(column-width) + p.paint(red, label+" ▲")
	}
	return spaces(column) + p.paint(red, shorten("▲ "+label, p.Width-column))
}

func (p *printer) row(glyphs []glyph) string {
	var row, run strings.Builder
	for i, g := range glyphs {
		run.WriteRune(g.symbol)
		if i == len(glyphs)-1 || glyphs[i+1].colour != g.colour {
			row.WriteString(p.paint(g.colour, run.String()))
			run.Reset()
		}
	}
	return row.String()
}

func (g *grid) draw(columns int) {
	for _, l := range g.lanes {
		background := blank
		if l.node > 0 && len(g.changes) > 0 && !g.Header.SeveralHolders() {
			background = vacant
		}
		g.rows = append(g.rows, slices.Repeat([]glyph{background}, columns))
	}
	for lane, l := range g.lanes {
		if l.node != replicaNode {
			continue
		}
		// Only the server in charge is known to lack a key.
		g.fill(g.Lanes[lane].Top, 0, g.x(g.pair.promoted), blank)
		if g.pair.promoted != forever {
			g.fill(g.Lanes[lane-1].Top, g.x(g.pair.promoted), 1, blank)
		}
	}
	for _, s := range g.Lines {
		if s.Class == "skip" {
			g.fill(s.Y1, s.X1, s.X2, skipped)
		}
		arrives := strings.HasPrefix(s.Class, "command") && !strings.Contains(s.Class, "dropped") && s.X2 < 1
		if arrives && g.Header.OfApplication() && g.lanes[g.laneAt(s.Y2)].node == history.Store {
			g.fill(s.Y2, s.X2, s.X2, request)
		}
	}
	// Later classes are drawn over earlier ones.
	for _, class := range []string{"call", "hold", "overdue", "key", "fault"} {
		for _, b := range g.Boxes {
			if strings.Fields(b.Class)[0] == class {
				g.drawBox(class, b)
			}
		}
	}
	g.writeLabels(columns)
}

// writeLabels writes the stock and the state, which are all that a terminal has room for.
func (g *grid) writeLabels(columns int) {
	free := 0
	for _, l := range slices.SortedStableFunc(slices.Values(g.Labels), func(a, b label) int { return cmp.Compare(a.X, b.X) }) {
		text, at := l.wordings[len(l.wordings)-1], g.column(l.X)
		if strings.HasPrefix(l.Class, "state") {
			if i := slices.IndexFunc(l.wordings, func(w string) bool { return cells.StringWidth(w) <= columns/4 }); i != none {
				text = l.wordings[i]
			}
			text = cells.Truncate(text, columns/3, "…")
			g.write(g.laneAt(l.Y), min(at, columns-utf8.RuneCountInString(text)), columns, text)
		} else if strings.HasPrefix(l.Class, "stock") && at >= free && at+len(text) <= columns {
			g.write(g.laneAt(l.Y), at, columns, text)
			free = at + len(text) + 1
		}
	}
}

func (g *grid) drawBox(class string, b box) {
	end := b.X + b.Width
	switch class {
	case "call":
		g.fill(b.Y, b.X, end, calling)
		if outcome, failed := map[string]glyph{"call refused": refusal, "call unknown": unknown}[b.Class]; failed && end < 1 {
			g.fill(b.Y, end, end, outcome)
		}
	case "key":
		g.fill(b.Y, b.X, end, glyph{'=', cyan})
		from, to := g.column(b.X), g.column(end)+1
		g.write(g.laneAt(b.Y), from, to, g.whoWithin(b.owner, max(to-from, 4)))
	case "fault":
		g.fill(b.Y, b.X, b.X, faulting)
	default:
		g.fill(b.Y, b.X, end, map[string]glyph{"hold": holding, "overdue": overdue}[class])
	}
}

func (g *grid) laneAt(y int) int {
	return slices.IndexFunc(g.Lanes, func(l pictureLane) bool { return l.Top <= y && y < l.Top+l.Height })
}

func (g *grid) column(x share) int {
	return int(math.Round(float64(min(x, 1)) * float64(len(g.rows[0])-1)))
}

func (g *grid) fill(y int, from, to share, with glyph) {
	for column := g.column(from); column <= g.column(to); column++ {
		g.rows[g.laneAt(y)][column] = with
	}
}

// write puts text between two columns, a character to a column, and marks a cut.
func (g *grid) write(lane, from, to int, text string) {
	if to-from > 1 {
		text = cells.Truncate(text, to-from, "~")
	}
	for _, r := range text {
		if from == to {
			return
		}
		if cells.RuneWidth(r) != 1 {
			r = '#'
		}
		g.rows[lane][from] = glyph{r, cyan}
		from++
	}
}

// legend explains the glyphs that are in use.
func (g *grid) legend() string {
	var entries []string
	for _, m := range glyphMeanings {
		if slices.ContainsFunc(g.rows, func(row []glyph) bool { return slices.Contains(row, m.glyph) }) {
			entries = append(entries, string(m.symbol)+" "+m.meaning)
		}
	}
	if i := slices.IndexFunc(g.Boxes, func(b box) bool { return b.owner != "" }); i != none {
		owner := g.who(g.Boxes[i].owner)
		entries = append(entries, owner+"== "+owner+"'s key")
	}
	entries = append(entries, "(time not to scale)")
	for i, entry := range entries {
		entries[i] = strings.ReplaceAll(entry, " ", glue)
	}
	return strings.Join(entries, "  ")
}
