package checker

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/dustin/go-humanize/english"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/plain"
	"github.com/lockrig/lockrig/internal/timeline"
)

// Where a lock has several holders, a promise counts from its call's invoke, so
// its end does not depend on when it began. It then takes up least room by
// beginning at the return, and that one order is the only one worth trying.

// checkCapacity holds a semaphore or a read-write lock to the number of promises that it may have running.
func (j *judge) checkCapacity() {
	conflicts := 0
	for _, promises := range j.PromisesByKey() {
		room := j.NewRoom()
		for _, id := range promises {
			if j.pollBudget() || j.capped(conflicts, Violation) {
				return
			}
			c := &j.Promises[id]
			room.Advance(c.By)
			switch end := c.SureEnd(); {
			case end > c.By && room.Fits(c.Lease):
				room.Enter(timeline.Claim{Lease: c.Lease, Promise: id, Until: end}, c.By)
			case end <= c.By && room.FittedSince(c.Lease, c.From):
			case !j.intruded[c.Lease]:
				// It stays out of the room, or one holder too many would make a conflict of every later grant.
				conflicts++
				j.reportOverCapacity(id, room.InTheWay(c.Lease))
			}
		}
	}
}

// capped reports whether enough conflicts have been looked into, and if so marks their counts.
func (j *judge) capped(conflicts int, severity Severity) bool {
	if conflicts < maxConflicts {
		return false
	}
	for _, v := range j.findings {
		v.CountCapped = v.CountCapped || v.Anomaly == DoubleHolder && v.Severity == severity
	}
	return true
}

func (j *judge) reportOverCapacity(id timeline.PromiseID, holders []timeline.Claim) {
	intruder, first := &j.Promises[id], &j.Promises[holders[0].Promise]
	j.intruded[intruder.Lease] = true
	severity, found := Violation, reason{}
	if lost, ok := j.anyLoss(intruder.By); ok {
		// A count that a server has lost may be wrong from then on.
		severity, found = Limit, reason{j.whyLost(lost), lost.Event, none}
	} else {
		found = j.whyOverCapacity(intruder, holders)
		if _, known := j.broken[intruder.Key]; !known {
			j.broken[intruder.Key] = brokenPromise{holders[0].Promise, id}
		}
	}
	v := j.report(DoubleHolder, severity, found.why, intruder.Reply)
	if v == nil {
		return
	}
	shown := j.fewest(intruder.Lease, holders)
	did := "was granted"
	if intruder.Op == history.Extend {
		did = "extended"
	}
	left := "still promised to"
	if len(shown) == 1 && first.Until != forever && first.Until > intruder.By {
		left = fmt.Sprintf("promised for another %v to", plain.Duration(first.Until-intruder.By))
	}
	j.describe(v, intruder.Key, append(j.clientsOf(shown), intruder.Owner), "%s %s %s while %s %s %s.",
		j.Name(intruder.Owner), did, j.claimName(intruder.Lease), j.wholeOf(intruder.Lease, shown), left, j.holderNames(shown))
	for _, held := range shown[:min(len(shown), mostNamed)] {
		c := &j.Promises[held.Promise]
		v.cite(j.Leases[c.Lease].Reply, c.Invoke, c.Reply)
	}
	v.cite(j.Leases[intruder.Lease].Reply, intruder.Invoke, intruder.Reply, j.FaultOnCommand(found.culprit), j.FaultOnCommand(found.accused))
	v.blame(found.culprit)
	v.accused = found.accused
	j.prove(v, append(shown, timeline.Claim{Lease: intruder.Lease, Promise: id, Until: intruder.SureEnd()}))
}

// checkSharedHolds finds more holds than the lock has room for, although it kept its promises.
func (j *judge) checkSharedHolds() {
	latest := make([]timeline.PromiseID, len(j.Leases))
	overtaken := map[timeline.LeaseID]bool{}
	conflicts := 0
	for _, promises := range j.PromisesByKey() {
		room := j.NewRoom()
		for _, id := range promises {
			if j.pollBudget() || j.capped(conflicts, Limit) {
				return
			}
			c := &j.Promises[id]
			latest[c.Lease] = id
			end := j.HoldEnd(&j.Leases[c.Lease])
			if c.Op != history.Acquire || end < c.Reply || j.intruded[c.Lease] {
				continue
			}
			if room.Advance(c.By); !room.Fits(c.Lease) {
				conflicts++
				holders := room.InTheWay(c.Lease)
				for i := range holders {
					holders[i].Promise = latest[holders[i].Lease]
				}
				j.judgeSharedOverlap(id, holders)
				j.judgeDisplaced(c, holders, overtaken)
			}
			room.Enter(timeline.Claim{Lease: c.Lease, Promise: id, Until: j.surelyHeldTo(end)}, c.By)
		}
	}
}

