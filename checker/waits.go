package checker

import (
	"slices"
	"time"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/plain"
	rediscommand "github.com/lockrig/lockrig/internal/redis/command"
	"github.com/lockrig/lockrig/internal/timeline"
)

var (
	causeSlept      = cause{"waiter-slept", "the waiter backs off for too long", "keep the back-off well below the TTL"}
	causeUnanswered = cause{"waiter-unanswered", "the waiter was waiting for an answer that a fault had swallowed", ""}
	causeNotWoken   = cause{"release-missed", "the waiter waits to be woken, and the release did not wake it", ""}
	causeNoWaker    = cause{
		"waits-past-expiry", "the waiter waits to be woken, and a key that expires wakes nobody",
		"wait for no longer than the key's TTL, and then try again",
	}
)

// checkWaits finds waiters that went on waiting for a free lock.
func (j *judge) checkWaits() {
	if j.Witness == nil || j.End == none || j.Header.TTL <= 0 {
		return
	}
	for key, tries := range j.LeasesByKey() {
		keys := j.Witness.ByKey[key]
		taken := make([]timeline.Span, len(keys))
		for i, t := range keys {
			taken[i] = timeline.Span{From: t.From, To: t.Gone}
		}
		for _, free := range (timeline.Span{From: j.At[0], To: j.At[j.End]}).Without(taken) {
			for i := 0; free.Length() > j.Header.TTL/2 && i < len(tries) && !j.pollBudget(); i++ {
				l := &j.Leases[tries[i]]
				waited := timeline.Span{From: max(free.From, j.At[l.Invoke]), To: min(free.To, j.busyUntil(l))}
				if waited.Length() > j.Header.TTL/2 && !j.BlindAnywhere(waited.From, waited.To) {
					j.judgeWait(l, tries, waited)
				}
			}
		}
	}
}

// judgeWait looks at a time in which the lock was free and an acquire went on. Its end is a violation
// after a whole outage, and a warning after half a lease in which the waiter did not even ask.
func (j *judge) judgeWait(l *timeline.Lease, tries []timeline.LeaseID, waited timeline.Span) {
	freed := timeline.EventID(none)
	if at := slices.IndexFunc(j.Witness.ByKey[l.Key], func(t *timeline.Ownership) bool { return t.Gone == waited.From }); at >= 0 {
		freed = j.Witness.ByKey[l.Key][at].Ended
	}
	var asked []timeline.Span
	sent := slices.DeleteFunc(j.CommandsIn(l.Call), func(id timeline.EventID) bool {
		return j.Detail(id).Sent >= waited.To || j.command(id).is(rediscommand.Housekeeping)
	})
	for _, id := range sent {
		asked = append(asked, timeline.Span{From: j.Detail(id).Sent, To: j.Detail(id).Sent})
	}
	if freed == none { // it came to a free lock, and waits only once it has been turned away
		answered := slices.IndexFunc(sent, func(id timeline.EventID) bool { return j.Events[id].Type == history.OK })
		if answered < 0 {
			return
		}
		waited.From = max(waited.From, j.At[sent[answered]])
	}
	excused := slices.Concat(j.rivalry(l, waited.From, waited.To), j.faultsOnWaiters(tries, waited))
	unanswered := timeline.Spans(j.Hindrances(l.Client, j.At[l.Invoke], waited.To, timeline.Unanswered|timeline.Slow))
	outage, allowed := maxOutage(j.TTL(l)), j.Header.TTL/2
	idle, silent := waited.LongestWithout(excused, unanswered), waited.LongestWithout(excused, unanswered, asked)
	over := j.lastEventBy(waited.To)
	if l.Reply != none && j.At[l.Reply] < timeline.After(waited.To, allowed) {
		over = l.Reply
	}
	var v *finding
	found := j.whyAsleep(sent, silent, freed)
	switch {
	case idle.Length() > outage && j.stuck[l.Key]:
	case idle.Length() > outage:
		if silent.Length() < idle.Length()/2 {
			found = j.whyRefused(l, l)
		}
		v = j.report(Unavailable, Violation, found.why, over)
	case freed == none:
	case silent.Length() > allowed:
		v, idle = j.report(SlowHandoff, Warning, found.why, over), silent
	default:
		if idle = waited.LongestWithout(excused, asked); idle.Length() > allowed {
			v, found = j.reportUnavoidable(SlowHandoff, causeUnanswered, over), reason{culprit: none, accused: none}
		}
	}
	if v == nil {
		return
	}
	j.describe(v, l.Key, []timeline.ClientID{l.Client}, "%s went on waiting for %v after %s was free.",
		j.Name(l.Client), plain.Duration(idle.Length()), j.lockName(l.Key))
	v.Timed = true
	v.cite(l.Invoke, freed, j.FirstFaultOn(l.Client, j.At[l.Invoke], waited.To))
	if over == l.Reply {
		v.cite(over)
	}
	if j.blameKey(v, found); v.Severity == Violation && found.culprit == none && found.accused == none && len(sent) > 0 {
		v.accused = sent[len(sent)-1]
	}
}

func (j *judge) lastEventBy(t time.Duration) timeline.EventID {
	at, exact := slices.BinarySearch(j.At, t)
	if !exact {
		at = max(at-1, 0)
	}
	return timeline.EventID(at)
}

// faultsOnWaiters has the times in a span in which a fault hindered any client that was asking for the lock,
// since a queue may wait for its head.
func (j *judge) faultsOnWaiters(tries []timeline.LeaseID, during timeline.Span) (busy []timeline.Span) {
	for _, id := range tries {
		l := &j.Leases[id]
		from, to := max(during.From, j.At[l.Invoke]), min(during.To, j.busyUntil(l))
		for i, met := 0, j.Hindrances(l.Client, from, to, timeline.Faulted); from < to && i < len(met); i++ {
			busy = append(busy, timeline.Span{From: max(met[i].From, from), To: min(met[i].To, to)})
		}
	}
	return busy
}

// whyAsleep says why a waiter was silent for a time after a key went, and accuses the command that it sat in.
func (j *judge) whyAsleep(sent []timeline.EventID, silent timeline.Span, freed timeline.EventID) reason {
	sent = slices.DeleteFunc(slices.Clone(sent), func(id timeline.EventID) bool { return j.Detail(id).Sent > silent.From })
	listens := j.lastOf(sent, rediscommand.Blocks|rediscommand.Subscribes)
	if listens == none {
		return reason{causeSlept, none, none}
	}
	if freed != none && j.Detail(freed).Client == "" {
		return reason{causeNoWaker, none, listens}
	}
	why := causeNotWoken
	if listens == sent[len(sent)-1] && j.command(listens).is(rediscommand.Subscribes) {
		why.fix = "try again after subscribing, since the release may have come in between"
	}
	return reason{why, none, listens}
}
