package checker

import (
	"cmp"
	"slices"
	"time"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/timeline"
)

const fixOwnMember = "give each grant its own token, and have a release remove that token and nothing else"

// Re-entrant locks, semaphores and read-write locks.
var (
	causeCountThenAdd = cause{"count-then-add", "the look at who holds the lock and the write are separate commands",
		"count the holders and add the new one in one script"}
	causeReleasedTwice  = cause{"released-twice", "a release that was sent again counted twice", fixOwnMember}
	causeExpiredRelease = cause{"expired-release-made-room", "a release made room although its own lease had run out", fixOwnMember}
	causeFreedOthers    = cause{"release-frees-all", "one holder's release deleted the key that others still held", fixOwnMember}
	causeOutlivedKey    = cause{"shared-key-expired", "the key that the holders share expired while a lease still ran",
		"at each grant and extend, make the key last as long as the longest lease"}
	causeInnerFrees = cause{"inner-release-frees", "an inner release deleted the key that the outer hold still needed",
		"delete the key only when its last hold is released"}
	causeStampedByCaller = cause{"deadline-by-callers-clock", "holders' deadlines are written and judged by the callers' own wall clocks",
		"read TIME in the script"}
	causeReentryKeepsTTL = cause{"reentry-keeps-ttl", "the re-entry left the key's TTL as it was, so its lease was shorter than asked for",
		"set the TTL again at each re-entry, or state the real deadline"}

	causePermitLeaked = cause{"permit-leaked", "the place of a holder that crashed or met a fault never came back",
		"give each holder a deadline of its own, and drop those that have passed in the script that grants"}
	causeRenewedByOthers = cause{"renewed-by-others", "one holder's renewal also keeps alive the place of a holder that has gone",
		"renew only the caller's own place"}
	causeRefusesReentry = cause{"refuses-reentry", "the lock says that it is re-entrant, and refuses its own holder", ""}
)

func (j *judge) ignoredError(c, _ *timeline.Promise) (reason, bool) {
	sent := j.CommandsIn(c.Call)
	answered := slices.ContainsFunc(sent,
		func(id timeline.EventID) bool { return j.Events[id].Type == history.OK && j.Detail(id).Position > 0 })
	return reason{causeErrorIgnored, c.Reply, j.lastCommandIn(c.Call)}, len(sent) > 0 && !answered
}

// lostSharedKey looks for the end of a key that a holder's acquire wrote, inside that holder's promise.
func (j *judge) lostSharedKey(c, intruder *timeline.Promise) (reason, bool) {
	l := &j.Leases[c.Lease]
	wrote := map[string]bool{}
	first, _ := slices.BinarySearch(j.KeyChanges, l.Invoke)
	for _, id := range j.KeyChanges[first:] {
		d := j.Detail(id)
		switch _, by := j.Sender(id); {
		case c == intruder || j.At[id] > c.SureEnd():
			return reason{}, false
		case by == c.Lease:
			wrote[d.RedisKey] = d.Change != history.Deleted
		case !wrote[d.RedisKey] || d.Forwarded > intruder.By:
		case d.Change == history.Expired && j.At[id] <= intruder.By && j.statedWithinTTL(c, j.At[id]):
			return reason{causeOutlivedKey, id, none}, true
		case d.Change == history.Deleted && d.Call == "release" && by != none:
			switch releaser := &j.Leases[by]; {
			case j.repeatOf(releaser.Release, d.Forwarded) != none:
				return reason{causeReleasedTwice, id, none}, true
			case releaser.Client == l.Client:
				return reason{causeInnerFrees, id, none}, true
			case j.outlivedLease(releaser):
				return reason{causeExpiredRelease, id, none}, true
			}
			return reason{causeFreedOthers, id, none}, true
		}
	}
	return reason{}, false
}

// statedWithinTTL reports whether a time is one that a promise would cover without its stated deadline.
func (j *judge) statedWithinTTL(c *timeline.Promise, t time.Duration) bool {
	ttl := j.CallTTL(c.LeaseCall)
	return ttl == 0 || t < timeline.After(c.From, max(ttl-timeline.Rounding, 0))
}

// statedTooMuch looks for a holder whose stated deadline outlasted the TTL that it can have given its key.
func (j *judge) statedTooMuch(c, intruder *timeline.Promise) (reason, bool) {
	expired := !j.statedWithinTTL(c, intruder.By)
	if last := j.lastCommandIn(c.Call); last != none && j.CallTTL(c.LeaseCall) > 0 {
		expired = intruder.By >= timeline.After(j.Detail(last).Forwarded, j.CallTTL(c.LeaseCall))-timeline.Rounding
	}
	return reason{causeLateDeadline, c.Reply, none}, j.Events[c.Reply].HasUntil && c != intruder && expired
}

// countedThenAdded looks for an acquire that read and then wrote, with no look afterwards, while another client was granted the lock.
func (j *judge) countedThenAdded(c, _ *timeline.Promise) (reason, bool) {
	var look, write timeline.EventID = none, none
	for _, id := range j.CommandsIn(c.Call) {
		switch command := j.command(id); {
		case command.name == "WATCH":
			return reason{}, false
		case command.isRead():
			look, write = id, none
		case write == none && j.Detail(id).Position > 0 && command.name != "MULTI" && command.name != "TIME":
			write = id
		}
	}
	if c.Op != history.Acquire || look == none || write == none {
		return reason{}, false
	}
	looked, wrote := j.Detail(look).Forwarded, j.At[write]
	between := slices.ContainsFunc(j.Leases, func(l timeline.Lease) bool {
		return l.Key == c.Key && l.Client != c.Owner && l.Granted() && j.At[l.Reply] >= looked && j.At[l.Invoke] <= wrote
	})
	return reason{causeCountThenAdd, write, write}, between
}

