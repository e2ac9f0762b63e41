package run

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/result"
	"github.com/lockrig/lockrig/internal/rig"
	"github.com/lockrig/lockrig/internal/timeline"
	"github.com/lockrig/lockrig/workload"
)

// A Sample is the first run of a range that showed a finding.
type Sample struct {
	Request Request
	Finding result.Finding
}

// A Range is one scenario over several TTLs and seeds.
type Range struct {
	Rows          []result.TTLRow
	Samples       []Sample
	Doubts, Notes []string
}

// Repeat runs a request for each TTL with that many seeds, counting up from its own.
func (r *Runner) Repeat(ctx context.Context, req Request, ttls []time.Duration, seeds int) (Range, error) {
	out := Range{Rows: make([]result.TTLRow, len(ttls))}
	// firsts says which run each sample is from, so that the earliest wins whatever order they end in.
	var firsts []int
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(r.Workers())
	for i := 0; i < len(ttls)*seeds && ctx.Err() == nil; i++ {
		one := req
		one.Keep, one.Scenario.TTL = rig.Everything, ttls[i/seeds]
		one.Scenario.Seed += int64(i % seeds)
		group.Go(func() error {
			var res rig.Result
			var err error
			pinned := true
			if one.Engine == Sim && i%seeds == 0 {
				res, pinned, err = r.Pinned(ctx, one)
			} else {
				res, err = r.Confirmed(ctx, one)
			}
			if err != nil {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			if !pinned {
				out.Notes = []string{NotPinned}
			}
			tally(&out.Rows[i/seeds], one.Scenario.TTL, res.History)
			out.Doubts = append(out.Doubts, res.Doubts...)
			for _, f := range res.Findings {
				sample := Sample{one, result.Finding{Finding: f, History: res.History, Seed: one.Scenario.Seed}}
				at := slices.IndexFunc(out.Samples, func(s Sample) bool { return Shows([]checker.Finding{s.Finding.Finding}, f) })
				if at < 0 {
					out.Samples, firsts = append(out.Samples, sample), append(firsts, i)
				} else if i < firsts[at] {
					out.Samples[at], firsts[at] = sample, i
				}
			}
			return nil
		})
	}
	err := group.Wait()
	for i := range out.Rows {
		out.Rows[i].MeanStall /= time.Duration(max(out.Rows[i].Crashes, 1))
	}
	slices.SortFunc(out.Samples, func(a, b Sample) int { return GravestFirst(a.Finding, b.Finding) })
	slices.Sort(out.Doubts)
	out.Doubts = slices.Compact(out.Doubts)
	return out, err
}

// tally adds one run to a row, summing stalls in MeanStall.
func tally(row *result.TTLRow, ttl time.Duration, h *history.History) {
	row.TTL = ttl
	if row.Runs++; h == nil {
		return
	}
	row.TTL = h.Header.TTL // An adapter may have rounded it.
	stats := timeline.ReadAll(h).Stats(workload.Probe)
	row.Holds += stats.Holds
	row.Overlaps += stats.Overtaken
	row.Crashes += len(stats.Waits)
	for _, wait := range stats.Waits {
		row.MeanStall += wait
		row.MaxStall = max(row.MaxStall, wait)
	}
}

// Report presents the range. Replay gives the command that repeats one of its runs.
func (all Range) Report(failOn checker.Severity, replay func(Request) string) result.Result {
	r := result.Result{FailOn: failOn, TTLs: all.Rows, Doubts: all.Doubts, Notes: all.Notes}
	judged := checker.Result{Doubts: all.Doubts}
	for _, row := range all.Rows {
		r.Runs += row.Runs
	}
	for _, sample := range all.Samples {
		sample.Finding.Replay = replay(sample.Request)
		r.Findings, judged.Findings = append(r.Findings, sample.Finding), append(judged.Findings, sample.Finding.Finding)
	}
	r.Verdict = judged.Verdict(failOn)
	return r
}
