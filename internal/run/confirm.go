package run

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/internal/result"
)

// A Tally counts how often a finding came again in live replays.
type Tally struct{ Replays, Repeated int }

// FewestReplays is how often a finding that rests on real time has to come again.
const FewestReplays = 3

// Confirm is the one rule for a live finding that a stalled machine can fake. It stands
// if every one of enough replays showed it. If enough replays were made and
// none did, it is nothing. In between it leaves a doubt, should it matter.
func (t Tally) Confirm(f checker.Finding) (stands bool, doubt string) {
	switch {
	case !f.Timed || t.Replays >= FewestReplays && t.Repeated == t.Replays:
		return true, ""
	case t.Replays >= FewestReplays && t.Repeated == 0:
		return false, ""
	}
	return false, fmt.Sprintf("%s showed, but in only %d of %d replays, as after a stall of the machine", f.Anomaly, t.Repeated, t.Replays)
}

// LiveTries is how often a live run is made while the machine spoils it.
const LiveTries = 3

// Replay runs a request to see whether findings come again. A run that was
// disturbed and missed one says nothing either way, and is made again.
func (r *Runner) Replay(ctx context.Context, req Request, wanted ...checker.Finding) (res result.Result, err error) {
	req.Stream, req.Keep = nil, result.KeepNothing
	missing := func(f checker.Finding) bool { return !res.Shows(f.Anomaly, f.Severity) }
	for tries := 1; ; tries++ {
		res, err = r.Run(ctx, req)
		if res.Runs = tries; err != nil || tries == LiveTries || !res.Disturbed || !slices.ContainsFunc(wanted, missing) {
			return res, err
		}
	}
}

// Confirmed is Run, with only the findings that [Tally.Confirm] lets stand.
func (r *Runner) Confirmed(ctx context.Context, req Request) (result.Result, error) {
	res, err := r.Run(ctx, req)
	var timed []checker.Finding
	for _, f := range res.Findings {
		if f.Timed {
			timed = append(timed, f.Finding)
		}
	}
	if req.Engine != Live || timed == nil {
		return res, err
	}
	var replays []result.Result
	if err == nil {
		replays, err = r.replayTogether(ctx, req, timed)
	}
	findings := res.Findings
	res.Findings = nil
	for _, f := range findings {
		var tally Tally
		for _, again := range replays {
			if tally.Replays++; again.Shows(f.Anomaly, f.Severity) {
				tally.Repeated++
			}
		}
		switch stands, doubt := tally.Confirm(f.Finding); {
		case stands && f.Timed:
			f.Replays, f.Repeated, f.RepeatedOn = tally.Replays, tally.Repeated, res.Server
			fallthrough
		case stands:
			res.Findings = append(res.Findings, f)
		case f.Severity != checker.Violation:
		case doubt != "":
			res.Doubts, res.Trouble = append(res.Doubts, doubt), result.Trouble{ID: result.Stalled, Text: doubt}
		default:
			res.Notes = append(res.Notes, fmt.Sprintf("the history shows %s, which came in none of %d replays and is taken for a stall of the machine", f.Anomaly, tally.Replays))
		}
	}
	res.Decide(res.FailOn)
	return res, err
}

func (r *Runner) replayTogether(ctx context.Context, req Request, wanted []checker.Finding) ([]result.Result, error) {
	replays := make([]result.Result, FewestReplays)
	var group errgroup.Group
	for i := range replays {
		group.Go(func() (err error) {
			replays[i], err = r.Replay(ctx, req, wanted...)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return replays, nil
}
