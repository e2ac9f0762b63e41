package checker

import (
	"fmt"

	"github.com/lockrig/lockrig/internal/timeline"
)

// doubtUnaccounted is for a stock that is too low, or above what it began with. Neither is overselling.
const doubtUnaccounted = "the stock changed in a way that no buy accounts for"

// checkSale holds the buys and the reads of the stock to the sale model.
func (j *judge) checkSale() {
	if j.Header.Stock == nil {
		return
	}
	stock, amount := *j.Header.Stock, max(j.Header.Amount, 1)
	calls := j.saleCalls()
	order := planSale(calls, stock, amount)
	var first *finding
	step := func(left int64, i int) (int64, bool) {
		c := &calls[order[i]]
		switch next, ok := sell(left, amount, c); {
		case ok:
			return next, true
		case c.outcome == timeline.SoldOut || c.outcome == timeline.Counted && (c.value < left || c.value > stock):
			j.doubt(doubtUnaccounted)
		case first == nil:
			return left, false
		default:
			first.Count++
		}
		return left, true
	}
	at, left := replay(stock, 0, len(order), step)
	if at == len(order) {
		return
	}
	var shown []saleCall
	for _, i := range order[max(at-1, 0) : at+1] {
		if _, accounted := sell(left, amount, &calls[i]); i == order[at] || accounted || calls[i].outcome <= timeline.Sold {
			shown = append(shown, calls[i])
		}
	}
	first = j.reportOversale(shown, left)
	first.proof = j.saleCounterexample(shown, left, amount)
	replay(left, at+1, len(order), step) // to count the rest
}

// reportOversale reports the last of the calls, which the sale model rejects with so much left.
func (j *judge) reportOversale(calls []saleCall, left int64) *finding {
	c, blame := &calls[len(calls)-1], j.explainOversale()
	v := j.report(Oversold, blame.severity, blame.why, c.Reply)
	j.describe(v, blame.key, append([]timeline.ClientID{j.ClientNamed(j.Events[c.Invoke].Process)}, blame.clients...), "%s",
		j.oversale(c, left))
	for _, shown := range calls {
		v.cite(shown.Invoke, shown.Reply)
	}
	v.blame(c.Reply)
	blame.cite(v)
	return v
}

// oversale says how a call went beyond the stock that was left.
func (j *judge) oversale(c *saleCall, left int64) string {
	who, stock := j.Events[c.Invoke].Process, *j.Header.Stock
	if c.outcome == timeline.Counted {
		return fmt.Sprintf("%s read a stock of %d, although the sales had left no more than %d of %d.", who, c.value, left, stock)
	}
	sales := int64(0)
	for _, b := range j.Buys {
		if b.Outcome == timeline.Sold {
			sales++
		}
	}
	each := ""
	if j.Header.Amount > 1 {
		each = fmt.Sprintf(" of %d each", j.Header.Amount)
	}
	return fmt.Sprintf("%s's buy succeeded after the stock had run out: %d sales%s from a stock of %d.", who, sales, each, stock)
}

// checkOrders finds orders that were processed twice.
func (j *judge) checkOrders() {
	var writes map[string][]timeline.EventID
	looked := false
	latest := map[string]*timeline.Buy{}
	for i := range j.Buys {
		if j.pollBudget() {
			return
		}
		second := &j.Buys[i]
		order := j.Order(second)
		if second.Outcome != timeline.Sold || order == "" {
			continue
		}
		first := latest[order]
		latest[order] = second
		if first == nil {
			continue
		}
		if !looked {
			writes, looked = j.storeWrites(), true
		}
		blame, last := j.explainDuplicate(first, second, writes), max(first.Reply, second.Reply)
		if v := j.report(Duplicate, blame.severity, blame.why, last); v != nil {
			j.describe(v, blame.key, []timeline.ClientID{first.Client, second.Client}, "Order %q was processed twice, by %s and by %s.",
				order, j.Name(first.Client), j.Name(second.Client))
			v.cite(first.Invoke, first.Reply, second.Invoke, second.Reply)
			v.blame(last)
			blame.cite(v)
		}
	}
}
