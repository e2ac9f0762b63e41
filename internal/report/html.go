package report

import (
	"cmp"
	"embed"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/internal/plain"
	"github.com/lockrig/lockrig/internal/result"
)

//go:embed assets/*.html
var templateFiles embed.FS

var (
	//go:embed assets/page.css
	pageCSS string
	//go:embed assets/timeline.css
	timelineCSS string
	//go:embed assets/page.js
	pageJS string
)

// templates are parsed on first use, so that a command that writes no page does not pay for them.
var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"pageCSS":     func() template.CSS { return template.CSS(pageCSS) },
		"timelineCSS": func() template.CSS { return template.CSS(timelineCSS) },
		"pageJS":      func() template.JS { return template.JS(pageJS) },
		"lower":       strings.ToLower,
		"capital":     capital,
	}).ParseFS(templateFiles, "assets/*.html"))
})

const (
	// pageWidth is the usual width of a timeline on the page, in pixels.
	pageWidth = 960
	// pageBudget is how many bytes of a page may go on stories and their pictures.
	pageBudget = 1_400_000
	// mostListed is how many findings of one group a page lists.
	mostListed = 50
)

// HTML writes results as one page that needs no other file and no network.
// Findings get their timelines in order of importance while the page has room.
func HTML(w io.Writer, results []result.Result) error {
	b := pageBuilder{traces: traces{}, room: pageBudget}
	view := struct {
		Title    string
		Locks    *table
		Results  []*resultView
		Glossary []fact
	}{Title: "lockrig report", Glossary: glossaryOf(results)}
	for i, r := range results {
		view.Results = append(view.Results, b.result(r, i, false))
	}
	if len(results) == 1 {
		view.Title = cmp.Or(view.Results[0].Range, verdictWord(results[0])) + " · " + subjectOf(results[0]) + " · lockrig"
	} else {
		view.Locks = new(lockTable(results))
	}
	if err := b.illustrate(); err != nil {
		return err
	}
	return templates().ExecuteTemplate(w, "report", view)
}

type resultView struct {
	ID                         string
	Verdict, Subject, Headline string
	// Missed says that the run did not show what its scenario expects.
	Missed bool
	Doubts []doubt
	// DoubtsLead puts them before the findings.
	DoubtsLead bool
	// Told are the groups whose stories are open, and Untold the rest.
	Told, Untold []groupView
	Sections     []section
	Families     []familyView
	// Run is the story of a run that has no finding to tell.
	Run            *telling
	Facts          []fact
	Funnel, Faults []bar
	Stock          *chart
	// Oversold puts the sale before the findings.
	Oversold bool
	// Range is set if the TTLs come before the verdict. Work is what they assume.
	Range, Work string
	TTLCharts   []chart
	TTLs        *table
}

type groupView struct {
	Open   bool
	First  *findingView
	Others []*findingView
	// Unlisted counts the findings beyond mostListed.
	Unlisted int
}

type findingView struct {
	Anomaly, Severity, Frequency, Trigger string
	Cause, Fix, Hint, Replay, Accept      string
	// Class is the severity alone, Command and Script are the guilty ones, and Dir is where Replay works.
	Class, Command, Script, Dir string
	Accepted                    bool
	// ReplayTrigger is set if Replay runs another story than the one that is told.
	ReplayTrigger string
	telling
}

// A telling is a story as HTML. Crowded says that the page had no room for it.
type telling struct {
	Summary         string
	Steps, Timeline template.HTML
	// Porcupine is a page of its own, for a sandboxed frame.
	Porcupine string
	Crowded   bool
}

// A pageBuilder makes views, and then shares out the page's room among their stories.
type pageBuilder struct {
	traces traces
	room   int
	wanted []wantedStory
}

type wantedStory struct {
	// finding has no anomaly if the story is that of a run.
	finding result.Finding
	into    *telling
	rank    int
}

