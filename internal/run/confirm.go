package run

import (
	"context"
	"fmt"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/internal/result"
	"github.com/lockrig/lockrig/internal/scenario"
)

// A Suspect is what may have faked a live finding. The zero value is nothing.
type Suspect int

// The suspects: a stall of the machine, and time that was skipped.
const (
	Stall Suspect = iota + 1
	Skip
)

// A Ruling is what becomes of a finding.
type Ruling int

// The rulings.
const (
	Stands Ruling = iota
	Doubtful
	Faked
)

// A Tally counts how often a finding came again in live runs without its suspect.
type Tally struct {
	Replays, Repeated int
	// Explained says that the suspect is known to have been at work, as a stall that the history records is.
	Explained bool
}

const (
	// FewestReplays is how often a finding that a stall may have faked has to come again.
	FewestReplays = 3
	// fewestMisses is how many runs it takes to refute anything.
	fewestMisses = 2
	// LiveTries is how often a live run is made while the machine spoils it.
	LiveTries = 3
	// expectedTries is how often a live run is made before a violation that its scenario expects counts as gone.
	expectedTries = 5
)

// Confirm is the one rule for a finding that something may have faked. A replay may stall too, so
// every one has to show it; a run in real time skips nothing, so one is enough. A finding that does not
// come again leaves a doubt, unless it is known what faked it. Why is for a finding that does not stand.
func (t Tally) Confirm(anomaly checker.Anomaly, suspect Suspect) (ruling Ruling, why string) {
	refuted := t.Explained && t.Replays >= fewestMisses && t.Repeated == 0
	switch {
	case suspect == 0, suspect == Skip && t.Repeated > 0, t.Replays >= FewestReplays && t.Repeated == t.Replays:
		return Stands, ""
	case suspect == Skip && refuted:
		return Faked, fmt.Sprintf("%s showed when time was skipped and never in real time, so it is put down to the lock's own timers", anomaly)
	case suspect == Skip:
		return Doubtful, fmt.Sprintf("%s showed when time was skipped, and could not be confirmed in real time", anomaly)
	case t.Replays == 0:
		return Doubtful, fmt.Sprintf("%s showed, and the search ended before it could be replayed; give it more time", anomaly)
	case refuted:
		return Faked, fmt.Sprintf("%s showed in a run in which the machine stalled, and in none of %d replays", anomaly, t.Replays)
	}
	return Doubtful, fmt.Sprintf("%s showed, but in only %d of %d replays, as after a stall of the machine", anomaly, t.Repeated, t.Replays)
}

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
	if req.Engine != Live {
		return r.Run(ctx, req)
	}
	res, err := r.untilExpected(ctx, req)
	var timed []checker.Finding
	for _, f := range res.Findings {
		if f.Timed {
			timed = append(timed, f.Finding)
		}
	}
	if timed == nil {
		return res, err
	}
	var replays []result.Result
	if err == nil {
		replays, err = r.replayTogether(ctx, req, timed)
	}
	findings := res.Findings
	res.Findings = nil
	for _, f := range findings {
		if !f.Timed {
			res.Findings = append(res.Findings, f)
			continue
		}
		tally := Tally{Explained: res.Disturbed}
		for _, again := range replays {
			if tally.Replays++; again.Shows(f.Anomaly, f.Severity) {
				tally.Repeated++
			}
		}
		switch ruling, why := tally.Confirm(f.Anomaly, Stall); {
		case ruling == Stands:
			f.Replays, f.Repeated, f.RepeatedOn = tally.Replays, tally.Repeated, res.Server
			res.Findings = append(res.Findings, f)
		case f.Severity != checker.Violation:
		case ruling == Faked:
			res.Notes = append(res.Notes, why)
		default:
			res.Doubts, res.Trouble = append(res.Doubts, why), result.Trouble{ID: result.Stalled, Text: why}
		}
	}
	res.Decide(res.FailOn)
	return res, err
}

// untilExpected runs a counterexample again while it would pass, since one miss refutes nothing.
func (r *Runner) untilExpected(ctx context.Context, req Request) (res result.Result, err error) {
	s := req.Scenario
	expectsViolation := slices.ContainsFunc(s.Expect, func(e scenario.Expectation) bool { return e.Severity == checker.Violation })
	forThisLock := s.Lock == "" || s.Lock == req.Lock.Name
	for tries := 1; ; tries++ {
		res, err = r.Run(ctx, req)
		missed := expectsViolation && forThisLock && res.VerdictOn(checker.Violation) == checker.Pass
		if err == nil && missed && tries < expectedTries {
			if req.FreshProcesses, err = true, rewind(req.Stream); err == nil {
				continue
			}
		}
		if tries > 1 {
			res.Runs, res.Notes = tries,
				append(res.Notes, fmt.Sprintf("this is run %d: the earlier ones missed the violation that the scenario expects", tries))
		}
		return res, err
	}
}

// rewind empties a stream that is a file, so that it ends up with the history that the result is about.
func rewind(stream io.Writer) error {
	file, ok := stream.(interface {
		io.Seeker
		Truncate(size int64) error
	})
	if !ok {
		return nil
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	return file.Truncate(0)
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
