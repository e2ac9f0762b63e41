package search

import (
	"context"
	"time"

	"github.com/lockrig/lockrig/internal/result"
	"github.com/lockrig/lockrig/internal/run"
	"github.com/lockrig/lockrig/internal/scenario"
)

// A stage is one part of the search, as it goes on.
type stage struct {
	engine run.Engine
	// index is its place in what was tried.
	index int
	began time.Time
	// skips says that its runs skip ahead, once realUntil has passed.
	skips     bool
	realUntil time.Duration
}

func (s *search) begin(name string, p *plan, planned int) *stage {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.Nodes != p.base.Nodes {
		s.Nodes = p.base.Nodes
	}
	s.tried.Stages = append(s.tried.Stages, result.Stage{Name: name, Engine: string(p.engine), TTL: p.base.TTL, Planned: planned})
	return &stage{engine: p.engine, index: len(s.tried.Stages) - 1, began: time.Now(), skips: p.skips}
}

// try runs a scenario and keeps what it finds. Order ranks it within its stage.
func (s *search) try(ctx context.Context, st *stage, order int, sc scenario.Scenario, keep result.Keep) (result.Result, error) {
	if st.engine == run.Live {
		// A live run cannot be had again, so its history is kept.
		keep = result.KeepHistory
	}
	for tries := 1; ; tries++ {
		req := run.Request{
			Lock: s.lock, Scenario: sc, Engine: st.engine, Keep: keep, SkipAhead: st.skips, RealUntil: st.realUntil, SparesProcesses: true,
		}
		res, err := s.runInSlot(ctx, req)
		if err == nil {
			err = s.acquitClocks(ctx, req, &res)
		}
		if err != nil {
			return res, err
		}
		last := st.engine == run.Sim || tries == run.LiveTries || res.Unfired == 0 && res.Trouble.ID == 0
		s.count(st, order, sc, res, last)
		if s.FailFast {
			err = s.stopIfFailing(ctx)
		}
		if last || err != nil {
			return res, err
		}
	}
}

func (s *search) count(st *stage, order int, sc scenario.Scenario, res result.Result, last bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.runs++
	s.sharedLock = s.sharedLock || sc.Workload.Threads && res.Trouble.ID == 0
	for kind, n := range res.Fired {
		s.tried.Faults[kind] += n
	}
	for _, f := range res.Findings {
		s.follow(&candidate{Finding: f, scenario: sc, engine: st.engine, skipped: st.skips && f.At > st.realUntil, realUntil: st.realUntil, harms: res.Harms(), rank: [2]int{st.index, order}})
	}
	if !last {
		return
	}
	if res.Trouble.ID != 0 {
		s.doubts[res.Trouble]++
		s.endedProcess = s.endedProcess || res.Trouble.ID == result.EndedProcess
	}
	if first := order == 0 && len(sc.Faults) == 0; first {
		// The plainest script of all has to show something.
		for _, doubt := range res.Doubts {
			if t := (result.Trouble{Text: doubt}); doubt != res.Trouble.Text && s.control.Unproven == "" {
				s.doubts[t] = 1
			}
		}
	}
	s.tried.Stages[st.index].Runs++
	s.showProgress(s.tried.Stages[st.index], st.began)
}
