// Package report shows a result as text, JSON, JUnit, Markdown and HTML.
package report

import (
	"io"
	"strings"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/internal/plain"
	"github.com/lockrig/lockrig/internal/result"
)

// Text writes a result for a terminal: the verdict, the story of each finding
// that matters, a few lines for each of the others, and what was tried.
func Text(w io.Writer, r result.Result, style Style) error {
	return write(w, asPlainText(onTerminal, style, layoutOf(r, traces{}).blocks()...))
}

// Table writes the verdicts and anomalies of several locks side by side, and then why each did not pass.
func Table(w io.Writer, results []result.Result, style Style) error {
	// A column of sentences would leave no room for the rest.
	b := block{Table: lockTable(results).without(reasonColumn)}
	for _, r := range results {
		if why := reasonOf(r); why != "" {
			b.Blocks = append(b.Blocks, block{Sentences: []string{subjectOf(r) + ": " + why}})
		}
	}
	return write(w, asPlainText(onTerminal, style, b))
}

// Story writes one finding: what happened, step by step, with its cause, its fix and how to replay it.
func Story(w io.Writer, f result.Finding, style Style) error {
	b := layout{traces: traces{}}.finding(f)
	b.untitled, b.Story.pictured = true, inFiles
	return write(w, asPlainText(onTerminal, style, b))
}

func write(w io.Writer, text string) error {
	_, err := io.WriteString(w, text)
	return err
}

func asPlainText(m medium, style Style, blocks ...block) string {
	p := newPrinter(style)
	for _, b := range shownIn(m, blocks) {
		p.block(b, m)
	}
	return p.text.String()
}

func verdictInk(verdict string) ink {
	inks := map[checker.Verdict]ink{checker.Pass: green, checker.Fail: red, checker.Inconclusive: yellow}
	return inks[checker.Verdict(strings.ToLower(verdict))]
}

func (p *printer) block(b block, m medium) {
	p.gap()
	switch {
	case b.Verdict != "":
		p.hang(p.paint(verdictInk(b.Kind), b.Verdict)+"  ", len(b.Verdict)+2, bold, b.Title+": "+b.About)
	case b.untitled || b.Title == "":
	case b.About != "":
		p.titled(b.heading(), sentence(b.About))
	default:
		p.paragraph(bold, b.heading())
	}
	for _, text := range b.Sentences {
		p.paragraph(noInk, text)
	}
	if b.Story != nil {
		p.telling(b.Story, m)
	}
	for _, f := range b.Fields {
		p.field(f)
	}
	for _, e := range b.Entries {
		p.entry(e)
	}
	for _, t := range []*table{b.Table, barTable(b.Bars)} {
		if t != nil {
			p.gap()
			p.table(*t)
		}
	}
	for _, inner := range b.Blocks {
		p.block(inner, m)
	}
}

func (p *printer) telling(t *telling, m medium) {
	s := t.story()
	if summary := summaryOf(t.finding.Finding, s); summary != "" {
		p.gap()
		p.paragraph(noInk, summary)
	}
	p.gap()
	if s == nil {
		return
	}
	if p.steps(s); !t.pictured.omits(m) {
		p.lanes(s)
	}
	if beside := s.beside(); beside != nil {
		p.gap()
		p.table(*beside)
	}
	p.gap()
}

func (p *printer) field(f field) {
	lead := p.label(f.Label)
	if f.Copy {
		p.line(lead + p.paint(cyan, plain.Text(f.Text)))
	} else if f.Text != "" {
		p.hang(lead, 2+labelWidth, noInk, f.Text)
		lead = p.label("")
	}
	p.quote(lead, 2+labelWidth, f.Lines)
}

func (p *printer) entry(e entry) {
	p.hang("  - ", 4, noInk, join(": ", e.Name, e.Text))
	for _, f := range e.Fields {
		if f.Copy {
			p.line("    " + p.paint(faint, f.Label+": ") + p.paint(cyan, plain.Text(f.Text)))
		} else {
			p.hang("    ", 4, faint, f.Label+": "+f.Text)
		}
		p.quote(spaces(6), 6, f.Lines)
	}
}

func (p *printer) steps(s *story) {
	var times, subjects, remarks int
	for _, step := range s.steps {
		times = max(times, len(s.clock.read(step.at)))
		subjects = min(max(subjects, cells.StringWidth(s.subject(step))), p.Width/5)
	}
	indent := 2 + times + 2 + subjects + 2
	// Remarks line up after the longest step that leaves room for its own.
	for _, step := range s.steps {
		width, remark := indent+cells.StringWidth(s.predicate(step)), s.remark(step)
		if remark != "" && width+3+cells.StringWidth(remark) <= p.Width {
			remarks = max(remarks, width)
		}
	}
	for _, step := range s.steps {
		subject := cells.Truncate(s.subject(step), subjects, "…")
		if step.client != "" {
			subject = s.whoWithin(step.client, subjects)
		}
		subject = cells.FillRight(subject, subjects)
		lead := "  " + p.paint(faint, cells.FillLeft(s.clock.read(step.at), times)) + "  " + p.paint(bold, subject) + "  "
		colour := yellow
		if step.cause || step.harm {
			colour = red
		}
		p.step(lead, indent, s.predicate(step), s.remark(step), remarks, colour)
	}
	if note := s.footnote(); note != "" {
		p.paragraph(faint, note)
	}
}

// step puts the remark in its column, or straight after the words, or below them: the first that fits.
func (p *printer) step(lead string, indent int, words, remark string, column int, colour ink) {
	end, width := indent+cells.StringWidth(words), 3+cells.StringWidth(remark)
	switch {
	case remark == "":
		p.hang(lead, indent, noInk, words)
	case end+width <= p.Width:
		p.line(lead + words + spaces(min(column, p.Width-width)-end) + " " + p.paint(colour, "◄ "+remark))
	default:
		p.hang(lead, indent, noInk, words)
		p.hang(spaces(indent)+p.paint(colour, "◄ "), indent+2, colour, remark)
	}
}
