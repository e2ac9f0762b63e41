package checker

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/plain"
	rediscommand "github.com/lockrig/lockrig/internal/redis/command"
	"github.com/lockrig/lockrig/internal/timeline"
	"github.com/lockrig/lockrig/nemesis"
)

// The rules of this file are about what an application does to its lock's keys, whether or not harm follows.

// takeoverAge is the shortest lease that is believed of a key with no TTL, whose deadline the clients compare.
const takeoverAge = time.Second

// endOf is the earliest that a hold can have ended.
func (a *appJudge) endOf(hold *timeline.Ownership) time.Duration {
	if hold.Ended == none {
		return forever
	}
	return cmp.Or(a.Detail(hold.Ended).Forwarded, hold.Gone)
}

// byRival reports whether another request surely ended a hold. Within one copy the sender
// is only inferred, so a command with the holder's own token is taken for the holder's.
func (a *appJudge) byRival(hold *timeline.Ownership) bool {
	made, ended := a.Detail(hold.First), a.Detail(hold.Ended)
	if ended.Client == "" || ended.Copy != made.Copy {
		return ended.Client != ""
	}
	return ended.Nth > 0 && made.Nth > 0 && ended.Client != made.Client && !a.readTrespass(hold.Ended, hold).sameToken
}

func (a *appJudge) wasDeletedByRival(hold *timeline.Ownership) bool {
	return hold.Ended != none && a.Detail(hold.Ended).Change == history.Deleted && a.byRival(hold) && hold.Gone-hold.From < a.leaseOf(hold)
}

func (a *appJudge) leaseOf(hold *timeline.Ownership) time.Duration {
	if !hold.Expires {
		return max(takeoverAge, a.Events[hold.First].TTL)
	}
	return a.Detail(hold.Set).Forwarded - hold.From + a.Events[hold.Set].TTL
}

// wordsOf is the command behind a change, or nil.
func (a *appJudge) wordsOf(change timeline.EventID) []string {
	if id := a.CommandOf(change); id != none {
		return strings.Fields(a.Detail(id).Text)
	}
	return nil
}

// isRunningLock leaves out a key that was set outright, which may be a cache's that anybody may delete.
func (a *appJudge) isRunningLock(r *timeline.Request, hold *timeline.Ownership) bool {
	wasFree := a.Detail(hold.First).Change == history.Created && rediscommand.Exclusive(a.wordsOf(hold.First))
	// The witness sees what an eviction or a jump of the clock takes, so a key that is made during one is known to have outlived it.
	loss := a.DataLoss(hold.Node, hold.From, hold.Gone)
	seen := !a.Blind(hold.Node, hold.From, hold.Gone) ||
		loss != nil && (loss.Effect == nemesis.EvictsKeys || loss.Effect == nemesis.ExpiresKeys)
	return wasFree && hold.Expires && hold.Gone <= r.Ended && seen
}

// checkDeletes finds a copy that deleted another's running lock. Later deletes follow from the first.
func (a *appJudge) checkDeletes() {
	for _, r := range a.requests {
		for _, hold := range r.Holds {
			if !a.wasDeletedByRival(hold) || a.Detail(hold.Ended).Copy == r.Copy || !a.isRunningLock(r, hold) {
				continue
			}
			why, lapsed := a.whyDeleted(hold)
			if v := a.report(WrongOwnerDelete, Violation, why, hold.Ended); v != nil {
				who, _ := a.Sender(hold.Ended)
				a.describe(v, none, []timeline.ClientID{r.Client, who}, "%s deleted the lock that %s held.", a.called(who),
					a.called(r.Client))
				if lapsed != nil {
					v.cite(lapsed.First, lapsed.Ended)
				}
				v.cite(hold.First, a.FaultOnCommand(hold.Ended))
				v.blame(hold.Ended)
			}
			return
		}
	}
}

// called names background work by its copy, as a story does.
func (a *appJudge) called(who timeline.ClientID) string {
	if i := slices.IndexFunc(a.requests, func(r *timeline.Request) bool { return r.Client == who && r.Background }); i >= 0 {
		return "copy " + strconv.Itoa(a.requests[i].Copy)
	}
	return a.Name(who)
}

