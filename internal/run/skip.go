package run

import (
	"slices"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/internal/result"
	"github.com/lockrig/lockrig/internal/rig"
	"github.com/lockrig/lockrig/internal/scenario"
	"github.com/lockrig/lockrig/nemesis"
)

// job resolves how a request skips ahead. A lock's renewals and its signal of a
// loss come from its own timers, so a run that skips does not hold it to them.
func (req Request) job(s scenario.Scenario, p *rig.Profile) rig.Job {
	job := rig.Job{
		Scenario: s, Profile: p, Stream: req.Stream, SkipAhead: req.SkipAhead, RealUntil: req.RealUntil,
		SparesProcesses: req.SparesProcesses, FreshProcesses: req.FreshProcesses,
	}
	switch {
	case !req.SkipAhead || !p.Renews && !p.SignalsLoss:
	case req.RealUntil > 0:
		job.SkipAhead = false
	default:
		job.Profile = new(*p)
		job.Profile.Renews, job.Profile.SignalsLoss = false, false
	}
	return job
}

// markSkipped marks what a lock might have avoided had its timers seen the time pass.
// No renewal helps a holder that is paused, or whose key a server loses.
func markSkipped(findings []result.Finding, job rig.Job, skippedIn []string, renews bool) {
	beyondRenewal := slices.ContainsFunc(job.Scenario.Faults,
		func(f nemesis.Fault) bool { return f.Do == nemesis.Pause || f.Do.Traits().LosesData })
	for i, f := range findings {
		inAcquire := slices.ContainsFunc(f.Clients, func(name string) bool { return slices.Contains(skippedIn, name) })
		onTimers := f.Severity == checker.Violation || renews && !beyondRenewal || inAcquire
		findings[i].Skipped = onTimers && f.Anomaly != checker.Crash && f.At > job.RealUntil
	}
}