// releasedTooMuch looks for the latest release before a grant that made room which was not its own to make.
func (j *judge) releasedTooMuch(c, intruder *timeline.Promise) (reason, bool) {
	if c != intruder || len(j.Commands) == 0 {
		return reason{}, false
	}
	for i := range slices.Backward(j.Leases) {
		l := &j.Leases[i]
		if l.Key != intruder.Key || !l.Granted() || l.Release.Invoke == none || l.Release.Invoke > intruder.Reply {
			continue
		}
		if again := j.repeatOf(l.Release, intruder.By); again != none {
			return reason{causeReleasedTwice, again, none}, true
		}
		if landed := j.landed(l.Release, intruder.By); len(landed) > 0 && j.outlivedLease(l) {
			return reason{causeExpiredRelease, landed[len(landed)-1], none}, true
		}
	}
	return reason{}, false
}

// landed has the commands of a call that had changed a key by some time, in the order in which they did.
func (j *judge) landed(c timeline.Call, by time.Duration) []timeline.EventID {
	sent := slices.DeleteFunc(j.CommandsIn(c), func(id timeline.EventID) bool {
		return j.Detail(id).Forwarded == 0 || j.Detail(id).Forwarded > by || !j.changedAKey(id)
	})
	slices.SortStableFunc(sent, func(a, b timeline.EventID) int { return cmp.Compare(j.Detail(a).Forwarded, j.Detail(b).Forwarded) })
	return sent
}

// repeatOf is the second of two copies of a call's command that both changed a key by some time, or none.
func (j *judge) repeatOf(c timeline.Call, by time.Duration) timeline.EventID {
	landed := j.landed(c, by)
	for n, id := range landed {
		if slices.ContainsFunc(landed[:n], func(earlier timeline.EventID) bool {
			unanswered := j.Events[earlier].Type == history.Info || j.Events[id].Type == history.Info
			return unanswered && j.Detail(earlier).Text == j.Detail(id).Text && j.Detail(earlier).Node == j.Detail(id).Node
		}) {
			return id
		}
	}
	return none
}

// countedTwice reports whether an acquire of a lease, or of one around it, took effect twice before its release.
func (j *judge) countedTwice(l *timeline.Lease) bool {
	if !j.Header.Reentrant {
		return j.wasResent(l.Call)
	}
	return j.repeatOf(l.Call, j.Time(l.Release.Invoke)) != none || j.Outer(l) != none && j.countedTwice(&j.Leases[j.Outer(l)])
}

// changedAKey goes by the server's answer where no key is followed.
func (j *judge) changedAKey(command timeline.EventID) bool {
	d := j.Detail(command)
	if len(j.KeyChanges) == 0 {
		return d.Position > 0 && j.Events[command].Type != history.Fail && d.Reply != "0" && d.Reply != "(nil)"
	}
	return slices.ContainsFunc(j.KeyChanges, func(id timeline.EventID) bool { return j.Detail(id).ID == d.ID })
}

// outlivedLease reports whether a lease that does not renew had run out when its release reached the server.
func (j *judge) outlivedLease(l *timeline.Lease) bool {
	if l.Promise == none || l.Release.Invoke == none {
		return false
	}
	if j.Header.Renews && !j.Hindered(l.Client, j.At[l.Reply], j.At[l.Release.Invoke], timeline.Stopped) {
		return false
	}
	landed := j.At[l.Release.Invoke]
	if last := j.lastCommandIn(l.Release); last != none {
		landed = max(landed, j.Detail(last).Forwarded)
	}
	return landed > j.Promises[l.Promise].Until
}

// whyNestEnded says why a holder's own release deleted the key of a re-entrant lock inside its promise.
func (j *judge) whyNestEnded(deleted timeline.EventID) cause {
	switch _, by := j.Sender(deleted); {
	case by == none || j.Leases[by].Release.Invoke == none:
		return causeGrantedTwice
	case j.repeatOf(j.Leases[by].Release, j.Detail(deleted).Forwarded) != none:
		return causeReleasedTwice
	}
	return causeInnerFrees
}

// innerRelease is the latest release by a promise's owner since that promise began and before a grant, or none.
func (j *judge) innerRelease(victim, intruder *timeline.Promise) timeline.EventID {
	if !j.Header.Reentrant {
		return none
	}
	for id := intruder.Reply; id > victim.Reply && !j.pollBudget(); id-- {
		if e := &j.Events[id]; e.F == history.Release && e.Type == history.Invoke && e.Process == j.Name(victim.Owner) &&
			e.Key == j.Keys[victim.Key] {
			return id
		}
	}
	return none
}

const hintSeveralHolders = `If this lock is meant to have several holders, it has to say so. A semaphore gives "permits":N, ` +
	`in its adapter's answer to init or in ` +
	`a history's header; check takes --permits N, and Go a Permits method. A reader's acquire says "mode":"shared".`

// hintKind suggests a declaration where a lock let a second holder in as a matter
// of course: with no fault, no race, and nothing to show that the first had lost its place.
func (j *judge) hintKind(v *finding, victim, intruder *timeline.Promise) {
	change := j.Detail(timeline.EventID(v.Culprit)).Change
	explained := change == history.Deleted || change == history.Expired || j.Header.Threads || v.isOneOf(causeMinority, causeErrorIgnored)
	calm := len(j.Faults) == 0 && victim.Reply < intruder.Invoke && j.statedWithinTTL(victim, intruder.By) && !explained
	asked := j.Header.Engine == "" || len(j.CommandsIn(intruder.Call)) > 0
	if calm && asked && intruder.Op == history.Acquire {
		v.Hint = hintSeveralHolders
	}
}