// surelyHeldTo is when a hold that an event ended was over, as early as the skew allows.
func (j *judge) surelyHeldTo(end timeline.EventID) time.Duration {
	if j.Header.Skew <= 0 {
		return j.At[end]
	}
	return min(j.At[end], j.Events[end].Time-j.Header.Skew)
}

func (j *judge) judgeSharedOverlap(id timeline.PromiseID, holders []timeline.Claim) {
	grant := &j.Promises[id]
	if j.Header.Skew > 0 && j.surelyHeldTo(j.HoldEnd(&j.Leases[grant.Lease])) <= grant.By {
		return
	}
	// The stale holder is the one whose promise ended first, and that may be the newcomer.
	staleID := id
	for _, held := range holders {
		if end := j.Promises[held.Promise].SureEnd(); end <= grant.By && (staleID == id || end < j.Promises[staleID].SureEnd()) {
			staleID = held.Promise
		}
	}
	stale := &j.Promises[staleID]
	if stale.SureEnd() > grant.By {
		return
	}
	why, culprit := j.whyStale(staleID, grant)
	v := j.report(DoubleHolder, Limit, why, grant.Reply)
	if v == nil {
		return
	}
	if at := slices.IndexFunc(holders, func(c timeline.Claim) bool { return c.Promise == staleID }); at > 0 {
		holders[0], holders[at] = holders[at], holders[0]
	}
	shown := j.fewest(grant.Lease, holders)
	all := append(slices.Clone(shown), timeline.Claim{Lease: grant.Lease, Promise: id, Until: j.At[j.HoldEnd(&j.Leases[grant.Lease])]})
	held := j.lockName(grant.Key)
	if !j.Header.ReadWrite {
		held = fmt.Sprintf("%s, which has %d permits", held, j.Header.Permits)
	}
	j.describe(v, grant.Key, j.clientsOf(all), "%s %s held %s, after "+staleEnding(why)+".",
		j.holderNames(all), english.PluralWord(len(all)-1, "both", "all"), held, j.Name(stale.Owner))
	if j.Header.ReadWrite { // it begins with a role, and not with a name
		v.Summary = strings.ToUpper(v.Summary[:1]) + v.Summary[1:]
	}
	for _, c := range append(shown[:min(len(shown), mostNamed):min(len(shown), mostNamed)], all[len(shown)]) {
		v.cite(j.Leases[c.Lease].Invoke, j.Leases[c.Lease].Reply)
	}
	v.cite(stale.Reply, j.HoldEnd(&j.Leases[stale.Lease]), j.FirstFaultOn(stale.Owner, j.At[stale.Invoke], grant.By))
	v.blame(culprit)
	for i := range all {
		all[i].Promise = none
	}
	j.prove(v, all)
}

// judgeDisplaced asks about the signal and the renewal of each holder for whom the running promises leave no room.
func (j *judge) judgeDisplaced(grant *timeline.Promise, holders []timeline.Claim, done map[timeline.LeaseID]bool) {
	if _, lost := j.anyLoss(grant.By); lost || grant.SureEnd() <= grant.By || !j.Header.SignalsLoss && !j.Header.Renews {
		return
	}
	sure := timeline.Occupancy{Holders: 1}
	if !j.Shared(&j.Leases[grant.Lease]) {
		sure.Writers++
	}
	for _, held := range holders {
		if j.Promises[held.Promise].SureEnd() > grant.By {
			sure.Holders++
		}
	}
	for _, held := range holders {
		c, l := &j.Promises[held.Promise], &j.Leases[held.Lease]
		if done[held.Lease] || c.SureEnd() > grant.By || j.Admits(sure, j.Shared(l)) {
			continue
		}
		if done[held.Lease] = true; j.Header.SignalsLoss {
			j.judgeSilence(held.Promise, grant)
		}
		if j.Header.Renews && j.Header.Engine != "" {
			// Nothing shows which renewal was the last to work, so all that the lease met counts.
			j.reportDropped(l, grant, &history.Detail{Sent: j.At[l.Invoke]}, grant.By)
		}
	}
}

// anyLoss is the first sign by some time that a server lost or cut short a key.
func (j *judge) anyLoss(by time.Duration) (timeline.Loss, bool) {
	if f := j.DataLoss(0, longAgo, by); f != nil {
		return timeline.Loss{Event: f.Event, Fault: f.Event}, true
	}
	for _, id := range j.KeyChanges {
		if change := j.Detail(id).Change; change == history.Forgotten || change == history.Shortened {
			return timeline.Loss{Event: id, Fault: none}, j.At[id] <= by
		}
	}
	return timeline.Loss{}, false
}