// result tells the stories of the findings that matter, or else of the whole run.
func (b *pageBuilder) result(r result.Result, index int, wholeRun bool) *resultView {
	v := &resultView{
		ID: fmt.Sprint("result-", index), Verdict: verdictWord(r), Subject: subjectOf(r), Headline: headlineOf(r), Missed: len(r.Missed) > 0,
		Doubts: doubtsOf(r), DoubtsLead: doubtsLead(r), Sections: sectionsOf(r), Facts: factsOf(r), Funnel: funnelOf(r.Stats), Faults: faultBarsOf(r.Tried),
	}
	for _, g := range groupsOf(r) {
		if (isTold(r, g) || g.first().Anomaly == checker.UnsafePattern) && !wholeRun {
			v.Told = append(v.Told, b.group(g, true, r.Dir))
			v.Oversold = v.Oversold || excess(r, g.first()) != "" && r.Stats.Sold > fewSales
		} else {
			v.Untold = append(v.Untold, b.group(g, false, r.Dir))
		}
	}
	if r.History != nil {
		v.Stock = b.traces.of(r.History).saleChart()
		if v.Told == nil {
			v.Run = &telling{}
			b.wanted = append(b.wanted, wantedStory{finding: result.Finding{History: r.History}, into: v.Run})
		}
	}
	v.Families = familiesOf(r)
	if len(r.TTLs) > 0 {
		v.TTLs, v.TTLCharts, v.Work = new(ttlTable(r.TTLs)), ttlCharts(r.TTLs), workOf(r)
	}
	if comparesTTLs(r) {
		v.Range = rangeOf(r)
	}
	return v
}

func (b *pageBuilder) group(g group, open bool, dir string) groupView {
	var views []*findingView
	for i, f := range g.findings[:min(len(g.findings), mostListed)] {
		v := &findingView{
			Anomaly: plain.Text(string(f.Anomaly)), Severity: severityOf(f), Class: plain.Text(string(f.Severity)),
			Frequency: frequencyOf(f), Trigger: plain.Text(f.Trigger), Accepted: f.Accepted,
			Cause: plain.Text(f.Cause), Fix: plain.Text(f.Fix), Hint: plain.Text(f.Hint),
			Command: shorten(f.Command, 2*messageWidth), Script: strings.Join(scriptOf(f), "\n"),
			Replay: plain.Text(replayOf(f)), ReplayTrigger: plain.Text(f.ReplayTrigger), Dir: plain.Text(dir), Accept: plain.Text(acceptFlag(f)),
		}
		v.Summary, views = shorten(summaryOf(f.Finding, nil), 4*messageWidth), append(views, v)
		b.room -= 700 + len(v.Summary+v.Cause+v.Fix+v.Hint+v.Command+v.Script+v.Replay+v.Dir)
		if f.History != nil {
			b.wanted = append(b.wanted, wantedStory{f, &v.telling, i*ranks + g.rank()})
		}
	}
	return groupView{Open: open, First: views[0], Others: views[1:], Unlisted: len(g.findings) - len(views)}
}

func (b *pageBuilder) illustrate() error {
	slices.SortStableFunc(b.wanted, func(x, y wantedStory) int { return cmp.Compare(x.rank, y.rank) })
	for i, want := range b.wanted {
		if b.room <= 0 && i > 0 {
			want.into.Crowded = true
			continue
		}
		if err := b.tell(want); err != nil {
			return err
		}
		// Quotes and brackets grow when the frame's page is escaped.
		b.room -= len(want.into.Steps) + len(want.into.Timeline) + len(template.HTMLEscapeString(want.into.Porcupine))
	}
	return nil
}

func (b *pageBuilder) tell(want wantedStory) (err error) {
	t, f := b.traces.of(want.finding.History), &want.finding.Finding
	if f.Anomaly == "" {
		f = nil
	}
	s := t.story(f)
	want.into.Summary = shorten(summaryOf(want.finding.Finding, s), 4*messageWidth)
	if want.into.Steps, err = fragment("steps", s.view()); err != nil {
		return err
	}
	if want.into.Timeline, err = fragment("timeline", s.picture(pageWidth)); err != nil {
		return err
	}
	// Porcupine's page is larger than ours, so only the first finding of a group has it.
	if f == nil || want.rank >= ranks {
		return nil
	}
	var page strings.Builder
	drawn, err := t.proofs.Visualize(&page, *f)
	if drawn && page.Len() < pageBudget/8 {
		want.into.Porcupine = page.String()
	}
	return err
}

// fragment renders part of a page ahead of the rest, to learn its size.
func fragment(name string, data any) (template.HTML, error) {
	var text strings.Builder
	err := templates().ExecuteTemplate(&text, name, data)
	return template.HTML(text.String()), err
}

type storyView struct {
	Steps    []stepView
	Footnote string
}

type stepView struct {
	Number                              int
	Time, Subject, Words, Remark, Class string
}

func (s *story) view() storyView {
	v := storyView{Footnote: s.footnote()}
	for i, step := range s.steps {
		v.Steps = append(v.Steps, stepView{i + 1, s.clock.read(step.at), s.subject(step), s.predicate(step), s.remark(step), step.class()})
	}
	return v
}
