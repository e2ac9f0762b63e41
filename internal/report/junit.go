package report

import (
	"encoding/xml"
	"io"
	"strings"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/internal/plain"
	"github.com/lockrig/lockrig/internal/result"
)

type junitSuites struct {
	XMLName xml.Name `xml:"testsuites"`
	junitCounts
	Suites []junitSuite `xml:"testsuite"`
}

type junitCounts struct {
	Name     string `xml:"name,attr"`
	Tests    int    `xml:"tests,attr"`
	Failures int    `xml:"failures,attr"`
	Errors   int    `xml:"errors,attr"`
	Skipped  int    `xml:"skipped,attr"`
}

type junitSuite struct {
	junitCounts
	Seconds float64     `xml:"time,attr"`
	Cases   []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Failure *junitProblem `xml:"failure"`
	Error   *junitProblem `xml:"error"`
	Skipped *junitProblem `xml:"skipped"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitProblem struct {
	Message string `xml:"message,attr"`
	Type    string `xml:"type,attr,omitempty"`
	Text    string `xml:",chardata"`
}

// JUnit writes a test suite for each result. A finding is a case, which fails
// if the finding does and is skipped if it was accepted. One more case stands
// for the search or the run itself, and is an error if that was inconclusive.
func JUnit(w io.Writer, results []result.Result) error {
	all := junitSuites{junitCounts: junitCounts{Name: "lockrig"}}
	for _, r := range results {
		suite := junitSuite{junitCounts: junitCounts{Name: subjectOf(r)}, Cases: junitCasesOf(r)}
		if r.Tried != nil {
			suite.Seconds = r.Tried.Elapsed.Seconds()
		}
		for _, c := range suite.Cases {
			suite.add(c)
			all.add(c)
		}
		all.Suites = append(all.Suites, suite)
	}
	text, err := xml.MarshalIndent(all, "", "  ")
	if err != nil {
		return err
	}
	_, err = io.WriteString(w, xml.Header+string(text)+"\n")
	return err
}

func (n *junitCounts) add(c junitCase) {
	n.Tests++
	switch {
	case c.Failure != nil:
		n.Failures++
	case c.Error != nil:
		n.Errors++
	case c.Skipped != nil:
		n.Skipped++
	}
}

func junitCasesOf(r result.Result) []junitCase {
	facts := newPrinter(Style{})
	for _, f := range factsOf(r) {
		facts.field(f.Label, f.Text)
	}
	cases := []junitCase{{Name: "conclusive", Class: subjectOf(r), Output: facts.text.String()}}
	if r.Verdict == checker.Inconclusive {
		cases[0].Error = &junitProblem{Message: plain.Text(strings.Join(r.Doubts, "; ")), Type: string(r.Verdict)}
	}
	ts := traces{}
	for _, g := range groupsOf(r) {
		for _, f := range g.findings {
			cases = append(cases, junitCaseOf(r, f, ts))
		}
	}
	return cases
}

func junitCaseOf(r result.Result, f result.Finding, ts traces) junitCase {
	p := newPrinter(Style{})
	p.story(f, ts.story(f))
	p.explanation(f)
	// CI systems follow a case by its name, so it holds nothing that varies between runs.
	c := junitCase{Name: plain.Text(string(f.Anomaly) + "/" + string(f.Severity) + ": " + f.Cause), Class: subjectOf(r)}
	if f.Trigger != "" {
		c.Name = plain.Text(string(f.Anomaly) + "/" + string(f.Severity) + ": " + f.Trigger)
	}
	switch {
	case fails(r, f):
		c.Failure = &junitProblem{Message: plain.Text(f.Summary), Type: string(f.Anomaly), Text: p.text.String()}
	case f.Accepted:
		c.Skipped, c.Output = &junitProblem{Message: "accepted"}, p.text.String()
	default:
		c.Output = p.text.String()
	}
	return c
}
