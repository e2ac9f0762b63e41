package course

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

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
	for _, t := range p.trials() {
		out.Commands = append(out.Commands, c.command(t))
	}
	if p.Run != nil {
		r, err := c.result(*p.Run)
		if err != nil {
			return nil, err
		}
		out.Result, out.WholeRun = new(p.Run.forPage(r)), p.Run.Whole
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

// forPage leaves a result with the finding that the lesson talks about, and a note for each other one.
func (t trial) forPage(r result.Result) result.Result {
	all := r.Findings
	r.Findings, r.Notes = all[:min(len(all), 1)], nil
	for _, f := range all {
		if kind(f) != kind(all[0]) {
			r.Notes = append(r.Notes, "also "+describe(f))
		}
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
