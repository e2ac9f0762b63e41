package report

import (
	"cmp"
	"fmt"
	"io"
	"strings"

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
	_, err := io.WriteString(w, strings.TrimSuffix(m.String(), "\n"))
	return err
}

type markdown struct{ strings.Builder }

func (m *markdown) block(text string) {
	if text != "" {
		m.WriteString(strings.TrimSuffix(text, "\n") + "\n\n")
	}
}

func (m *markdown) result(r result.Result) {
	m.block(fmt.Sprintf("## %s %s: %s", verdictWord(r), literal(subjectOf(r)), literal(headlineOf(r))))
	ts := traces{}
	var others strings.Builder
	for _, g := range groupsOf(r) {
		if f := g.first(); isTold(r, g) {
			m.group(g, ts.story(f))
		} else {
			others.WriteString(bullet(literal(titleOf(f)), literal(sentence(f.Cause)+after(" Fix: ", sentence(f.Fix)))))
		}
	}
	m.block(after("### Findings that do not fail\n\n", others.String()))
	var facts strings.Builder
	for _, f := range factsOf(r) {
		facts.WriteString(bullet(f.Label, literal(f.Text)))
	}
	m.block(after("### What was tried\n\n", facts.String()))
	if len(r.TTLs) > 0 {
		m.table(ttlTable(r.TTLs))
	}
}

func (m *markdown) group(g group, s *story) {
	f := g.first()
	m.block("### " + literal(headingOf(f)))
	m.block(after("**What happened:** ", literal(sentence(f.Summary))))
	if s != nil && len(s.steps) > 0 {
		p := newPrinter(Style{})
		p.steps(s)
		p.lanes(s)
		fence := backticks(p.text.String(), 3)
		m.block(fence + "text\n" + p.text.String() + fence)
	}
	m.block(bullet("Why", literal(f.Cause)) + bullet("Fix", literal(f.Fix)) + bullet("Replay", code(cmp.Or(f.Replay, f.Scenario))) +
		bullet("Triggers", code(strings.Join(g.triggers(), ", "))))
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

func bullet(label, text string) string {
	if text == "" {
		return ""
	}
	return "- **" + label + ":** " + text + "\n"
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
