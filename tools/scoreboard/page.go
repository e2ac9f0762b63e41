package main

import (
	"bytes"
	"cmp"
	_ "embed"
	"fmt"
	"path"
	"regexp"
	"slices"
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
	// Results has those of the library's targets that have been verified.
	Results []entry
	// Rows has each finding once, the gravest first, from the simplest servers that show it.
	Rows []row
	// Proofs are all that name the library, whether or not a search found what they show.
	Proofs []*proof
}

type entry struct {
	target
	*record
}

type row struct {
	Finding finding
	Servers []string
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
			if r != nil {
				s.add(t, r)
			}
		}
		slices.SortStableFunc(s.Rows, func(a, b row) int { return cmp.Compare(a.Finding.Severity, b.Finding.Severity) })
		if err := s.prove(proofs); err != nil {
			return nil, err
		}
		if s.Results != nil {
			p = append(p, s)
		}
	}
	return p, nil
}

// add leaves out a warning that did not repeat, which may be no more than a stall of the machine.
func (s *section) add(t target, r *record) {
	s.Results = append(s.Results, entry{t, r})
	for _, f := range r.Findings {
		if f.Counterexample == "" && f.Severity != checker.Violation {
			continue
		}
		at := slices.IndexFunc(s.Rows, func(r row) bool { return r.Finding.kind == f.kind })
		if at < 0 {
			at, s.Rows = len(s.Rows), append(s.Rows, row{Finding: f})
		}
		known := &s.Rows[at]
		if known.Servers = append(known.Servers, t.Servers()); known.File == "" && f.Counterexample != "" {
			known.Finding, known.File = f, path.Join(t.dir(), f.Counterexample)
		}
	}
}

func (s *section) prove(proofs []*proof) error {
	s.Proofs = slices.DeleteFunc(slices.Clone(proofs), func(p *proof) bool { return !slices.Contains(p.Libraries, s.ID) })
	for _, r := range s.Rows {
		switch f := r.Finding; {
		case f.Severity != checker.Violation:
		case !slices.ContainsFunc(s.Proofs, func(p *proof) bool { return p.covers(f.kind) }):
			return fmt.Errorf("%s: %s (%s) is not published until a program in %s reproduces it", s.ID, f.Anomaly, f.CauseID, proofsPath)
		case r.File == "":
			return fmt.Errorf("%s: %s (%s) is not published, since its counterexample did not repeat", s.ID, f.Anomaly, f.CauseID)
		}
	}
	return nil
}

// Verdicts never says "pass" of a library that a program shows to fail.
func (s section) Verdicts() string {
	var words []string
	if len(s.Proofs) > 0 && !slices.ContainsFunc(s.Results, func(e entry) bool { return e.Verdict == checker.Fail }) {
		words = append(words, "**fail** in a stand-alone program")
	}
	for _, e := range s.Results {
		verdict := string(e.Verdict)
		switch {
		case e.Verdict == checker.Fail:
			verdict = "**fail**"
		case e.Verdict == checker.Pass && len(s.Proofs) > 0:
			verdict = "none found"
		}
		words = append(words, e.Servers()+": "+verdict)
	}
	return strings.Join(words, "; ")
}

// proofs lists the programs that the page rests on.
func (p page) proofs() (all []*proof) {
	for _, s := range p {
		for _, proof := range s.Proofs {
			if !slices.Contains(all, proof) {
				all = append(all, proof)
			}
		}
	}
	return all
}

// ToldAt is the first section with a proof, which tells its story for all that share it.
func (p page) ToldAt(shared *proof) section {
	return p[slices.IndexFunc(p, func(s section) bool { return slices.Contains(s.Proofs, shared) })]
}

// Violations has the rows that the page tells in full.
func (s section) Violations() []row {
	return slices.DeleteFunc(slices.Clone(s.Rows), func(r row) bool { return r.Finding.Severity != checker.Violation })
}

// Limits has each cause of a limit once.
func (p page) Limits() (causes []string) {
	for _, s := range p {
		for _, e := range s.Results {
			for _, f := range e.Limits {
				causes = append(causes, f.Cause)
			}
		}
	}
	slices.Sort(causes)
	return slices.Compact(causes)
}

// Broken lists the anomalies of the library's violations, each of which has a proof.
func (s section) Broken() (names []string) {
	for _, p := range s.Proofs {
		for _, anomaly := range p.Anomalies {
			names = append(names, "`"+string(anomaly)+"`")
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Warnings links each to its counterexample, and says whether it shows with the library's own lease.
func (s section) Warnings() (links []string) {
	for _, r := range s.Rows {
		if r.Finding.Severity == checker.Violation {
			continue
		}
		link := fmt.Sprintf("[`%s`](../%s)", r.Finding.Anomaly, r.File)
		if shown := r.Finding.AtDefaults; shown != nil && !*shown {
			link += "†"
		}
		if r.Finding.Simulated {
			link += " (with `--engine sim`)"
		}
		links = append(links, link)
	}
	return links
}

// Doubts has the first line of each; the rest quotes an adapter's log.
func (s section) Doubts() (all []string) {
	for _, e := range s.Results {
		for _, doubt := range e.Doubts {
			doubt, _, _ = strings.Cut(doubt, "\n")
			all = append(all, "In doubt on "+e.Servers()+": "+doubt+".")
		}
	}
	return all
}

// AtDefaults says whether the row's finding shows with the library's own lease.
func (s section) AtDefaults(r row) string {
	switch shown := r.Finding.AtDefaults; {
	case s.DefaultTTL == "":
		return "it has no default lease"
	case shown == nil:
		return "not tried"
	case *shown:
		return "shows at " + s.DefaultTTL
	}
	return "does not show at " + s.DefaultTTL
}

var version = regexp.MustCompile(`\d+\.\d\S*`)

// Version is taken from the name that the lock gave.
func (r *record) Version() string { return version.FindString(r.Lock) }

var markdownEscapes = strings.NewReplacer(
	`\`, `\\`, "|", `\|`, "`", "\\`", "*", `\*`, "_", `\_`, "[", `\[`, "<", `\<`, "\n", " ",
)

func (p page) markdown() ([]byte, error) {
	t, err := template.New("page").Funcs(template.FuncMap{
		"base": path.Base,
		"join": strings.Join,
		"text": markdownEscapes.Replace,
	}).Parse(pageTemplate)
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	err = t.Execute(&text, p)
	return text.Bytes(), err
}
