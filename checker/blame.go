package checker

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/timeline"
)

// An explanation says whose fault it is that the store came to harm.
type explanation struct {
	severity Severity
	why      cause
	key      timeline.KeyID
	clients  []timeline.ClientID
	evidence []timeline.EventID
	culprit  timeline.EventID
}

func (e *explanation) cite(v *finding) {
	v.cite(e.evidence...)
	v.blame(e.culprit)
}

// A storeUse is the time in which a buy may have used the store under its lease.
type storeUse struct {
	*timeline.Buy
	lease    *timeline.Lease
	from, to time.Duration
	// write is a write of its that may have landed after the buy, or none.
	write timeline.EventID
}

// storeWrites has, by client and in order of sending, the writes that were
// passed on to the store. It is nil unless the history shows them all.
func (j *judge) storeWrites() map[string][]timeline.EventID {
	var writes map[string][]timeline.EventID
	for _, id := range j.Commands {
		if d := j.Detail(id); d.Node == history.Store && j.End != none {
			if writes == nil {
				writes = map[string][]timeline.EventID{}
			}
			if d.Call == "write" && d.Forwarded != 0 {
				writes[d.Client] = append(writes[d.Client], id)
			}
		}
	}
	for _, ids := range writes {
		slices.SortStableFunc(ids, func(a, b timeline.EventID) int { return cmp.Compare(j.Detail(a).Sent, j.Detail(b).Sent) })
	}
	return writes
}

// addStoreUses appends a storeUse for each lease under which a buy may have written.
func (j *judge) addStoreUses(uses []storeUse, b *timeline.Buy, writes map[string][]timeline.EventID) []storeUse {
	if b.Outcome != timeline.Sold && b.Outcome != timeline.MaybeSold {
		return uses
	}
	write, landed := j.lastWrite(b, writes)
	for g := b.Guard; g != none; g = j.Guards[g].Next {
		l := &j.Leases[j.Guards[g].Lease]
		uses = append(uses, storeUse{
			Buy: b, lease: l, write: write,
			from: max(j.At[b.Invoke], j.At[l.Reply]), to: max(landed, min(j.Time(b.Reply), j.Time(l.Release.Invoke))),
		})
	}
	return uses
}

// lastWrite is the write of a buy that landed last, or none, and a time by which it had been passed on.
func (j *judge) lastWrite(b *timeline.Buy, writes map[string][]timeline.EventID) (write timeline.EventID, landed time.Duration) {
	write, landed = none, longAgo
	own := writes[j.Name(b.Client)]
	first := sort.Search(len(own), func(i int) bool { return j.Detail(own[i]).Sent >= j.Events[b.Invoke].Time })
	for _, id := range own[first:] {
		d := j.Detail(id)
		if d.Sent > j.Time(b.Reply) {
			break
		}
		if j.Events[id].Type == history.Info && b.Outcome == timeline.MaybeSold {
			return id, forever // nobody saw it land
		}
		if d.Forwarded > landed {
			write, landed = id, d.Forwarded
		}
	}
	if b.Outcome == timeline.MaybeSold && (writes == nil || b.Reply == none && write == none) {
		landed = forever
	}
	return write, landed
}

func (j *judge) explainOversale() *explanation {
	writes := j.storeWrites()
	var uses []storeUse
	for i := range j.Buys {
		uses = j.addStoreUses(uses, &j.Buys[i], writes)
	}
	for _, e := range uses {
		if broken := j.explainBrokenPromise(e.lease.Key); broken != nil {
			return broken
		}
	}
	if len(uses) == 0 {
		return &explanation{severity: Violation, why: causeUnguarded, key: none, culprit: none}
	}
	slices.SortFunc(uses, func(a, b storeUse) int { return cmp.Compare(a.from, b.from) })
	best := &explanation{severity: Violation, why: causeUnexplained, key: none, culprit: none}
	longest := map[timeline.KeyID]storeUse{}
	for _, e := range uses {
		key := e.lease.Key
		open, ok := longest[key]
		if ok && open.to > e.from && open.Buy != e.Buy {
			found := j.explainOverlap(open, e)
			// A write that nobody saw land is the weakest explanation, so look on for a better one.
			if found.severity == Limit && (open.to != forever || open.write != none) {
				return found
			}
			if best.severity == Violation {
				best = found
			}
		}
		if !ok || e.to > open.to || open.to == forever && best.severity == Limit {
			longest[key] = e
		}
	}
	return best
}

