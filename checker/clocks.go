package checker

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/plain"
	"github.com/lockrig/lockrig/internal/timeline"
	"github.com/lockrig/lockrig/nemesis"
)

var (
	causeClocksCompared = cause{"clocks-compared", "one client judged another's lease by its own wall clock",
		"let Redis expire the key, or read TIME in the script"}
	causeAbsoluteExpiry = cause{"expiry-from-client-clock", "the key's expiry is a time that the client took from its own wall clock",
		"give Redis a length of time, as with PX or PEXPIRE"}
	causeClockStepped = cause{"client-clock-step", "a client's wall clock stepped during an acquire or a hold",
		"measure lengths of time on a monotonic clock, slew clocks and never step them, and " + fixFencing}
)

// takeovers are the causes that say no more than that an acquire looked, and then took a rival's lock.
var takeovers = []cause{
	causeGrantedTwice, causeWriteAfterRefusal, causeScriptOverwrote, causeAcquireDeleted, causeAcquireRetimed, causeChangedRivalKey,
}

// clockless are the causes that no clock can be behind.
var clockless = []cause{
	causeBlindSet, causeBlindDelete, causeBlindExtend, causeCheckThenSet, causeCheckThenDelete, causeCheckThenExtend, causeSharedToken,
	causeTokenInField, causeProcessToken, causeOneOwner, causeErrorIgnored, causeMinority, causeNoScript, causeRenewalDied,
	causeCountThenAdd, causeReleasedTwice, causeFreedOthers, causeInnerFrees,
}

var absoluteExpiry = regexp.MustCompile(`(?i)\b(P?EXPIREAT|[PE]XAT)\b`)

func (v *finding) isOneOf(causes ...cause) bool {
	return slices.ContainsFunc(causes, func(c cause) bool { return c.id == v.CauseID })
}

func (v *finding) putDownTo(why cause) { v.Cause, v.Fix, v.CauseID = why.text, why.fix, why.id }

// weighClocks looks again at the findings of a run in which clients' clocks were moved. A steady offset
// does nothing to a correct lock, so its harm stays a violation. Harm from a step during a hold is a limit.
// Each occurrence has been kept apart until now, since a step that excuses one may not have touched the next.
func (j *judge) weighClocks() {
	if !j.Header.ClientClocks {
		return
	}
	slices.SortStableFunc(j.findings, func(a, b *finding) int { return cmp.Compare(a.At, b.At) })
	var kept []*finding
	for _, v := range j.findings {
		switch step := j.stepBehind(v); {
		case v.isOneOf(clockless...):
		case step != nil && (v.Severity == Violation || v.isOneOf(causeSlowReply, causeLateGrant)):
			if v.Severity == Violation {
				v.Severity = Limit
			}
			v.putDownTo(causeClockStepped)
			v.Summary += fmt.Sprintf(" %s's clock had been set %s.", step.Client, plain.Offset(step.Offset))
			v.blame(step.Event)
		case v.Severity == Violation:
			j.weighOffsets(v)
		}
		if at := slices.IndexFunc(kept, func(other *finding) bool { return other.Kind() == v.Kind() }); at >= 0 {
			kept[at].Count += v.Count
		} else {
			kept = append(kept, v)
		}
	}
	j.findings = kept
}

// stepBehind is a move of a clock that can have touched a finding's leases, or nil: one
// between the first acquire that it cites and the harm, on a client that had a hand in it.
func (j *judge) stepBehind(v *finding) *timeline.Fault {
	if len(j.Leases) == 0 {
		return nil
	}
	first := slices.IndexFunc(j.Leases, func(l timeline.Lease) bool {
		_, asked := slices.BinarySearch(v.Evidence, int(l.Invoke))
		_, answered := slices.BinarySearch(v.Evidence, int(l.Reply))
		return asked || answered
	})
	// A finding that cites no grant may rest on any earlier one.
	if first < 0 || v.Anomaly == NeverFreed || v.Anomaly == Unavailable {
		first = 0
	}
	for f := range j.FaultsDuring(j.At[j.Leases[first].Invoke], v.At) {
		if f.Effect == nemesis.MovesClock && j.hadAHand(f.Client, f.Start, v) {
			return f
		}
	}
	return nil
}

