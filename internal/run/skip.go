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
	job := rig.Job{Scenario: s, Profile: p, Stream: req.Stream, SkipAhead: req.SkipAhead, RealUntil: req.RealUntil, SparesProcesses: req.SparesProcesses}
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

// dropSkipArtefacts takes out the limits and warnings that a lock might have avoided had its timers seen the time
// pass. Violations stay, for the caller to confirm in real time.
func dropSkipArtefacts(res *result.Result, job rig.Job, skippedIn []string, renews bool) {
	unavoidable := slices.ContainsFunc(job.Scenario.Faults, func(f nemesis.Fault) bool { return f.Do == nemesis.Pause || f.Do.Traits().LosesData })
	res.Findings = slices.DeleteFunc(res.Findings, func(f result.Finding) bool {
		if f.Severity == checker.Violation || f.Anomaly == checker.Crash || f.At <= job.RealUntil {
			return false
		}
		return renews && !unavoidable || slices.ContainsFunc(f.Clients, func(name string) bool { return slices.Contains(skippedIn, name) })
	})
}