// mostNamed is the most holders that a finding names, beside the one too many.
const mostNamed = 5

// fewest has just enough of the holders to keep a lease out.
func (j *judge) fewest(id timeline.LeaseID, holders []timeline.Claim) []timeline.Claim {
	var counted timeline.Occupancy
	for i, held := range holders {
		if counted.Holders++; !j.Shared(&j.Leases[held.Lease]) {
			counted.Writers++
		}
		if !j.Admits(counted, j.Shared(&j.Leases[id])) {
			return slices.Clip(holders[:i+1])
		}
	}
	return holders
}

func (j *judge) clientsOf(claims []timeline.Claim) (clients []timeline.ClientID) {
	for _, c := range claims[:min(len(claims), mostNamed+1)] {
		clients = append(clients, j.Leases[c.Lease].Client)
	}
	return clients
}

// holderNames is "A, B and C", or "reader A and writer B".
func (j *judge) holderNames(claims []timeline.Claim) string {
	var names []string
	for i, c := range claims {
		if i == mostNamed && len(claims) > mostNamed+1 {
			names = append(names, fmt.Sprintf("%d others", len(claims)-mostNamed))
			break
		}
		names = append(names, strings.TrimSpace(j.role(c.Lease)+" "+j.Name(j.Leases[c.Lease].Client)))
	}
	return english.WordSeries(names, "and")
}

func (j *judge) role(id timeline.LeaseID) string {
	switch {
	case !j.Header.ReadWrite:
		return ""
	case j.Shared(&j.Leases[id]):
		return "reader"
	}
	return "writer"
}

// claimName is what a lease asks for, in a sentence.
func (j *judge) claimName(id timeline.LeaseID) string {
	switch name := j.lockName(j.Leases[id].Key); {
	case j.Shared(&j.Leases[id]):
		return name + " for reading"
	case j.Header.ReadWrite:
		return name + " for writing"
	case j.Header.Permits > 1:
		return "a permit of " + name
	default:
		return name
	}
}

func (j *judge) wholeOf(id timeline.LeaseID, holders []timeline.Claim) string {
	switch {
	case j.Header.ReadWrite && (len(holders) == 1 || !j.Shared(&j.Leases[id])):
		return "it was"
	case len(holders) == 2:
		return "both of its permits were"
	}
	return fmt.Sprintf("all %d of its permits were", len(holders))
}

// mostProven is the most claims that porcupine's page shows.
const mostProven = 64

// prove gives a finding its counterexample, if porcupine's model of the kind rejects the claims too.
// A claim with no promise is a hold.
func (j *judge) prove(v *finding, claims []timeline.Claim) {
	if len(claims) > mostProven {
		return
	}
	proof := j.capacityModel()
	for _, c := range claims {
		l := &j.Leases[c.Lease]
		from, by, begins, ends := j.At[l.Reply], j.At[l.Reply], "begins to hold", "stops holding"
		if c.Promise != none {
			p := &j.Promises[c.Promise]
			from, by, begins, ends = p.From, p.By, callNames[p.Op]+"s", "is promised no more"
		}
		who := strings.TrimSpace(j.role(c.Lease) + " " + j.Name(l.Client))
		proof.add(who, capacityMove{j.Shared(l), 1}, from, by, begins)
		end := min(max(c.Until, by+1), j.At[len(j.At)-1]+timeline.Rounding)
		proof.add(who, capacityMove{j.Shared(l), -1}, end, end, ends)
	}
	if !porcupine.CheckOperations(proof.model, proof.operations) {
		v.proof = proof
	}
}

// A capacityMove is a holder coming or going.
type capacityMove struct {
	shared bool
	by     int
}

// capacityModel is the model of a semaphore or a read-write lock, whose state counts the holders.
func (j *judge) capacityModel() *counterexample {
	return &counterexample{model: porcupine.Model{
		Init: func() any { return timeline.Occupancy{} },
		Step: func(state, input, _ any) (bool, any) {
			before, move := state.(timeline.Occupancy), input.(capacityMove)
			after := before
			if after.Holders += move.by; !move.shared {
				after.Writers += move.by
			}
			return move.by < 0 || j.Admits(before, move.shared), after
		},
		DescribeState: func(state any) string {
			switch o := state.(timeline.Occupancy); {
			case o.Holders == 0:
				return "free"
			case !j.Header.ReadWrite:
				return fmt.Sprintf("%d of %d permits taken", o.Holders, j.Header.Permits)
			case o.Writers > 0:
				return "one writer"
			default:
				return english.Plural(o.Holders, "reader", "")
			}
		},
	}}
}
