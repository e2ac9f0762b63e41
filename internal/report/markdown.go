package report

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/lockrig/lockrig/internal/plain"
	"github.com/lockrig/lockrig/internal/result"
)

// Markdown writes results to paste into a bug report, in GitHub's dialect.
func Markdown(w io.Writer, results []result.Result) error {
	var m markdown
	if len(results) > 1 {
		m.table(lockTable(results))
	}
	for _, r := range results {
		m.result(r)
	}
	m.block("### What the words mean\n\n" + bullets(glossaryOf(results)))
	_, err := io.WriteString(w, strings.TrimSuffix(m.String(), "\n"))
	return err
}

type markdown struct{ strings.Builder }

func (m *markdown) block(text string) {
	if text != "" {
		m.WriteString(strings.TrimRight(text, "\n") + "\n\n")
	}
}

func (m *markdown) result(r result.Result) {
	verdict := fmt.Sprintf("## %s %s: %s", verdictWord(r), literal(subjectOf(r)), literal(headlineOf(r)))
	if comparesTTLs(r) {
		m.block(fmt.Sprintf("## %s: %s", literal(subjectOf(r)), rangeOf(r)))
		m.ttls(r)
		verdict = "#" + verdict
	}
	m.block(verdict)
	if doubtsLead(r) {
		m.doubts(r)
	}
	ts := traces{}
	var others strings.Builder
	for _, g := range groupsOf(r) {
		if f := g.first(); isTold(r, g) {
			m.group(g, ts.story(f))
		} else if !searched(r) && !comparesTTLs(r) {
			others.WriteString(bullet(literal(titleOf(f)), literal(summaryOf(f.Finding, nil)+after(" Fix: ", sentence(f.Fix)))))
		}
	}
	m.block(after("### Findings that do not fail\n\n", others.String()))
	m.families(r)
	for _, s := range sectionsOf(r) {
		m.section(s)
	}
	facts := factsOf(r)
	if r.Tried != nil {
		facts = append(facts, fact{"Faults", tally(r.Tried.Faults)})
	}
	m.block(after("### What was tested\n\n", bullets(facts)))
	if !doubtsLead(r) {
		m.doubts(r)
	}
	if !comparesTTLs(r) {
		m.ttls(r)
	}
}

func (m *markdown) doubts(r result.Result) {
	for _, d := range doubtsOf(r) {
		m.block("**Doubt:** " + literal(d.Reason))
		m.fenced("text", strings.Join(d.Quoted, "\n"))
	}
}

func (m *markdown) ttls(r result.Result) {
	if len(r.TTLs) > 0 {
		m.table(ttlTable(r.TTLs))
		m.block(after("**Assumed:** ", literal(workOf(r))))
	}
}

func (m *markdown) section(s section) {
	m.block("### " + s.Title)
	m.block(literal(capital(s.About)) + ".")
	var list strings.Builder
	for _, e := range s.Entries {
		list.WriteString("- **" + literal(e.Name) + "**" + after(": ", literal(e.Text)) + "\n")
		list.WriteString(after("  ", bullet(e.Label, literal(e.Advice))))
		if e.replayed != nil {
			var replay markdown
			replay.replay(*e.replayed)
			list.WriteString(indented("\n" + replay.String()))
		}
	}
	m.block(list.String())
}

func (m *markdown) group(g group, s *story) {
	f := g.first()
	m.block("### " + literal(headingOf(f)))
	m.block(after("**What happened:** ", literal(summaryOf(f.Finding, s))))
	if s != nil && len(s.steps) > 0 {
		p := newPrinter(Style{})
		p.steps(s)
		p.lanes(s)
		m.fenced("text", p.text.String())
	}
	m.block(bullet("Why", literal(f.Cause)) + bullet("Fix", literal(f.Fix)) + bullet("Hint", literal(f.Hint)) + bullet("Triggers", code(strings.Join(g.triggers(), ", "))) +
		bullet("Command", code(shorten(f.Command, 2*messageWidth))))
	m.fenced("lua", strings.Join(scriptOf(f), "\n"))
	m.replay(f)
}

// replay carries the scenario, since whoever gets the report does not have its file.
func (m *markdown) replay(f result.Finding) {
	if f.Counterexample == "" || f.Scenario == "" {
		m.block(after("To see it again, run this in the folder where lockrig was run: ", code(replayOf(f))))
		return
	}
	file := filepath.Base(f.Scenario)
	m.block("To see it again, save this as " + code(file) + " in the folder where lockrig was run:")
	m.fenced("yaml", strings.Join(plain.Lines(f.Counterexample), "\n"))
	m.block(after("Then run ", code(strings.Replace(f.Replay, shellescape.Quote(f.Scenario), shellescape.Quote(file), 1))))
}

// fenced writes lines that are already plain as a block of code.
func (m *markdown) fenced(language, text string) {
	if text != "" {
		fence := backticks(text, 3)
		m.block(fence + language + "\n" + strings.TrimSuffix(text, "\n") + "\n" + fence)
	}
}

func (m *markdown) table(t table) {
	rule := make([]string, len(t.Head))
	for i, numeric := range t.Numeric {
		rule[i] = map[bool]string{false: "---", true: "--:"}[numeric]
	}
	lines := []string{strings.Join(t.Head, " | "), strings.Join(rule, " | ")}
	for _, row := range t.Rows {
		texts := make([]string, len(row))
		for i, cell := range row {
			texts[i] = literal(cell)
		}
		lines = append(lines, strings.Join(texts, " | "))
	}
	m.block("| " + strings.Join(lines, " |\n| ") + " |")
}

// indented puts blocks inside an item of a list.
func indented(blocks string) string {
	var b strings.Builder
	for line := range strings.Lines(blocks) {
		if line != "\n" {
			b.WriteString("  ")
		}
		b.WriteString(line)
	}
	return b.String()
}

func bullet(label, text string) string {
	if text == "" {
		return ""
	}
	return "- **" + label + ":** " + text + "\n"
}

func bullets(facts []fact) string {
	var list strings.Builder
	for _, f := range facts {
		list.WriteString(bullet(f.Label, literal(f.Text)))
	}
	return list.String()
}

// literal keeps text from being read as markup in the middle of a line.
func literal(s string) string {
	var b strings.Builder
	for _, r := range strings.ReplaceAll(plain.Text(s), glue, " ") {
		if strings.ContainsRune("\\`*_[]<>|&~#$!", r) {
			b.WriteByte('\\')
		}
		b.WriteRune(r)
	}
	return b.String()
}

func code(s string) string {
	if s == "" {
		return ""
	}
	if ticks := backticks(s, 1); len(ticks) > 1 {
		return ticks + " " + plain.Text(s) + " " + ticks
	}
	return "`" + plain.Text(s) + "`"
}

// backticks gives a fence, at least so long, that s does not contain.
func backticks(s string, least int) string {
	fence := strings.Repeat("`", least)
	for strings.Contains(s, fence) {
		fence += "`"
	}
	return fence
}
