package report

import (
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/result"
)

// Lanes draws a history in a few lines of text: around f, or from its start if f is nil.
func Lanes(w io.Writer, h *history.History, f *result.Finding, style Style) error {
	p := newPrinter(style)
	if h != nil {
		var finding *checker.Finding
		if f != nil {
			finding = &f.Finding
		}
		p.lanes(newTrace(h).story(finding))
	}
	return p.flush(w)
}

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
	vacant   = glyph{'·', faint}
	blank    = glyph{' ', noInk}
)

var glyphMeanings = []struct {
	glyph
	meaning string
}{
	{holding, "holds"}, {overdue, "holds past its lease"}, {calling, "in a call"}, {refusal, "refused"},
	{unknown, "no answer"}, {faulting, "fault"}, {skipped, "more"}, {vacant, "no key"},
}

// A grid is a scene in characters, a row for each lane.
type grid struct {
	*scene
	rows [][]glyph
}

const widestLanes = 72

func (p *printer) lanes(s *story) {
	g := grid{scene: s.scene(false)}
	labels := 0
	for _, l := range g.lanes {
		labels = min(max(labels, cells.StringWidth(l.label)), p.Width/4)
	}
	if len(g.lanes) == 0 {
		return
	}
	g.draw(min(p.Width-labels-4, widestLanes))
	p.gap()
	for i, l := range g.lanes {
		if l.node > 0 && !slices.ContainsFunc(g.rows[i], func(cell glyph) bool { return cell != blank }) {
			continue
		}
		p.line("  " + cells.FillRight(g.labelWithin(l, labels), labels) + "  " + p.row(g.rows[i]))
	}
	if i := slices.IndexFunc(s.steps, func(s step) bool { return s.harm }); i != none {
		p.line(p.pointer(labels+4+g.column(s.steps[i].at), shorten(string(s.finding.Anomaly), nameWidth)))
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
	for _, s := range g.skips {
		g.fill(s.lane, s.from, s.to, skipped)
	}
	// Later kinds are drawn over earlier ones.
	for _, kind := range []itemKind{callItem, holdItem, ownershipItem, faultItem} {
		for _, it := range g.items {
			if it.kind == kind {
				g.drawItem(it)
			}
		}
	}
	g.drawStock()
}

func (g *grid) drawItem(it item) {
	switch it.kind {
	case callItem:
		g.fill(it.lane, it.from, it.to, calling)
		if done := g.calls[it.index].done; done != none && it.to <= g.to && g.Events[done].Type != history.OK {
			g.fill(it.lane, it.to, it.to, map[history.Type]glyph{history.Fail: refusal, history.Info: unknown}[g.Events[done].Type])
		}
	case holdItem:
		g.fill(it.lane, it.from, it.to, holding)
		if deadline := g.holds[it.index].deadline; deadline < min(it.to, g.to) {
			g.fill(it.lane, max(deadline, it.from), it.to, overdue)
		}
	case ownershipItem:
		g.fill(it.lane, it.from, it.to, glyph{'=', cyan})
		from, to := g.column(it.from), g.column(it.to)+1
		g.write(it.lane, from, to, g.whoWithin(g.ownerships[it.index].client, max(to-from, 4)))
	case faultItem:
		g.fill(it.lane, it.from, it.from, faulting)
	}
}

func (g *grid) drawStock() {
	lane, free := g.nodeLane(history.Store), 0
	if lane == none {
		return
	}
	readings := g.readings()
	for i, r := range readings {
		current := r.at <= g.to && (i == len(readings)-1 || readings[i+1].at > g.from)
		if text := strconv.FormatInt(r.stock, 10); current && g.column(r.at) >= free && g.column(r.at)+len(text) <= len(g.rows[lane]) {
			g.write(lane, g.column(r.at), len(g.rows[lane]), text)
			free = g.column(r.at) + len(text) + 1
		}
	}
}

func (g *grid) column(at time.Duration) int {
	return int(math.Round(g.scale.position(at) * float64(len(g.rows[0])-1)))
}

func (g *grid) fill(lane int, from, to time.Duration, with glyph) {
	for column := g.column(from); column <= g.column(to); column++ {
		g.rows[lane][column] = with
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
	if i := slices.IndexFunc(g.items, func(it item) bool { return it.kind == ownershipItem }); i != none {
		owner := g.who(g.ownerships[g.items[i].index].client)
		entries = append(entries, owner+"== "+owner+"'s key")
	}
	entries = append(entries, "(time not to scale)")
	for i, entry := range entries {
		entries[i] = strings.ReplaceAll(entry, " ", glue)
	}
	return strings.Join(entries, "  ")
}
