// Package report shows a result as text, JSON, JUnit, Markdown and HTML.
package report

import (
	"io"
	"slices"
	"strings"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/plain"
	"github.com/lockrig/lockrig/internal/result"
)

// Text writes a result for a terminal: the verdict, the story of each finding
// that matters, a few lines for each of the others, and what was tried.
func Text(w io.Writer, r result.Result, style Style) error {
	p := newPrinter(style)
	p.result(r, traces{})
	return p.flush(w)
}

// Story writes one finding: what happened, step by step, with its cause, its fix and how to replay it.
func Story(w io.Writer, f result.Finding, style Style) error {
	p := newPrinter(style)
	p.story(f, traces{}.story(f))
	p.explanation(f)
	return p.flush(w)
}

// Narrate writes the steps of a run that has no finding. Of a long run it tells one stretch, and says so.
func Narrate(w io.Writer, h *history.History, style Style) error {
	p := newPrinter(style)
	if h != nil {
		p.steps(newTrace(h).story(nil))
	}
	return p.flush(w)
}

// story is nil for a finding that has no history.
func (ts traces) story(f result.Finding) *story {
	if f.History == nil {
		return nil
	}
	return ts.of(f.History).story(&f.Finding)
}

func verdictInk(verdict string) ink {
	return map[checker.Verdict]ink{checker.Pass: green, checker.Fail: red, checker.Inconclusive: yellow}[checker.Verdict(strings.ToLower(verdict))]
}

func (p *printer) result(r result.Result, ts traces) {
	if comparesTTLs(r) {
		p.hang("", 0, bold, subjectOf(r)+": "+rangeOf(r))
		p.ttls(r)
		p.gap()
	}
	p.headline(r)
	if doubtsLead(r) {
		p.doubts(r)
	}
	switch groups := groupsOf(r); {
	case searched(r) && len(groups) > 0 && groups[0].fails:
		p.failedSearch(r, groups, ts)
	case searched(r) || comparesTTLs(r):
		p.sections(r)
	default:
		p.judged(r, ts)
		p.families(r)
		p.sections(r)
	}
	if !comparesTTLs(r) {
		p.ttls(r)
	}
	if !doubtsLead(r) {
		p.doubts(r)
	}
	p.gap()
	p.facts(r)
	if r.Engine != "" {
		p.copyable("History", r.HistoryPath)
	}
	p.copyable("Report", r.ReportPath)
}

func (p *printer) headline(r result.Result) {
	word := verdictWord(r)
	colour := verdictInk(word)
	if colour == green && len(r.Missed) > 0 {
		colour = yellow
	}
	p.hang(p.paint(colour, word)+"  ", len(word)+2, bold, subjectOf(r)+": "+headlineOf(r))
}

func (p *printer) doubts(r result.Result) {
	p.gap()
	for _, d := range doubtsOf(r) {
		p.field("Doubt", d.Reason)
		p.verbatim("", d.Quoted)
	}
}

func (p *printer) facts(r result.Result) {
	for _, f := range factsOf(r) {
		p.field(f.Label, f.Text)
	}
}

func (p *printer) ttls(r result.Result) {
	if len(r.TTLs) == 0 {
		return
	}
	t := ttlTable(r.TTLs)
	if len(r.TTLs) > 1 && p.Width >= 80 {
		var overlaps, stalls []float64
		for _, row := range r.TTLs {
			overlaps, stalls = append(overlaps, float64(row.Overlaps)/float64(max(row.Holds, 1))), append(stalls, float64(row.MeanStall))
		}
		t.withBars(slices.Index(t.Head, "Overlapped"), overlaps)
		t.withBars(slices.Index(t.Head, "Mean stall"), stalls)
	}
	p.gap()
	p.table(t)
	p.gap()
	p.field("Assumed", workOf(r))
}