// explainBrokenPromise is nil if the lock kept its promises.
func (j *judge) explainBrokenPromise(key timeline.KeyID) *explanation {
	b, ok := j.broken[key]
	if !ok {
		return nil
	}
	victim, intruder := &j.Promises[b.victim], &j.Promises[b.intruder]
	return &explanation{
		severity: Violation, why: causeLockBroken, key: key, clients: []timeline.ClientID{victim.Owner, intruder.Owner},
		evidence: []timeline.EventID{victim.Reply}, culprit: intruder.Reply,
	}
}

// explainOverlap explains two buys that were in the store together, under a lock that kept its promises.
func (j *judge) explainOverlap(first, second storeUse) *explanation {
	a, b := first.lease, second.lease
	e := &explanation{
		severity: Limit, key: a.Key, clients: []timeline.ClientID{first.Client, second.Client},
		evidence: []timeline.EventID{a.Reply, first.Reply, first.write, j.FaultOnCommand(first.write), b.Reply, second.Reply, second.write},
	}
	fenced := j.Header.FencedStore && j.Events[a.Reply].HasFence && j.Events[b.Reply].HasFence && a != b
	forgot := j.LostData(longAgo, second.from, b)
	lost, cut := j.Losses[a.Promise]
	switch {
	case fenced && forgot == none:
		e.severity, e.why, e.culprit = Violation, causeFenceIgnored, none
	case fenced:
		e.why, e.culprit = causeFenceForgotten, forgot
	case cut && j.Promises[a.Promise].Cut <= second.from:
		e.why, e.culprit = j.whyLost(lost), lost.Event
	case first.Outcome == timeline.MaybeSold && min(j.Time(first.Reply), j.At[j.HoldEnd(a)]) < second.from ||
		j.Time(a.Release.Invoke) < second.from:
		e.why, e.culprit = causeLateWrite, first.write
	default:
		e.why, e.culprit = causeOverrun, j.ExpiryOf(&j.Promises[a.Promise])
		e.evidence = append(e.evidence, j.FirstFaultOn(a.Client, j.At[a.Invoke], second.from))
	}
	return e
}

// explainDuplicate takes the mildest explanation that a lock of both buys offers.
func (j *judge) explainDuplicate(one, other *timeline.Buy, writes map[string][]timeline.EventID) *explanation {
	best := &explanation{severity: Violation, why: causeUnguarded, key: none, culprit: none}
	others := j.addStoreUses(nil, other, writes)
	for _, first := range j.addStoreUses(nil, one, writes) {
		for _, second := range others {
			if first.lease.Key == second.lease.Key && best.severity == Violation {
				best = j.explainRepeat(first, second)
			}
		}
	}
	return best
}

func (j *judge) explainRepeat(first, second storeUse) *explanation {
	if second.from < first.from {
		first, second = second, first
	}
	a, b := first.lease, second.lease
	apart := &explanation{
		severity: Violation, why: causeOrderRepeated, key: a.Key,
		evidence: []timeline.EventID{a.Reply, a.Release.Invoke, b.Reply}, culprit: none,
	}
	if j.Header.ForgetsOrders {
		apart.severity, apart.why = Limit, causeNoRecord
	}
	// Whatever the buys did inside them, holds that broke a promise are the lock's fault.
	if broken := j.explainBrokenPromise(a.Key); broken != nil && (first.to > second.from || j.HoldEnd(a) > b.Reply) {
		broken.evidence, broken.culprit = []timeline.EventID{a.Reply}, b.Reply
		return broken
	}
	if first.to <= second.from {
		return apart
	}
	if together := j.explainOverlap(first, second); together.severity == Limit || !j.Header.ForgetsOrders {
		return together
	}
	return apart
}
