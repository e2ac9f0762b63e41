package report

import (
	"go/scanner"
	"go/token"
	"html/template"
	"io"
	"slices"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"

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
	// Source is Go code, from the file SourceName.
	SourceName, Source string
	// A Question hides the rest of its lesson until the reader asks for it.
	Question string
	// Commands repeat the runs of this part, or of the table that follows it.
	Commands []string
	Result   *result.Result
	// WholeRun tells the Result's run to its end, in place of its findings.
	WholeRun bool
}

type lessonView struct {
	Lesson
	First *partView
}

type partView struct {
	Prose      template.HTML
	SourceName string
	Source     []sourcePiece
	Question   string
	Commands   []string
	Result     *resultView
	Next       *partView
}

// Course writes the lessons as one page that needs no other file and no network.
func Course(w io.Writer, lessons []Lesson) error {
	// Every result is the point of its lesson, so each has room for its picture.
	b := pageBuilder{traces: traces{}, room: (len(lessons) + 1) * pageBudget}
	prose := goldmark.New(goldmark.WithExtensions(extension.Table))
	views := make([]lessonView, len(lessons))
	var results []result.Result
	for i, lesson := range lessons {
		views[i].Lesson = lesson
		next := &views[i].First
		for _, part := range lesson.Parts {
			var text strings.Builder
			if err := prose.Convert([]byte(part.Prose), &text); err != nil {
				return err
			}
			v := partView{Prose: template.HTML(text.String()), SourceName: part.SourceName, Source: highlight(part.Source), Question: part.Question, Commands: part.Commands}
			if part.Result != nil {
				v.Result, results = b.result(*part.Result, len(results), part.WholeRun), append(results, *part.Result)
				// The command says what was tested and replays it, and the lesson what to do about it.
				v.Result.Sections = nil
				for _, told := range v.Result.Told {
					told.First.Replay = ""
				}
				v.Result.Facts = slices.DeleteFunc(v.Result.Facts, func(f fact) bool { return f.Label != "Note" })
			}
			*next, next = &v, &v.Next
		}
	}
	if err := b.illustrate(); err != nil {
		return err
	}
	return templates().ExecuteTemplate(w, "course", struct {
		Lessons  []lessonView
		Glossary []fact
	}{views, glossaryOf(results)})
}

// A sourcePiece is a stretch of code, with the class that colours it, if any.
type sourcePiece struct{ Class, Text string }

// highlight cuts Go code into pieces that together are the code.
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