// whyDeleted explains a rival's delete, with that rival's own earlier hold if it had one.
func (a *appJudge) whyDeleted(hold *timeline.Ownership) (cause, *timeline.Ownership) {
	by := a.Detail(hold.Ended)
	for _, earlier := range slices.Backward(a.Ownerships()) {
		made := a.Detail(earlier.First)
		isOwn := made.Nth == 0 || made.Client == by.Client && made.Nth == by.Nth
		switch {
		case by.Nth == 0, earlier.First > hold.First, earlier.Key != hold.Key, made.Copy != by.Copy, earlier.Ended == none, !isOwn:
		case a.Detail(earlier.Ended).Client == "":
			return causeStaleRelease, earlier
		case made.Nth > 0:
			return causeForeignDelete, earlier
		}
	}
	if by.Nth == 0 {
		return causeForeignDelete, nil
	}
	return causeRefusedRelease, nil
}

// leftAt is when a request was over, by its answer or by a crash.
func (a *appJudge) leftAt(r *timeline.Request) time.Duration {
	return min(r.Done, a.Time(a.Clients[r.Client].Crash))
}

// keptOut lists the commands for a key that came, from requests that began later or from polls, once its taker was over.
func (a *appJudge) keptOut(taker *timeline.Request, hold *timeline.Ownership) (asks []timeline.EventID, last *timeline.Request) {
	for _, id := range a.Commands {
		d := a.Detail(id)
		if a.Events[id].Key != a.Events[hold.First].Key || d.Sent < a.leftAt(taker) || d.Sent > hold.Gone ||
			a.Events[id].Type != history.OK {
			continue
		}
		i := slices.IndexFunc(a.requests, func(r *timeline.Request) bool { return slices.Contains(r.Asks, id) })
		if i < 0 && d.Copy != taker.Copy {
			asks = append(asks, id)
		} else if i >= 0 && a.At[a.requests[i].Invoke] > a.leftAt(taker) {
			asks, last = append(asks, id), a.requests[i]
		}
	}
	return asks, last
}

// neverLooks reports whether a command takes a key only if it is free, and cannot learn how old a taken one is.
func (a *appJudge) neverLooks(ask timeline.EventID) bool {
	condition, _ := rediscommand.ConditionOf(strings.Fields(a.Detail(ask).Text))
	return condition == rediscommand.IfFree
}

// checkStuck finds a key with no TTL that its taker has left. That is for ever if it has kept
// a rival out for longer than a lease, or if rivals do nothing by which they could take it over.
func (a *appJudge) checkStuck() {
	for _, r := range a.requests[:min(len(a.requests), scriptRequests)] {
		for _, hold := range r.Holds {
			// A key that its taker overwrites for good marks the work as done.
			if hold.Expires || hold.Ended != none || a.End == none || a.Events[hold.First].TTL > 0 && r.Background {
				continue
			}
			asks, rival := a.keptOut(r, hold)
			if asks == nil || rival != nil && !rival.Background && (rival.Outcome == timeline.Sold || rival.Outcome == timeline.SoldOut) {
				continue
			}
			last := asks[len(asks)-1]
			waited := a.Detail(last).Sent - a.leftAt(r)
			blind := !slices.ContainsFunc(asks, func(ask timeline.EventID) bool { return !a.neverLooks(ask) })
			if !blind && (a.Header.TTL == 0 || waited < a.Header.TTL) {
				continue
			}
			if v := a.report(NeverFreed, Violation, causeNoTTL, last); v != nil {
				who, _ := a.Sender(last)
				a.describe(v, none, []timeline.ClientID{who, r.Client},
					"%s could not get the lock %v after %s had ended, and the key never expires.",
					a.Name(who), plain.Duration(waited), a.inWords([]*timeline.Request{r}))
				if v.cite(a.Clients[r.Client].Crash, last); rival != nil {
					v.cite(rival.Invoke, rival.Reply)
				}
				v.blame(hold.First)
			}
		}
	}
}

