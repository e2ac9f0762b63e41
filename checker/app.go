package checker

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/plain"
	"github.com/lockrig/lockrig/internal/timeline"
)

// An appJudge holds an application to its answers. Its count of the stock may come from
// a cache, or go below zero by design, so a count accuses it only together with them.
type appJudge struct {
	*judge
	requests []timeline.Request
	// count is the last read of the stock, or nil.
	count *timeline.Call
}

// checkApp takes the place of every other rule, since an application's calls to its lock are not seen.
func (j *judge) checkApp() {
	a := &appJudge{judge: j, requests: j.Requests()}
	if len(j.Reads) > 0 {
		a.count = &j.Reads[len(j.Reads)-1]
	}
	j.noteDoubts()
	if j.Header.Stock != nil {
		a.checkStock(*j.Header.Stock)
		a.checkRepeats(*j.Header.Stock)
	}
	a.checkDeletes()
	a.checkStuck()
	a.checkUnlocked()
	a.checkEnds()
}

func (a *appJudge) withOutcome(outcome timeline.Outcome) (found []*timeline.Request) {
	for i := range a.requests {
		if a.requests[i].Outcome == outcome {
			found = append(found, &a.requests[i])
		}
	}
	return found
}

func (a *appJudge) checkStock(stock int64) {
	sold, unknown, soldOut := a.withOutcome(timeline.Sold), a.withOutcome(timeline.MaybeSold), a.withOutcome(timeline.SoldOut)
	sure, most := int64(len(sold)), int64(len(sold)+len(unknown))
	left := stock - sure
	if a.count != nil {
		left = a.Events[a.count.Reply].Value
	}
	switch {
	case sure > stock:
		slices.SortFunc(sold, func(x, y *timeline.Request) int { return int(x.Reply - y.Reply) })
		last := sold[stock]
		a.reportHarm(Oversold, sold[max(stock-1, 0):stock+1], stock == 1 || stock > 1 && a.cameInTurn(), last.Reply,
			fmt.Sprintf("%s's buy succeeded after the stock had run out: %d sales from a stock of %d.", a.Name(last.Client), sure, stock))
	case most > stock && left < -int64(len(soldOut)) && left >= stock-most && !slices.ContainsFunc(unknown, a.wasCutShort):
		sellers := slices.Concat(sold, unknown)
		a.reportHarm(Oversold, sellers[max(len(sellers)-2, 0):], stock == 1 && most == 2, a.count.Reply,
			fmt.Sprintf("A stock of %d ended at %d, so a buy that got no clear answer had sold too.", stock, left))
	case left > stock-sure:
		a.doubt("the stock of %d was %d after %d sales: a sale was lost, or the count is stale", stock, left, sure)
	case most < stock && soldOut == nil && sure > 0 && a.Order(sold[0].Buy) == "":
		a.doubt("only %d of a stock of %d were sold, so no buy could go beyond it", sure, stock)
	}
}

// cameInTurn reports whether each request had finished before the next began.
func (a *appJudge) cameInTurn() bool {
	for i := 1; i < len(a.requests); i++ {
		if a.doneAt(&a.requests[i-1]) >= a.At[a.requests[i].Invoke] {
			return false
		}
	}
	return true
}

// wasCutShort reports whether a request may have taken an item and been kept from putting it back.
func (a *appJudge) wasCutShort(r *timeline.Request) bool {
	return r.Blurred || a.Clients[r.Client].Crash != none || slices.ContainsFunc(r.Work, a.Failed)
}

func (a *appJudge) isEcho(r *timeline.Request) bool {
	return r.Reply != none && a.Events[r.Reply].Error == history.SoldAgain
}

// checkRepeats finds an order that sold twice. Where a repeat gets the first answer again, only the count can tell.
func (a *appJudge) checkRepeats(stock int64) {
	first, distinct := map[string]*timeline.Request{}, int64(0)
	var echoed []*timeline.Request
	for i := range a.requests {
		r := &a.requests[i]
		order, isEcho := a.Order(r.Buy), a.isEcho(r)
		switch earlier := first[order]; {
		case r.Outcome != timeline.Sold && r.Outcome != timeline.MaybeSold:
		case order == "" || r.Outcome != timeline.Sold && !isEcho:
			distinct++
		case earlier == nil:
			first[order] = r
			distinct++
		case earlier.Outcome == timeline.Sold && r.Outcome == timeline.Sold:
			a.reportHarm(Duplicate, []*timeline.Request{earlier, r}, true, max(earlier.Reply, r.Reply),
				fmt.Sprintf("One order was sold twice, to %s and to %s.", a.Name(earlier.Client), a.Name(r.Client)))
		default:
			echoed = []*timeline.Request{earlier, r}
		}
	}
	if echoed != nil && a.count != nil && stock-a.Events[a.count.Reply].Value > distinct {
		a.reportHarm(Duplicate, echoed, true, a.count.Reply, fmt.Sprintf("One order, sent by %s and by %s, was sold twice: a stock of %d ended at %d.",
			a.Name(echoed[0].Client), a.Name(echoed[1].Client), stock, a.Events[a.count.Reply].Value))
	}
}

