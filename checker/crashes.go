package checker

import (
	"cmp"
	"slices"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/timeline"
)

// checkCrashes warns of locks that hung, panicked or ended their process.
func (j *judge) checkCrashes() {
	for _, id := range j.Crashes {
		e := &j.Events[id]
		who := j.ClientNamed(e.Process)
		last := j.Clients[who].Last
		if last > id {
			last = none
		}
		why, guilty := j.whyCrashed(last, id)
		if v := j.report(Crash, Warning, why, id); v != nil {
			j.describe(v, none, []timeline.ClientID{who}, "%s's lock stopped working: %s.", e.Process,
				cmp.Or(e.Error, "no reason was recorded"))
			if v.Key, v.accused = e.Key, guilty; last != none {
				v.cite(last, j.FirstFaultOn(who, j.At[last], j.At[id]))
			}
			v.blame(id)
		}
	}
}

// whyCrashed tells a hang by the length of the call that the client was in, and gives the command that it waited for.
func (j *judge) whyCrashed(last, crash timeline.EventID) (cause, timeline.EventID) {
	if last == none || j.Events[last].Type != history.Invoke || j.At[crash] < timeline.After(j.At[last], maxOutage(j.Header.TTL)) {
		return causeCrashed, none
	}
	sent := j.CommandsIn(timeline.Call{Invoke: last, Reply: crash})
	// A command is recorded when its fate is known, which for one that nobody gave up on is after the crash.
	if at := slices.IndexFunc(sent, func(id timeline.EventID) bool {
		return id > crash && j.At[crash] > timeline.After(j.Detail(id).Sent, slack(j.Header.TTL))
	}); at >= 0 {
		return causeNoTimeout, sent[at]
	}
	if n := len(sent); n > 0 && j.At[crash] < timeline.After(j.Detail(sent[n-1]).Sent, maxOutage(j.Header.TTL)) {
		return causeNeverGivesUp, sent[n-1]
	}
	return causeHung, none
}
