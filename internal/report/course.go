package report

import (
	"fmt"
	"go/scanner"
	"go/token"
	"html/template"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/yuin/goldmark"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/result"
)

// A Lesson is one chapter of the course. Name is the anchor that links to it.
type Lesson struct {
	Number      int
	Name, Title string
	Parts       []Part
}

// A Part shows those of its fields that are set, in their order.
type Part struct {
	// Prose is Markdown. HTML inside it is left out.
	Prose string
	// Source is code, from the file SourceName.
	SourceName, Source string
	// A Question hides the rest of its lesson until the reader asks for the Answer, which is Markdown.
	Question, Answer string
	// Commands repeat the runs of the Outcome.
	Commands []string
	Outcome  Outcome
}

// An Outcome is what came of a lesson's run, or a table that compares several.
type Outcome struct {
	Result *result.Result
	// WholeRun tells the run to its end, in place of its first finding.
	WholeRun bool
	// Table has the headings in its first row.
	Table [][]string
}

// Text writes the outcome for a terminal.
func (o Outcome) Text(w io.Writer, style Style) error {
	return write(w, asPlainText(onTerminal, style, o.block()))
}

// block has no verdict, cause or fix: the lesson says what the run means, and a remedy that leaves a limit is no failure there.
func (o Outcome) block() block {
	b := block{Kind: "card"}
	if o.Table != nil {
		b.Table = &table{Head: o.Table[0], Rows: o.Table[1:],
			Numeric: append([]bool{false}, slices.Repeat([]bool{true}, len(o.Table[0])-1)...)}
	}
	r := o.Result
	if r == nil {
		return b
	}
	if r.TTLs != nil {
		b.Charts, b.Table, b.Fields = ttlCharts(r.TTLs), ttlTable(r.TTLs), doubtsOf(*r)
		return b
	}
	b.Story = &telling{finding: result.Finding{History: r.History}, traces: traces{}}
	if len(r.Findings) > 0 && !o.WholeRun {
		b.Story.finding.Finding, b.Story.finding.Summary = r.Findings[0].Finding, ""
	}
	for _, f := range slices.CompactFunc(slices.Clone(r.Findings), func(a, b result.Finding) bool { return titleOf(a) == titleOf(b) }) {
		b.Fields = append(b.Fields, labelled("Found", titleOf(f)+": "+f.Summary))
	}
	if b.Fields == nil {
		b.Fields = []field{labelled("Found", "nothing wrong")}
	}
	b.Fields = slices.Concat(b.Fields, []field{labelled("Stock", stockOf(r.History))}, doubtsOf(*r))
	return b
}

// stockOf sets the sales of a whole run beside its stock.
func stockOf(h *history.History) string {
	if h == nil || h.Header.Stock == nil {
		return ""
	}
	sold, left := 0, ""
	for _, e := range h.Events {
		if e.Type == history.OK && e.F == history.Buy {
			sold++
		} else if e.Type == history.OK && e.F == history.Stock {
			left = fmt.Sprintf("%d left at the end", e.Value)
		}
	}
	return join(", ", fmt.Sprintf("%d at the start, %s sold", *h.Header.Stock, number(sold)), left)
}

type lessonView struct {
	Lesson
	First *partView
}

type partView struct {
	Part
	Code   []sourcePiece
	Blocks []block
	Next   *partView
}

// Course writes the lessons as one page that needs no other file and no network.
func Course(w io.Writer, lessons []Lesson) error {
	views := make([]lessonView, len(lessons))
	var results []result.Result
	for i, lesson := range lessons {
		views[i].Lesson = lesson
		next := &views[i].First
		for _, part := range lesson.Parts {
			v := partView{Part: part, Code: highlight(part.Source), Blocks: shownIn(onPage, []block{part.Outcome.block()})}
			// Every run is the point of its lesson, so each has room for its picture.
			if err := illustrate(v.Blocks, math.MaxInt); err != nil {
				return err
			}
			if r := part.Outcome.Result; r != nil {
				results = append(results, *r)
			}
			*next, next = &v, &v.Next
		}
	}
	return templates().ExecuteTemplate(w, "course", struct {
		Lessons  []lessonView
		Glossary block
	}{views, glossaryOf(results)})
}

func prose(markdown string) (template.HTML, error) {
	var text strings.Builder
	err := goldmark.Convert([]byte(markdown), &text)
	return template.HTML(text.String()), err
}

// A sourcePiece is a stretch of code, with the class that colours it, if any.
type sourcePiece struct{ Class, Text string }

// highlight cuts code into pieces that together are the code. Go's scanner also finds Python's strings and commonest keywords.
func highlight(source string) []sourcePiece {
	source = strings.Trim(strings.ReplaceAll(source, "\r", ""), "\n")
	if source == "" {
		return nil
	}
	var tokens scanner.Scanner
	file := token.NewFileSet().AddFile("", -1, len(source))
	tokens.Init(file, []byte(source), nil, scanner.ScanComments)
	var pieces []sourcePiece
	done := 0
	for position, kind, text := tokens.Scan(); kind != token.EOF; position, kind, text = tokens.Scan() {
		class := map[token.Token]string{token.COMMENT: "comment", token.STRING: "string"}[kind]
		if kind.IsKeyword() {
			class = "keyword"
		}
		if start := file.Offset(position); class != "" {
			pieces = append(pieces, sourcePiece{Text: source[done:start]}, sourcePiece{class, text})
			done = start + len(text)
		}
	}
	return append(pieces, sourcePiece{Text: source[done:]})
}
