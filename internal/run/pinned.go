package run

import (
	"cmp"
	"context"
	"sync"

	"github.com/lockrig/lockrig/internal/result"
)

// NotPinned is the note for a lock whose simulated runs differ under one seed.
const NotPinned = "this lock cannot be pinned: the same seed gave different histories, so a replay in the simulator " +
	"may not show the same. Randomness other than the global math/rand, map order and racing goroutines all do that"

// Pinned is Run in the simulator, twice over. It reports whether both runs gave the same history.
func (r *Runner) Pinned(ctx context.Context, req Request) (res result.Result, pinned bool, err error) {
	var twin result.Result
	var twinErr error
	var both sync.WaitGroup
	both.Go(func() {
		twin, twinErr = r.Run(ctx, Request{Lock: req.Lock, Scenario: req.Scenario, Engine: Sim, Keep: result.KeepHash})
	})
	res, err = r.Run(ctx, req)
	both.Wait()
	return res, res.HistoryHash == twin.HistoryHash, cmp.Or(err, twinErr)
}

// Play is a run that a user asked for: pinned in the simulator, and confirmed live.
func (r *Runner) Play(ctx context.Context, req Request) (result.Result, error) {
	if req.Engine == Live {
		return r.Confirmed(ctx, req)
	}
	res, pinned, err := r.Pinned(ctx, req)
	if !pinned && err == nil {
		res.Notes = append(res.Notes, NotPinned)
	}
	return res, err
}
