package run

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/internal/result"
)

// Repeat runs a request for each TTL with that many seeds, counting up from its own. Each
// finding is from the first run that showed it, and replay gives the command for that run.
func (r *Runner) Repeat(
	ctx context.Context, req Request, ttls []time.Duration, seeds int, replay func(Request) string,
) (result.Result, error) {
	all := result.Result{TTLs: make([]result.TTLRow, len(ttls)), Runs: len(ttls) * seeds, Seed: req.Scenario.Seed,
		Work: req.Scenario.Workload.Work()}
	// firsts says which run each finding is from, so that the earliest wins whatever order they end in.
	var firsts []int
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(r.Workers())
	for i := 0; i < all.Runs && ctx.Err() == nil; i++ {
		one, play := req, r.Confirmed
		one.Keep, one.Scenario.TTL = result.KeepHistory, ttls[i/seeds]
		if one.Scenario.Seed += int64(i % seeds); i%seeds == 0 {
			play = r.Play
		}
		group.Go(func() error {
			res, err := play(ctx, one)
			if err != nil {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			tally(&all.TTLs[i/seeds], one.Scenario.TTL, res.History)
			all.Server, all.Doubts, all.Notes = res.Server, union(all.Doubts, res.Doubts), union(all.Notes, res.Notes)
			for _, f := range res.Findings {
				f.Seed, f.Replay = one.Scenario.Seed, replay(one)
				at := slices.IndexFunc(all.Findings, func(other result.Finding) bool { return result.GravestFirst(f, other) == 0 })
				if at < 0 {
					all.Findings, firsts = append(all.Findings, f), append(firsts, i)
				} else if i < firsts[at] {
					all.Findings[at], firsts[at] = f, i
				}
			}
			return nil
		})
	}
	err := group.Wait()
	for i := range all.TTLs {
		all.TTLs[i].MeanStall /= time.Duration(max(all.TTLs[i].Crashes, 1))
	}
	slices.SortFunc(all.Findings, result.GravestFirst)
	all.Decide(checker.Limit)
	return all, err
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(append(a, b...))))
}
