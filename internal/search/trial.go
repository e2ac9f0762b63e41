package search

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/internal/result"
	"github.com/lockrig/lockrig/internal/rig"
	"github.com/lockrig/lockrig/internal/run"
	"github.com/lockrig/lockrig/internal/scenario"
)

// A stage is one part of the search, as it goes on.
type stage struct {
	engine run.Engine
	// index is its place in what was tried.
	index int
}

func (s *search) begin(name string, p *plan, planned int) *stage {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.Nodes = p.base.Nodes
	s.tried.Stages = append(s.tried.Stages, result.Stage{Name: name, Engine: string(p.engine), TTL: p.base.TTL, Planned: planned})
	return &stage{p.engine, len(s.tried.Stages) - 1}
}

// each calls do with 0, 1, 2 ... in parallel, for as long as more says and ctx lasts.
func (s *search) each(ctx context.Context, engine run.Engine, more func(i int) bool, do func(i int) error) error {
	return inParallel(ctx, s.width(engine, s.Nodes), more, do)
}

func inParallel(ctx context.Context, width int, more func(i int) bool, do func(i int) error) error {
	group, failed := errgroup.WithContext(ctx)
	group.SetLimit(width)
	for i := 0; failed.Err() == nil && more(i); i++ {
		group.Go(func() error { return do(i) })
	}
	return cmp.Or(group.Wait(), ctx.Err())
}

// liveTries is how often a live run is made before its doubts count.
const liveTries = 3

// try runs a scenario and keeps what it finds. Order ranks it within its stage.
// It reports whether all of its faults fired.
func (s *search) try(ctx context.Context, st *stage, order int, sc scenario.Scenario, keep rig.Keep) (res rig.Result, fired bool, err error) {
	if st.engine == run.Live {
		// A live run cannot be had again, so its history is kept.
		keep = rig.Everything
	}
	for tries := 1; ; tries++ {
		if res, err = s.runner.Run(ctx, run.Request{Lock: s.lock, Scenario: sc, Engine: st.engine, Keep: keep}); err != nil {
			return res, false, err
		}
		last := st.engine == run.Sim || tries == liveTries || res.Unfired == 0 && res.Trouble == ""
		s.count(st, order, sc, res, last)
		if last {
			return res, res.Unfired == 0, nil
		}
	}
}

func (s *search) count(st *stage, order int, sc scenario.Scenario, res rig.Result, last bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.runs++
	for kind, n := range res.Fired {
		s.tried.Faults[kind] += n
	}
	for _, f := range res.Findings {
		s.follow(&lead{finding: f, scenario: sc, engine: st.engine, history: res.History, rank: [2]int{st.index, order}})
	}
	if !last {
		return
	}
	if res.Trouble != "" {
		s.doubts[res.Trouble]++
	}
	if first := order == 0 && len(sc.Faults) == 0; first {
		// The plainest script of all has to show something.
		for _, doubt := range res.Doubts {
			s.doubts[doubt] = max(s.doubts[doubt], 1)
		}
	}
	s.tried.Stages[st.index].Runs++
	if s.Progress != nil {
		s.Progress(Progress{s.tried.Stages[st.index], s.countFailing()})
	}
}

// follow keeps the earliest lead of each kind, so that the outcome does not depend on which run ended first.
func (s *search) follow(l *lead) {
	l.trigger = trigger(l.scenario.Faults)
	at := slices.IndexFunc(s.leads, func(other *lead) bool { return s.alike(l, other) && other.finding.Cause == l.finding.Cause })
	if at < 0 {
		s.leads = append(s.leads, l)
	} else if byRank(l, s.leads[at]) < 0 {
		s.leads[at] = l
	}
}

// alike tells apart by trigger the findings that can fail the lock, so that a
// known bug does not hide a new one. Milder ones differ only by their cause.
func (s *search) alike(a, b *lead) bool {
	if a.finding.Anomaly != b.finding.Anomaly || a.finding.Severity != b.finding.Severity {
		return false
	}
	if a.finding.Severity.AtLeast(s.FailOn) {
		return a.trigger == b.trigger
	}
	return a.finding.Cause == b.finding.Cause
}

func (s *search) accepts(l *lead) bool {
	return Accepts(s.Accept, l.finding.Anomaly, l.scenario.Faults)
}

func (s *search) fails(l *lead) bool { return l.finding.Severity.AtLeast(s.FailOn) && !s.accepts(l) }

// countFailing leaves out the leads that may yet come to nothing: a live one
// that a stall may have faked, and one that may shrink to an accepted trigger.
func (s *search) countFailing() (n int) {
	for _, l := range s.leads {
		if s.unaccepted(l) && !l.needsReplays() {
			n++
		}
	}
	return n
}

func (s *search) unaccepted(l *lead) bool {
	return s.fails(l) && !slices.ContainsFunc(s.Accept, func(k Known) bool { return k.anomaly == l.finding.Anomaly })
}

func (s *search) failing() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.countFailing()
}

// timeToShrink heeds a lead that needs replays too, since it is lost without them.
func (s *search) timeToShrink() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return float64(time.Since(s.began)) > searchShare*float64(s.Budget) && slices.ContainsFunc(s.leads, s.unaccepted)
}

// seenEnough ends the simulated sweep of a lock that has already failed, unless
// the user gave a budget. That is after a whole sweep on one node, and a part of
// the far longer one on several.
func (s *search) seenEnough(engine run.Engine) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open || engine != run.Sim || s.runs < 720/(s.Nodes*s.Nodes)+30 || s.countFailing() == 0 {
		return false
	}
	s.stoppedEarly = true
	return true
}

func finding(findings []checker.Finding, like checker.Finding) (checker.Finding, bool) {
	at := slices.IndexFunc(findings, func(f checker.Finding) bool {
		return f.Anomaly == like.Anomaly && f.Severity == like.Severity && f.Cause == like.Cause
	})
	if at < 0 {
		return like, false
	}
	return findings[at], true
}