// scriptRequests is the most requests that a script of a search may have; more are a crowd.
const scriptRequests = 8

// reportHarm reports what some requests did. Alone says that there are two, and that no other can have had a part.
func (a *appJudge) reportHarm(anomaly Anomaly, by []*timeline.Request, alone bool, at timeline.EventID, summary string) {
	blame := a.excuse(at)
	if blame == nil && alone {
		blame = a.explainPair(anomaly, by[0], by[1])
	}
	if blame == nil && len(a.requests) > scriptRequests {
		blame = mistake(causeInCrowd, none)
	}
	if blame == nil {
		blame = mistake(causeUnseen, none)
	}
	v := a.report(anomaly, blame.severity, blame.why, at)
	if v == nil {
		return
	}
	var clients []timeline.ClientID
	for _, r := range by {
		clients = append(clients, r.Client)
		v.cite(r.Invoke, r.Reply)
		for _, hold := range r.Holds {
			v.cite(hold.First)
		}
	}
	a.describe(v, none, clients, "%s", summary)
	v.cite(at)
	blame.cite(v)
}

// exclusive is a command that makes a key only if it is free. A key that was set outright may be a cache's, which anybody may delete.
var exclusive = regexp.MustCompile(`(?i)^(EVAL|FCALL|SETNX|SET .* NX\b)`)

// checkDeletes finds a copy that deleted another's running lock. Within one copy the sender of a command is only inferred.
func (a *appJudge) checkDeletes() {
	for _, r := range a.requests {
		for _, hold := range r.Holds {
			made := a.CommandOf(hold.First)
			if !a.wasDeletedByRival(hold) || a.Detail(hold.Ended).Copy == r.Copy || hold.Ended > r.Reply && r.Reply != none ||
				!hold.Expires || a.Blind(hold.Node, hold.From, hold.Gone) || a.Detail(hold.First).Change != history.Created || made == none || !exclusive.MatchString(a.Detail(made).Text) {
				continue
			}
			why, lapsed := a.whyDeleted(hold)
			if v := a.report(WrongOwnerDelete, Violation, why, hold.Ended); v != nil {
				who, _ := a.Sender(hold.Ended)
				a.describe(v, none, []timeline.ClientID{r.Client, who}, "%s's request deleted the lock that %s's request held.", a.Name(who), a.Name(r.Client))
				if lapsed != nil {
					v.cite(lapsed.First, lapsed.Ended)
				}
				v.cite(hold.First, a.FaultOnCommand(hold.Ended))
				v.blame(hold.Ended)
			}
			// Later deletes follow from this one.
			return
		}
	}
}

// checkStuck finds a lock that lost its TTL, or never got it, and then kept a buyer out for longer than a lease.
func (a *appJudge) checkStuck() {
	if a.Header.TTL == 0 || len(a.requests) < 2 || a.End == none {
		return
	}
	last := &a.requests[len(a.requests)-1]
	for _, r := range a.requests[:len(a.requests)-1] {
		for _, hold := range r.Holds {
			waited := a.At[last.Invoke] - a.Time(r.Reply)
			if hold.Expires || hold.Ended != none || r.Reply == none || waited < a.Header.TTL ||
				last.Holds != nil || last.Asks == nil || last.Outcome == timeline.Sold || last.Reply == none {
				continue
			}
			if v := a.report(NeverFreed, Violation, causeNoTTL, last.Reply); v != nil {
				a.describe(v, none, []timeline.ClientID{last.Client, r.Client}, "%s could not get the lock %v after %s's request had ended.",
					a.Name(last.Client), plain.Duration(waited), a.Name(r.Client))
				v.cite(a.Clients[r.Client].Crash, last.Invoke, last.Reply)
				v.blame(hold.First)
			}
		}
	}
}

// checkUnlocked warns of a sale by a request that asked for the lock and did not get it. The database may have guarded it.
func (a *appJudge) checkUnlocked() {
	for _, r := range a.withOutcome(timeline.Sold) {
		if r.Blurred || r.Holds != nil || r.Asks == nil || a.BlindAnywhere(longAgo, a.At[r.Reply]) {
			continue
		}
		blame := a.explainUnlocked(r)
		if slices.ContainsFunc(a.findings, func(v *finding) bool { return v.Severity != Warning }) {
			return
		}
		if v := a.report(UnlockedSale, Warning, blame.why, r.Reply); v != nil {
			a.describe(v, none, []timeline.ClientID{r.Client}, "%s's request sold without the lock.", a.Name(r.Client))
			v.cite(r.Invoke, r.Reply)
			blame.cite(v)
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
