package checker

import (
	"cmp"
	"container/heap"
	"math"
	"slices"

	"github.com/lockrig/lockrig/internal/timeline"
)

// A saleCall is a call as the sale model sees it.
type saleCall struct {
	timeline.Call
	value   int64 // what a read saw
	outcome timeline.Outcome
}

// sell is the sale model, whose state is the stock that is left.
func sell(left, amount int64, c *saleCall) (int64, bool) {
	switch c.outcome {
	case timeline.SoldOut:
		return left, left < amount
	case timeline.Counted:
		return left, left == c.value
	}
	return left - amount, left >= amount
}

// saleCalls has the calls that bear on the stock, in order of invoke. The stock
// never rises, so the first sold-out to return says all that the later ones do.
func (j *judge) saleCalls() []saleCall {
	calls := make([]saleCall, 0, len(j.Reads))
	first := saleCall{Call: timeline.Call{Invoke: none, Reply: math.MaxInt32}, outcome: timeline.SoldOut}
	for _, b := range j.Buys {
		switch {
		case b.Outcome == timeline.Sold || b.Outcome == timeline.MaybeSold:
			calls = append(calls, saleCall{Call: b.Call, outcome: b.Outcome})
		case b.Outcome == timeline.SoldOut && b.Reply < first.Reply:
			first.Call = b.Call
		}
	}
	if first.Invoke != none {
		calls = append(calls, first)
	}
	for _, r := range j.Reads {
		calls = append(calls, saleCall{r, j.Events[r.Reply].Value, timeline.Counted})
	}
	slices.SortFunc(calls, func(a, b saleCall) int { return cmp.Compare(a.Invoke, b.Invoke) })
	return calls
}

// A salePlan builds the one order of the calls that is legal if any is. Sales
// are interchangeable, so each is put off until it returns or a read needs it,
// the one that returns first goes first, and a buy in doubt goes only when no
// sure sale can. A read goes as soon as the stock is what it saw.
type salePlan struct {
	calls        []saleCall
	left, amount int64
	order        []int32
	placed       []bool
	sales        salesByReturn
	inDoubt      []int32
	// waiting has the open reads, by the stock that they need.
	waiting map[int64][]int32
}

func planSale(calls []saleCall, stock, amount int64) []int32 {
	p := salePlan{
		calls: calls, left: stock, amount: amount, sales: salesByReturn{calls: calls},
		order: make([]int32, 0, len(calls)), placed: make([]bool, len(calls)), waiting: map[int64][]int32{},
	}
	returns := make([]int32, 0, len(calls))
	for i := range calls {
		if calls[i].outcome != timeline.MaybeSold {
			returns = append(returns, int32(i))
		}
	}
	slices.SortFunc(returns, func(a, b int32) int { return cmp.Compare(calls[a].Reply, calls[b].Reply) })
	next := int32(0)
	for _, i := range returns {
		for ; int(next) < len(calls) && calls[next].Invoke < calls[i].Reply; next++ {
			p.open(next, stock)
		}
		p.close(i, stock)
	}
	return p.order
}

// needs is the stock at which a read or a sold-out is right.
func (p *salePlan) needs(i int32, stock int64) int64 {
	if p.calls[i].outcome == timeline.SoldOut {
		return min(stock, stock%p.amount)
	}
	return p.calls[i].value
}

func (p *salePlan) open(i int32, stock int64) {
	switch need := p.needs(i, stock); {
	case p.calls[i].outcome == timeline.Sold:
		heap.Push(&p.sales, i)
	case p.calls[i].outcome == timeline.MaybeSold:
		p.inDoubt = append(p.inDoubt, i)
	case need == p.left:
		p.place(i)
	default:
		p.waiting[need] = append(p.waiting[need], i)
	}
}

func (p *salePlan) close(i int32, stock int64) {
	for !p.placed[i] {
		wanted := p.calls[i].outcome == timeline.Sold || p.left >= p.amount && p.left-p.amount >= p.needs(i, stock)
		switch {
		case wanted && p.sales.Len() > 0:
			p.place(heap.Pop(&p.sales).(int32))
		case wanted && len(p.inDoubt) > 0:
			p.place(p.inDoubt[0])
			p.inDoubt = p.inDoubt[1:]
		default:
			p.place(i) // for the model to reject
		}
	}
}

func (p *salePlan) place(i int32) {
	if p.placed[i] {
		return
	}
	p.placed[i], p.order = true, append(p.order, i)
	if left, ok := sell(p.left, p.amount, &p.calls[i]); ok && left != p.left {
		p.left = left
		for _, read := range p.waiting[left] {
			p.place(read)
		}
		delete(p.waiting, left)
	}
}

// salesByReturn is a heap of open sales.
type salesByReturn struct {
	calls []saleCall
	open  []int32
}

func (h *salesByReturn) Len() int { return len(h.open) }
func (h *salesByReturn) Less(a, b int) bool {
	return h.calls[h.open[a]].Reply < h.calls[h.open[b]].Reply
}
func (h *salesByReturn) Swap(a, b int) { h.open[a], h.open[b] = h.open[b], h.open[a] }
func (h *salesByReturn) Push(i any)    { h.open = append(h.open, i.(int32)) }
func (h *salesByReturn) Pop() any {
	last := h.open[len(h.open)-1]
	h.open = h.open[:len(h.open)-1]
	return last
}
