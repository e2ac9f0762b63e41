package checker

import (
	"slices"
	"time"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/timeline"
	"github.com/lockrig/lockrig/nemesis"
)

const doubtStalled = "the machine was too busy, or the server too far, to tell at this TTL whether the lock was stuck"

// stallsExplain reports whether stalls took a quarter of the time that a finding rests on.
func (j *judge) stallsExplain(f *Finding) bool {
	if !f.Timed || len(f.Evidence) == 0 {
		return false
	}
	from := j.Events[f.Evidence[0]].Time
	// What came before the heal says nothing about the probe.
	for _, i := range f.Evidence {
		if e := &j.Events[i]; e.F == history.Heal {
			from = e.Time
		}
	}
	var stalled time.Duration
	for _, id := range j.Stalls {
		e := &j.Events[id]
		stalled += max(min(e.Time, f.At)-max(e.Time-e.Detail.Delay, from), 0)
	}
	return stalled > (f.At-from)/4
}

// wasStopped reports whether a client was paused, or the machine stalled, at some time in [from, to].
func (j *judge) wasStopped(who timeline.ClientID, from, to time.Duration) bool {
	for f := range j.FaultsOn(who, from, to) {
		if f.Effect == nemesis.PausesClient {
			return true
		}
	}
	return slices.ContainsFunc(j.Stalls, func(id timeline.EventID) bool { return j.At[id] >= from && j.At[id]-j.Detail(id).Delay <= to })
}