// checkRenewals finds a key whose release failed, and that its taker's copy goes on renewing with no work to do under it.
func (a *appJudge) checkRenewals() {
	for _, r := range a.requests[:min(len(a.requests), scriptRequests)] {
		for _, hold := range r.Holds {
			release := a.failedRelease(r, hold)
			if release == none || hold.Ended != none && a.Detail(hold.Ended).Copy == r.Copy {
				continue
			}
			renewals := a.renewalsAfter(release, hold)
			worksOn := func(other *timeline.Request) bool {
				underIt := func(id timeline.EventID) bool { return a.At[renewals[0]] < a.At[id] && a.At[id] < hold.Gone }
				return other.Copy == r.Copy && (other.Background || other.Asks != nil) && slices.ContainsFunc(other.Work, underIt)
			}
			// One renewal may have been on its way.
			if len(renewals) < 2 || slices.ContainsFunc(a.requests, worksOn) {
				continue
			}
			last := renewals[len(renewals)-1]
			if v := a.report(NeverFreed, Violation, causeRenewedForever, last); v != nil {
				a.describe(v, none, []timeline.ClientID{r.Client},
					"The release by %s failed, and its copy was still renewing the lock %v later.",
					a.called(r.Client), plain.Duration(a.At[last]-a.At[release]))
				v.cite(hold.First, a.FaultOnCommand(release), release, renewals[0])
				v.blame(last)
			}
		}
	}
}

// failedRelease is the last command about a key that its holder sent in vain, or none. One that
// its copy later sends with success is no release that was given up, and may be a part of the renewal.
func (a *appJudge) failedRelease(r *timeline.Request, hold *timeline.Ownership) timeline.EventID {
	sentLater := map[string]bool{}
	for _, id := range slices.Backward(a.Commands) {
		d := a.Detail(id)
		if d.Copy != r.Copy || a.Events[id].Key != a.Events[hold.First].Key || d.Sent <= hold.From || d.Sent > hold.Gone {
			continue
		}
		// The second word is the key, or the script's digest.
		words := strings.Fields(d.Text)
		operation := strings.Join(words[:min(len(words), 2)], " ")
		if d.Client == a.Name(r.Client) && a.Failed(id) && !sentLater[operation] {
			return id
		}
		sentLater[operation] = sentLater[operation] || !a.Failed(id)
	}
	return none
}

// renewalsAfter lists the new TTLs that a command's copy went on to give a key.
func (a *appJudge) renewalsAfter(command timeline.EventID, hold *timeline.Ownership) []timeline.EventID {
	after := a.Detail(command)
	return slices.DeleteFunc(slices.Clone(a.KeyChanges), func(id timeline.EventID) bool {
		d := a.Detail(id)
		renews := d.RedisKey == hold.RedisKey && d.Change != history.Created && a.Events[id].TTL > 0
		return !renews || d.Copy != after.Copy || d.Sent < after.Sent || d.Sent > hold.Gone
	})
}

// checkOrphans finds a key that, with no fault, its taker never gave back, and that then made another call busy or wait.
// A command may keep a key on purpose, so that a job runs once.
func (a *appJudge) checkOrphans() {
	if len(a.Faults) > 0 || len(a.requests) > scriptRequests {
		return
	}
	for _, r := range a.where(func(r *timeline.Request) bool { return !r.Background && (r.Answer == nil || !r.Answer.Command) }) {
		for _, hold := range r.Holds {
			cutShort := hold.Set != none && a.Events[hold.Set].TTL < a.Events[hold.First].TTL
			if !hold.Expires || cutShort || hold.Ended != none && a.Detail(hold.Ended).Change != history.Expired {
				continue
			}
			_, rival := a.keptOut(r, hold)
			if rival == nil || rival.Outcome != timeline.NotSold && rival.Holds == nil || a.Events[rival.Invoke].Order != "" {
				continue
			}
			if v := a.report(Orphan, Warning, causeKeyLeaked, rival.Invoke); v != nil {
				a.describe(v, none, []timeline.ClientID{rival.Client, r.Client},
					"%s was over, and had left its lock behind, which kept %s out.",
					a.inWords([]*timeline.Request{r}), a.Name(rival.Client))
				v.cite(r.Invoke, r.Reply, rival.Invoke, rival.Reply)
				v.blame(hold.First)
			}
		}
	}
}

func (a *appJudge) checkEnds() {
	for _, id := range a.Crashes {
		if v := a.report(Crash, Warning, causeCopyEnded, id); v != nil {
			who := a.ClientNamed(a.Events[id].Process)
			a.describe(v, none, []timeline.ClientID{who}, "While it served %s, %s.", a.Name(who), a.Events[id].Error)
			v.blame(id)
		}
	}
}
