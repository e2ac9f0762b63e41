package course

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/internal/report"
	"github.com/lockrig/lockrig/internal/result"
)

// JSON writes a line for each run of each lesson: the result as lockrig run gives it, with the lesson's number, name and title.
func (c *Course) JSON(w io.Writer) error {
	lines := json.NewEncoder(w)
	lines.SetEscapeHTML(false)
	for _, l := range c.lessons {
		for _, t := range l.trials() {
			r, err := c.result(t)
			if err != nil {
				return err
			}
			if err := lines.Encode(struct {
				Lesson
				result.Result
			}{l, r}); err != nil {
				return err
			}
		}
	}
	return nil
}

// HTML writes the lessons as one page.
func (c *Course) HTML(w io.Writer) error {
	chapters := make([]report.Lesson, len(c.lessons))
	for i, l := range c.lessons {
		chapters[i] = report.Lesson{Number: l.Number, Name: l.Name, Title: l.Title}
		for _, p := range l.Parts {
			parts, err := c.pageParts(p)
			if err != nil {
				return err
			}
			chapters[i].Parts = append(chapters[i].Parts, parts...)
		}
	}
	return report.Course(w, chapters)
}

func (c *Course) pageParts(p part) (parts []report.Part, err error) {
	out := report.Part{Prose: p.Say, Question: strings.TrimSpace(p.Ask)}
	if p.Code != nil {
		if out.SourceName, out.Source, err = p.Code.cut(); err != nil {
			return nil, err
		}
	}
	if p.Run != nil {
		r, err := c.result(*p.Run)
		if err != nil {
			return nil, err
		}
		out.Result = new(p.Run.forPage(r))
	}
	if p.Compare == nil {
		return []report.Part{out}, nil
	}
	rows, err := c.table(p.Compare)
	if err != nil {
		return nil, err
	}
	return []report.Part{out, {Prose: markdownTable(rows)}}, nil
}

// forPage leaves a result with the one picture that the lesson talks about, and a note for each other finding.
func (t trial) forPage(r result.Result) result.Result {
	drawn, all := t.drawn(r), r.Findings
	if r.Findings, r.Notes = nil, nil; drawn != nil {
		r.Findings = []result.Finding{*drawn}
	}
	for _, f := range all {
		if drawn == nil || kind(f) != kind(*drawn) {
			r.Notes = append(r.Notes, "also "+describe(f))
		}
	}
	if t.Whole {
		// The page must not say that there was no limit.
		judged := checker.Result{Doubts: r.Doubts}
		for _, f := range all {
			judged.Findings = append(judged.Findings, f.Finding)
		}
		r.FailOn, r.Verdict = checker.Violation, judged.Verdict(checker.Violation)
	}
	return r
}

func describe(f result.Finding) string {
	return fmt.Sprintf("%s (%s): %s", f.Anomaly, f.Severity, f.Summary)
}

func markdownTable(rows [][]string) string {
	alignment := append([]string{":--"}, slices.Repeat([]string{"--:"}, len(rows[0])-1)...)
	var text strings.Builder
	for _, row := range slices.Insert(rows, 1, alignment) {
		text.WriteString("| " + strings.Join(row, " | ") + " |\n")
	}
	return text.String()
}