func (p *printer) sections(r result.Result) {
	for _, s := range sectionsOf(r) {
		p.gap()
		if s.harmless {
			p.titled(s.Title, namesIn(s)+". "+capital(s.About)+".")
			continue
		}
		p.titled(s.Title, s.About+".")
		for _, e := range s.Entries {
			p.hang("  - ", 4, noInk, join(": ", e.Name, e.Text))
			if e.Advice != "" {
				p.hang("    ", 4, faint, e.Label+": "+e.Advice)
			}
			if e.replayed != nil && replayOf(*e.replayed) != "" {
				p.line("    " + p.paint(faint, "Replay: ") + p.paint(cyan, plain.Text(replayOf(*e.replayed))))
			}
		}
	}
}

func namesIn(s section) string {
	var names nameSet
	for _, e := range s.Entries {
		names.add(strings.Split(e.Name, ", ")...)
	}
	return strings.Join(names.names, ", ")
}

// judged tells the findings of one history.
func (p *printer) judged(r result.Result, ts traces) {
	for i, g := range groupsOf(r) {
		p.gap()
		if !isTold(r, g) {
			p.brief(g.first())
			continue
		}
		if i > 0 || !g.fails {
			p.paragraph(bold, headingOf(g.first()))
			p.gap()
		}
		p.group(g, ts, i == 0)
	}
}

// failedSearch keeps to one screen: after the story of a failure, the rest is only named.
func (p *printer) failedSearch(r result.Result, groups []group, ts traces) {
	var milder []string
	for i, g := range groups {
		switch f := g.first(); {
		case i == 0:
			p.gap()
			p.group(g, ts, true)
		case g.fails:
			p.gap()
			p.paragraph(bold, headingOf(f))
			if f.Cause != groups[0].first().Cause {
				p.cause(f)
			}
			p.copyable("Replay", replayOf(f))
			p.triggers(g)
		default:
			milder = append(milder, titleOf(f))
		}
	}
	p.gap()
	p.field("Milder", strings.Join(milder, ", "))
	var gaps []string
	for _, gap := range gapsIn(r) {
		gaps = append(gaps, gap.Name)
	}
	p.field("Untried", strings.Join(gaps, "; "))
}

// group tells the first finding in full. One picture is as much as a screen has room for.
func (p *printer) group(g group, ts traces, picture bool) {
	f := g.first()
	s := ts.story(f)
	p.story(f, s)
	if s != nil && picture {
		p.lanes(s)
	}
	p.explanation(f)
	p.triggers(g)
}

func (p *printer) triggers(g group) {
	if triggers := g.triggers(); len(triggers) > 1 {
		p.field("Also by", some(triggers[1:], 4))
	}
	p.copyable("Accept", acceptFlag(g.first()))
}

// brief names a finding that does not fail, with its remedy.
func (p *printer) brief(f result.Finding) {
	p.hang("  ", 4, noInk, join(": ", titleOf(f), summaryOf(f.Finding, nil)))
	p.details(f)
	if f.Anomaly == checker.UnsafePattern {
		p.hang("    ", 4, faint, "Seen: "+f.Command)
	}
	if f.Fix != "" {
		p.hang("    ", 4, faint, "Fix: "+f.Fix)
	}
}

func (p *printer) story(f result.Finding, s *story) {
	if f.Summary != "" {
		p.paragraph(noInk, summaryOf(f.Finding, s))
	}
	if s != nil {
		p.gap()
		p.steps(s)
	}
}

func (p *printer) explanation(f result.Finding) {
	p.gap()
	p.cause(f)
	p.copyable("Replay", replayOf(f))
}

func (p *printer) cause(f result.Finding) {
	p.field("Why", f.Cause)
	p.details(f)
	p.field("Command", shorten(f.Command, 2*messageWidth))
	p.verbatim("Script", scriptOf(f))
	p.field("Fix", f.Fix)
	p.field("Hint", f.Hint)
}

func (p *printer) details(f result.Finding) {
	_, lines := splitSummary(f.Finding)
	p.verbatim("Details", lines)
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