// hadAHand reports whether a client is named in a finding, or may have changed its lock's keys since some time.
func (j *judge) hadAHand(client string, since time.Duration, v *finding) bool {
	if slices.ContainsFunc(v.Clients, func(name string) bool { return j.Reaches(client, j.ClientNamed(name)) }) {
		return true
	}
	writes := j.KeyChanges
	if len(writes) == 0 {
		writes = j.Commands
	}
	return slices.ContainsFunc(writes, func(id timeline.EventID) bool {
		d := j.Detail(id)
		return d.Client == client && j.Events[id].Key == v.Key && since <= d.Forwarded && d.Forwarded <= v.At
	})
}

// clockMovedDuring reports whether a client's clock was set during its call. The deadline that
// it stated is then recorded as early as either clock allows, and may only seem to have passed.
func (j *judge) clockMovedDuring(c *timeline.Promise) bool {
	for f := range j.FaultsDuring(j.At[c.Invoke], c.By) {
		if f.Effect == nemesis.MovesClock && j.Reaches(f.Client, c.Owner) {
			return true
		}
	}
	return false
}

// weighOffsets says how wrong the clocks of a violation's clients were, and blames them if the commands bear that out.
func (j *judge) weighOffsets(v *finding) {
	offsets := map[string]time.Duration{}
	for _, name := range v.Clients {
		for f := range j.FaultsDuring(longAgo, v.At) {
			if f.Effect == nemesis.MovesClock && j.Reaches(f.Client, j.ClientNamed(name)) {
				offsets[name] += f.Offset
				v.cite(f.Event)
			}
		}
		if offsets[name] == 0 {
			continue
		}
		v.Summary += fmt.Sprintf(" %s's clock was %s.", name, plain.Offset(offsets[name]))
		if j.setsAbsoluteExpiry(name) && !v.isOneOf(takeovers...) {
			v.putDownTo(causeAbsoluteExpiry)
		}
	}
	stampsWrongly := func(name string) bool { return offsets[name] != 0 && j.sendsTime(name) }
	switch {
	case !v.isOneOf(takeovers...):
	case j.Header.SeveralHolders():
		if slices.ContainsFunc(v.Clients, stampsWrongly) {
			v.putDownTo(causeStampedByCaller)
		}
	case len(v.Clients) == 2 && offsets[v.Clients[1]] > offsets[v.Clients[0]]: // the client that was harmed comes first
		v.putDownTo(causeClocksCompared)
	}
}

func (j *judge) setsAbsoluteExpiry(client string) bool {
	return slices.ContainsFunc(j.Commands, func(id timeline.EventID) bool {
		d := j.Detail(id)
		return d.Client == client && d.Node != history.Store &&
			(absoluteExpiry.MatchString(d.Text) || absoluteExpiry.MatchString(j.script(id)))
	})
}

// OnClocks reports whether the finding is put down to a client's wall clock.
func (f Finding) OnClocks() bool {
	return f.CauseID == causeClocksCompared.id || f.CauseID == causeStampedByCaller.id || f.CauseID == causeAbsoluteExpiry.id ||
		f.CauseID == causeClockStepped.id
}

// unixTime matches a time in seconds or any finer unit.
var unixTime = regexp.MustCompile(`[ (]\d{9,}`)

// sendsTime reports whether a client's commands carry what looks like its wall clock.
func (j *judge) sendsTime(client string) bool {
	return slices.ContainsFunc(j.SentBy(client, longAgo, forever),
		func(id timeline.EventID) bool { return unixTime.MatchString(j.Detail(id).Text) })
}
