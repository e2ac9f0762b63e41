package checker

import (
	"slices"
	"sort"
	"strings"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/timeline"
)

// checkSuccesses compares each yes with the keys that the client had at the time.
func (j *judge) checkSuccesses() {
	for i := range j.Promises {
		if j.pollBudget() {
			return
		}
		c := &j.Promises[i]
		if j.Witness != nil && !j.judgeSuccess(c.LeaseCall, Violation) {
			continue
		}
		if c.Op != history.Release {
			j.judgeLateGrant(c)
		}
		if c.Op == history.Extend && j.Witness != nil {
			j.judgeExtend(c)
		}
	}
	for _, c := range j.Releases {
		if j.pollBudget() {
			return
		}
		j.judgeSuccess(c, Warning)
	}
}

// judgeSuccess reports whether the call can have been right to say yes.
func (j *judge) judgeSuccess(c timeline.LeaseCall, severity Severity) bool {
	nodes := j.NodesFound(c)
	if nodes >= j.Majority() || j.blamed[c.Invoke] {
		return nodes >= j.Majority()
	}
	j.blamed[c.Invoke] = true
	l, op := &j.Leases[c.Lease], j.Events[c.Invoke].F
	why, guilty := j.whyNoKey(c, nodes)
	if v := j.report(FalseSuccess, severity, why, c.Reply); v != nil {
		had := "no key"
		if nodes > 0 {
			had = "its key on only a minority of the nodes"
		}
		j.describe(v, l.Key, []timeline.ClientID{l.Client}, "%s's %s of %s succeeded although it had %s.",
			j.Name(l.Client), callNames[op], j.lockName(l.Key), had)
		v.cite(l.Reply, c.Invoke, j.FirstFaultOn(l.Client, j.At[c.Invoke], j.At[c.Reply]))
		if op != history.Acquire && l.Granted() {
			v.cite(j.ExpiryOf(&timeline.Promise{Owner: l.Client, Key: l.Key, From: j.At[l.Invoke], By: j.At[l.Reply]}))
		}
		v.blame(c.Reply)
		v.accused = guilty
	}
	return false
}

// whyNoKey says why a call succeeded with its key on too few nodes, and gives the command whose answer it misread.
func (j *judge) whyNoKey(c timeline.LeaseCall, nodes int) (cause, timeline.EventID) {
	op, last := j.Events[c.Invoke].F, j.lastCommandIn(c.Call)
	failed := j.failedLast(c.Call)
	switch {
	case nodes > 0 && op != history.Release:
		return causeMinority, none
	case len(failed) >= j.Majority():
		return causeErrorIgnored, failed[0]
	case op == history.Release:
		return causeEmptyRelease, last
	case op == history.Extend:
		return causeEmptyExtend, last
	case j.metOwnToken(last, j.Leases[c.Lease].Key):
		return causeSharedToken, last
	}
	if j.besideAnotherThread(c) {
		return causeOneOwner, last
	}
	return causeNoKey, last
}

// failedLast has a call's last command to each node, where that failed or was not answered in time.
func (j *judge) failedLast(c timeline.Call) (failed []timeline.EventID) {
	for _, id := range j.CommandsIn(c) {
		failed = slices.DeleteFunc(failed, func(earlier timeline.EventID) bool { return j.Detail(earlier).Node == j.Detail(id).Node })
		if j.Events[id].Type != history.OK || id > c.Reply {
			failed = append(failed, id)
		}
	}
	return failed
}

// metOwnToken reports whether a command came upon a key that another client had made with the same token.
func (j *judge) metOwnToken(id timeline.EventID, key timeline.KeyID) bool {
	if id == none {
		return false
	}
	d, keys := j.Detail(id), j.Witness.ByKey[key]
	at := sort.Search(len(keys), func(i int) bool { return keys[i].Gone >= d.Forwarded })
	if at == len(keys) || keys[at].From > j.At[id] || keys[at].Made == none || j.Detail(keys[at].Made).Client == d.Client {
		return false
	}
	ours := j.command(id).tokens(j.Keys[key])
	// A plain SET NX is refused whatever the value, so its token misleads nobody.
	compares := j.command(id).isScript() || len(ours) > 0 && strings.Contains(d.Reply, ours[0])
	return len(ours) > 0 && compares && slices.Equal(ours, j.command(j.CommandOf(keys[at].Made)).tokens(j.Keys[key]))
}

// judgeExtend finds an extend that said yes although its own command had removed the key.
func (j *judge) judgeExtend(c *timeline.Promise) {
	if j.Events[c.Reply].HasUntil && j.Events[c.Reply].Until <= c.By {
		return
	}
	deleted, nodes := timeline.EventID(none), 0
	for node := 1; node <= j.Nodes(); node++ {
		// A key that was made again is the last.
		if own := j.Witness.OwnershipsOf(c.Owner, c.Key, node, c.From, c.By); len(own) > 0 && j.deletedIn(own[len(own)-1], c.LeaseCall) {
			deleted, nodes = own[len(own)-1].Ended, nodes+1
		}
	}
	if nodes < j.Majority() || j.Header.KeysPerNode > 1 || j.blamed[c.Invoke] || j.BlindAnywhere(c.From, c.By) {
		return
	}
	if v := j.report(FalseSuccess, Violation, causeExtendDeleted, c.Reply); v != nil {
		j.describe(v, c.Key, []timeline.ClientID{c.Owner}, "%s's extend of %s succeeded although it had deleted the key.", j.Name(c.Owner),
			j.lockName(c.Key))
		v.cite(j.Leases[c.Lease].Reply, c.Invoke, c.Reply)
		v.blame(deleted)
	}
}

// deletedIn reports whether a call deleted a key.
func (j *judge) deletedIn(t *timeline.Ownership, c timeline.LeaseCall) bool {
	if t.Ended == none {
		return false
	}
	d, invoke := j.Detail(t.Ended), &j.Events[c.Invoke]
	return d.Change == history.Deleted && d.Client == invoke.Process && d.Call == invoke.F.String() &&
		d.Sent >= invoke.Time && d.Forwarded <= j.At[c.Reply]
}
