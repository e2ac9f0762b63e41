package checker

import (
	"slices"
	"sort"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/timeline"
)

// checkOwners judges the changes that clients made to keys that were not their call's own.
func (j *judge) checkOwners() {
	if j.Witness == nil || len(j.Witness.ForeignWrites) == 0 {
		return
	}
	promises := map[timeline.LeaseID][]*timeline.Promise{}
	for i := range j.Promises {
		promises[j.Promises[i].Lease] = append(promises[j.Promises[i].Lease], &j.Promises[i])
	}
	calls := j.callsByLease()
	for i := range j.Witness.ForeignWrites {
		if j.pollBudget() {
			return
		}
		id, t := j.Witness.ForeignWrites[i].Change, &j.Witness.ForeignWrites[i].Before
		if j.DataLoss(t.Node, t.From, j.At[id]) != nil {
			continue // the key may have changed hands unseen
		}
		// The change happened by its event at the latest, which is the bound that favours the lock.
		promised := false
		for held := t.Lease; held != none && !promised; held = j.Outer(&j.Leases[held]) {
			promised = slices.ContainsFunc(promises[held], func(c *timeline.Promise) bool { return j.At[id] < c.SureEnd() })
		}
		who, lease := j.Sender(id)
		if !promised && !j.guardedByTTL(t, id) || who == t.Owner && !j.heldThroughout(&j.Leases[t.Lease], id) {
			continue
		}
		guilty := timeline.Call{Invoke: none, Reply: none}
		if at := sort.Search(len(calls[lease]), func(i int) bool {
			return j.At[calls[lease][i].Reply] >= j.Detail(id).Sent
		}); at < len(calls[lease]) && j.Events[calls[lease][at].Invoke].Time <= j.Detail(id).Sent {
			guilty = calls[lease][at]
		}
		j.reportForeignWrite(id, t, guilty)
	}
}

// guardedByTTL reports whether a key's TTL alone forbids a change. It does not forbid an acquire to
// take over a key that no promise covers, nor anybody to clear away that of a session which has ended.
func (j *judge) guardedByTTL(t *timeline.Ownership, change timeline.EventID) bool {
	if j.Detail(change).Call == "acquire" || t.Lease != none && j.Disconnection(&j.Leases[t.Lease], j.At[change]).Event != none {
		return false
	}
	return t.Expires && j.At[change] < t.Safe
}

// callsByLease has each lease's successful extends and releases, in order.
func (j *judge) callsByLease() map[timeline.LeaseID][]timeline.Call {
	calls := map[timeline.LeaseID][]timeline.Call{}
	for i := range j.Promises {
		if c := &j.Promises[i]; c.Op == history.Extend {
			calls[c.Lease] = append(calls[c.Lease], c.Call)
		}
	}
	for _, c := range j.Releases {
		calls[c.Lease] = append(calls[c.Lease], c.Call)
	}
	return calls
}

// heldThroughout reports whether a lease was acknowledged before a change, and not given up by then.
func (j *judge) heldThroughout(l *timeline.Lease, change timeline.EventID) bool {
	return l.Granted() && l.Reply < change && j.Events[l.Reply].Time <= j.Detail(change).Forwarded &&
		(l.HoldEnd == none || l.HoldEnd > change)
}

func (j *judge) reportForeignWrite(id timeline.EventID, t *timeline.Ownership, guilty timeline.Call) {
	if guilty.Invoke != none {
		j.blamed[guilty.Invoke] = true
	}
	d := j.Detail(id)
	anomaly, verb := WrongOwnerDelete, string(d.Change)
	switch d.Change {
	case history.Retimed:
		anomaly, verb = WrongOwnerExtend, "re-timed"
	case history.Overwritten:
		verb = "overwrote"
	}
	v := j.report(anomaly, Violation, j.whyForeignWrite(id, t), id)
	if v == nil {
		return
	}
	who, lease := j.Sender(id)
	whose := j.Name(t.Owner) + "'s key"
	if who == t.Owner {
		whose = "the key of its own later lease"
	}
	j.describe(v, t.Key, []timeline.ClientID{t.Owner, who}, "%s's %s %s %s for %s.", j.Name(who), callName(d), verb, whose,
		j.lockName(t.Key))
	v.cite(t.Made, guilty.Invoke, j.FaultOnCommand(id), j.readTrespass(id, t).check)
	if t.Lease != none {
		v.cite(j.Leases[t.Lease].Reply)
	}
	if lease != none {
		switch l := &j.Leases[lease]; d.Call {
		case "acquire":
			v.cite(l.Invoke)
		case "release":
			v.cite(l.Reply, l.Release.Invoke)
		default:
			v.cite(l.Reply)
		}
		if l := &j.Leases[lease]; l.Promise != none && who != t.Owner {
			if expiry := j.ExpiryOf(&j.Promises[l.Promise]); expiry < id {
				v.cite(expiry)
			}
		}
	}
	v.blame(id)
}
