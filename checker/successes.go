package checker

import (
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
		if c.Op == history.Acquire {
			j.judgeLateGrant(c)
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
	if v := j.report(FalseSuccess, severity, whyNoKey(op, nodes), c.Reply); v != nil {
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
	}
	return false
}

var callNames = map[history.Op]string{history.Acquire: "acquire", history.Extend: "extend", history.Release: "release"}

func whyNoKey(op history.Op, nodes int) cause {
	switch {
	case op == history.Release:
		return causeEmptyRelease
	case nodes > 0:
		return causeMinority
	case op == history.Extend:
		return causeEmptyExtend
	}
	return causeNoKey
}

func (j *judge) judgeLateGrant(c *timeline.Promise) {
	reply, expiry := &j.Events[c.Reply], timeline.EventID(none)
	if j.Witness != nil && j.NodesHeld(c.Lease, c.By, c.By) < j.Majority() {
		expiry = j.ExpiryOf(c)
	}
	if expiry == none && (!reply.HasUntil || reply.Until > reply.Time) {
		return
	}
	if v := j.report(LateGrant, Warning, causeLateGrant, c.Reply); v != nil {
		j.describe(v, c.Key, []timeline.ClientID{c.Owner}, "%s was granted %s after its lease had run out.", j.Name(c.Owner), j.lockName(c.Key))
		v.cite(c.Invoke, expiry, j.FirstFaultOn(c.Owner, j.At[c.Invoke], c.By))
		v.blame(c.Reply)
	}
}
