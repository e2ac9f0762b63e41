package main

import (
	"bytes"
	_ "embed"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"github.com/lockrig/lockrig/checker"
)

//go:embed page.md.tmpl
var pageTemplate string

// A page is the scoreboard: a section for each library.
type page []section

type section struct {
	library
	// Results has each of the library's node counts, verified or not.
	Results []entry
	// Rows has each finding once, the gravest first, from the fewest nodes that show it.
	Rows   []row
	Proofs []*proof
}

type entry struct {
	Nodes  int
	Record *record
}

type row struct {
	Finding finding
	Nodes   []int
	// File is the counterexample's path, or empty.
	File string
}

// newPage arranges the kept records. It refuses a violation that lacks a proof or a counterexample.
func newPage(libraries []library, proofs []*proof) (p page, err error) {
	for _, l := range libraries {
		s := section{library: l}
		for _, t := range l.targets() {
			r, err := t.load()
			if err != nil {
				return nil, err
			}
			s.add(t, r)
		}
		gravity := []checker.Severity{checker.Violation, checker.Limit, checker.Warning}
		slices.SortStableFunc(s.Rows, func(a, b row) int {
			return slices.Index(gravity, a.Finding.Severity) - slices.Index(gravity, b.Finding.Severity)
		})
		if err := s.prove(proofs); err != nil {
			return nil, err
		}
		if s.Results[0].Record != nil {
			p = append(p, s)
		}
	}
	return p, nil
}

func (s *section) add(t target, r *record) {
	s.Results = append(s.Results, entry{t.nodes, r})
	if r == nil {
		return
	}
	for _, f := range r.Findings {
		at := slices.IndexFunc(s.Rows, func(r row) bool {
			return r.Finding.kind == f.kind && (f.Severity != checker.Violation || r.Finding.Trigger == f.Trigger)
		})
		if at < 0 {
			at, s.Rows = len(s.Rows), append(s.Rows, row{Finding: f})
		}
		known := &s.Rows[at]
		if known.Nodes = append(known.Nodes, t.nodes); known.File == "" && f.Counterexample != "" {
			known.Finding, known.File = f, path.Join(t.dir(), f.Counterexample)
		}
	}
}

func (s *section) prove(proofs []*proof) error {
	for _, r := range s.Rows {
		f := r.Finding
		if f.Severity != checker.Violation {
			continue
		}
		at := slices.IndexFunc(proofs, func(p *proof) bool { return p.covers(s.library, f.kind) })
		switch {
		case at < 0:
			return fmt.Errorf("%s: %s (%s) is not published until a program in %s reproduces it", s.ID, f.Anomaly, f.Cause, proofsPath)
		case r.File == "":
			return fmt.Errorf("%s: %s under %s is not published, since its counterexample did not repeat", s.ID, f.Anomaly, f.Trigger)
		case !slices.Contains(s.Proofs, proofs[at]):
			s.Proofs = append(s.Proofs, proofs[at])
		}
	}
	return nil
}

// proofs lists the programs that the page rests on.
func (p page) proofs() (all []*proof) {
	for _, s := range p {
		all = append(all, s.Proofs...)
	}
	return all
}

// Anomalies lists those of one severity that a record has. It leaves out a
// mild one that did not repeat, which may be no more than a stall of the machine.
func (r *record) Anomalies(severity checker.Severity) []string {
	var names []string
	for _, f := range r.Findings {
		if f.Severity == severity && (f.Counterexample != "" || severity == checker.Violation) {
			names = append(names, "`"+string(f.Anomaly)+"`")
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

var version = regexp.MustCompile(`\d+\.\d\S*`)

// Version is taken from the name that the lock gave.
func (r *record) Version() string { return version.FindString(r.Lock) }

// Replay is the command that runs any of the section's counterexamples.
func (s section) Replay() string {
	if s.Exec == "" {
		return "lockrig run FILE"
	}
	return "lockrig run FILE --exec '" + s.Exec + "'"
}

var markdownEscapes = strings.NewReplacer(
	`\`, `\\`, "|", `\|`, "`", "\\`", "*", `\*`, "_", `\_`, "[", `\[`, "<", `\<`, "\n", " ",
)

func (p page) markdown() ([]byte, error) {
	t, err := template.New("page").Funcs(template.FuncMap{
		"join": strings.Join,
		"text": markdownEscapes.Replace,
		"counts": func(nodes []int) string {
			words := make([]string, len(nodes))
			for i, n := range nodes {
				words[i] = strconv.Itoa(n)
			}
			return strings.Join(slices.Compact(words), ", ")
		},
	}).Parse(pageTemplate)
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	err = t.Execute(&text, p)
	return text.Bytes(), err
}
