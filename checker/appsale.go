package checker

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/timeline"
)

// A shop's count may go below zero by design, so a low one accuses it only together with its answers.

// count is the last read of the stock, or None.
func (a *appJudge) count() timeline.EventID {
	if len(a.Reads) == 0 {
		return none
	}
	return a.Reads[len(a.Reads)-1].Reply
}

func byReply(x, y *timeline.Request) int { return cmp.Compare(x.Reply, y.Reply) }

func (a *appJudge) buys(outcome timeline.Outcome) []*timeline.Request {
	return a.where(func(r *timeline.Request) bool { return !r.Background && r.Outcome == outcome })
}

// keepsStock holds that no more is sold than there was, and that each sale takes one.
func (a *appJudge) keepsStock() *harm {
	if a.Header.Stock == nil {
		return nil
	}
	sold, unknown, soldOut := a.buys(timeline.Sold), a.buys(timeline.MaybeSold), a.buys(timeline.SoldOut)
	stock, sure, most := *a.Header.Stock, int64(len(sold)), int64(len(sold)+len(unknown))
	left := stock - sure
	if a.count() != none {
		left = a.Events[a.count()].Value
	}
	slices.SortFunc(sold, byReply)
	switch {
	case sure > stock:
		last := sold[stock]
		return &harm{anomaly: Oversold, at: last.Reply, parties: sold[:stock+1],
			summary: fmt.Sprintf("%s's buy succeeded after the stock had run out: %d sales from a stock of %d.", a.Name(last.Client), sure,
				stock)}
	case most > stock && left < -int64(len(soldOut)) && left >= stock-most && !slices.ContainsFunc(unknown, a.wasCutShort):
		return &harm{anomaly: Oversold, at: a.count(), parties: slices.Concat(sold, unknown),
			summary: fmt.Sprintf("A stock of %d ended at %d, so a buy that got no clear answer had sold too.", stock, left)}
	case left > stock-sure && sure > 0:
		// A buy that was cut short may have recorded its order and no more, so that the next try is told that it is sold.
		begun := slices.DeleteFunc(unknown, func(r *timeline.Request) bool {
			sameOrder := func(other *timeline.Request) bool {
				return a.Order(r.Buy) != "" && a.Order(other.Buy) == a.Order(r.Buy)
			}
			return !a.isBroken(r) || !slices.ContainsFunc(sold, sameOrder)
		})
		return &harm{anomaly: Oversold, at: a.count(), parties: slices.Concat(begun, sold), halfDone: len(begun) > 0,
			summary: fmt.Sprintf("A stock of %d was still %d after %d sold, so an item can be sold twice.", stock, left, sure)}
	case most < stock && len(soldOut) == 0 && sure > 0 && a.Order(sold[0].Buy) == "" && a.count() == none:
		a.doubt("only %d of a stock of %d were sold, so no buy could go beyond it", sure, stock)
	}
	return nil
}

// wasCutShort reports whether a request may have taken an item and been kept from putting it back.
func (a *appJudge) wasCutShort(r *timeline.Request) bool { return r.Blurred || a.isBroken(r) }

func (a *appJudge) isEcho(r *timeline.Request) bool {
	return r.Reply != none && a.Events[r.Reply].Error == history.SoldAgain
}

// sellsOrdersOnce holds that an order is sold once, and that the stock falls by no more than there were orders.
func (a *appJudge) sellsOrdersOnce() *harm {
	if a.Header.Stock == nil {
		return nil
	}
	first, distinct := map[string]*timeline.Request{}, int64(0)
	var repeated []*timeline.Request
	for _, r := range a.requests {
		order := a.Order(r.Buy)
		switch earlier := first[order]; {
		case r.Background, r.Outcome != timeline.Sold && r.Outcome != timeline.MaybeSold:
		case order == "" || earlier == nil:
			first[order] = r
			distinct++
		case earlier.Outcome == timeline.Sold && r.Outcome == timeline.Sold:
			return &harm{anomaly: Duplicate, at: max(earlier.Reply, r.Reply), parties: []*timeline.Request{earlier, r},
				summary: fmt.Sprintf("One order was sold twice, to %s and to %s.", a.Name(earlier.Client), a.Name(r.Client))}
		default:
			if repeated = []*timeline.Request{earlier, r}; r.Outcome == timeline.Sold {
				first[order] = r
			}
		}
	}
	if repeated == nil || a.count() == none || *a.Header.Stock-a.Events[a.count()].Value <= distinct {
		return nil
	}
	return &harm{anomaly: Duplicate, at: a.count(), parties: repeated, halfDone: true,
		summary: fmt.Sprintf("One order, sent by %s and by %s, was sold twice: a stock of %d ended at %d.",
			a.Name(repeated[0].Client), a.Name(repeated[1].Client), *a.Header.Stock, a.Events[a.count()].Value)}
}

// checkUnlocked warns of a sale by a request that asked for the lock and did not get it. The database may have guarded it.
func (a *appJudge) checkUnlocked() {
	if a.Header.Stock == nil || slices.ContainsFunc(a.findings, func(v *finding) bool { return v.Severity != Warning }) {
		return
	}
	// A lock that guards background work says nothing of the buy that queued it.
	if a.hasBackground() {
		return
	}
	for _, r := range a.buys(timeline.Sold) {
		if r.Blurred || !r.AskedInVain() || a.BlindAnywhere(longAgo, a.At[r.Reply]) {
			continue
		}
		blame := a.explainUnlocked(r, r)
		if v := a.report(UnlockedSale, Warning, blame.why, r.Reply); v != nil {
			a.describe(v, none, []timeline.ClientID{r.Client}, "%s's request sold without the lock.", a.Name(r.Client))
			v.cite(r.Invoke, r.Reply)
			blame.cite(v)
		}
	}
}
