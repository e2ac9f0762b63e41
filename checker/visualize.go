package checker

import (
	"context"
	"fmt"
	"html"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/dustin/go-humanize/english"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/timeline"
)

// Visualize writes porcupine's HTML view of the counterexample behind f, a
// finding of h, which it checks again with the default budget. If porcupine did
// not decide the finding, it writes nothing and returns false.
func Visualize(w io.Writer, h *history.History, f Finding) (drawn bool, err error) {
	return NewVisualizer(h).Visualize(w, f)
}

// A Visualizer is Visualize for many findings of one history, which it checks once at most.
type Visualizer struct{ findings func() []*finding }

// NewVisualizer does no work until the first finding is drawn.
func NewVisualizer(h *history.History) *Visualizer {
	return &Visualizer{sync.OnceValue(func() []*finding { return run(context.Background(), h, Budget{}, stages...).findings })}
}

// Visualize is as the function of that name.
func (z *Visualizer) Visualize(w io.Writer, f Finding) (drawn bool, err error) {
	for _, v := range z.findings() {
		// A finding that was saved before causes had ids has only the words.
		if v.proof == nil || v.Anomaly != f.Anomaly || v.Severity != f.Severity || v.CauseID != f.CauseID && v.Cause != f.Cause {
			continue
		}
		_, info := porcupine.CheckOperationsVerbose(v.proof.model, v.proof.operations, 0)
		if err := porcupine.Visualize(v.proof.model, info, w); err != nil {
			return false, fmt.Errorf("draw the counterexample: %w", err)
		}
		return true, nil
	}
	return false, nil
}

// A counterexample is a few operations that porcupine rejects. The page shows
// an operation's description as text but a state's as HTML, so only the latter is escaped.
type counterexample struct {
	model      porcupine.Model
	operations []porcupine.Operation
	rows       []string
}

// add appends an operation, on a row of its client's own. Its output is its description.
func (c *counterexample) add(client string, input any, from, to time.Duration, what string) {
	if !slices.Contains(c.rows, client) {
		c.rows = append(c.rows, client)
	}
	c.model.DescribeOperation = func(_, output any) string { return output.(string) }
	c.operations = append(c.operations, porcupine.Operation{
		ClientId: slices.Index(c.rows, client), Input: input, Output: client + " " + what, Call: int64(from), Return: int64(to),
	})
}

func (j *judge) leaseCounterexample(found conflict) *counterexample {
	proof := &counterexample{model: porcupine.Model{
		Init: func() any { return found.start },
		Step: func(state, input, _ any) (bool, any) {
			next, ok := state.(lockState).step(input.(*timeline.Promise))
			return ok, next
		},
		DescribeState: func(state any) string {
			switch s := state.(lockState); {
			case s.free <= s.now:
				return "free"
			case s.free == forever:
				return html.EscapeString("promised to " + j.Name(s.owner))
			default:
				return html.EscapeString(fmt.Sprintf("promised to %s until %v", j.Name(s.owner), s.free))
			}
		},
	}}
	for _, id := range found.promises {
		c := &j.Promises[id]
		proof.add(j.Name(c.Owner), c, c.From, c.By, callNames[c.Op]+"s")
	}
	return proof
}

// mostProven is the most claims that porcupine's page shows.
const mostProven = 64

// prove gives a finding its counterexample, if porcupine's model of the kind rejects the claims too.
// A claim with no promise is a hold.
func (j *judge) prove(v *finding, claims []timeline.Claim) {
	if len(claims) > mostProven {
		return
	}
	proof := j.capacityModel()
	for _, c := range claims {
		l := &j.Leases[c.Lease]
		from, by, begins, ends := j.At[l.Reply], j.At[l.Reply], "begins to hold", "stops holding"
		if c.Promise != none {
			p := &j.Promises[c.Promise]
			from, by, begins, ends = p.From, p.By, callNames[p.Op]+"s", "is promised no more"
		}
		who := strings.TrimSpace(j.role(c.Lease) + " " + j.Name(l.Client))
		proof.add(who, capacityMove{j.Shared(l), 1}, from, by, begins)
		end := min(max(c.Until, by+1), j.At[len(j.At)-1]+timeline.Rounding)
		proof.add(who, capacityMove{j.Shared(l), -1}, end, end, ends)
	}
	if !porcupine.CheckOperations(proof.model, proof.operations) {
		v.proof = proof
	}
}

// A capacityMove is a holder coming or going.
type capacityMove struct {
	shared bool
	by     int
}

// capacityModel is the model of a room, whose state counts the holders.
func (j *judge) capacityModel() *counterexample {
	return &counterexample{model: porcupine.Model{
		Init: func() any { return timeline.Occupancy{} },
		Step: func(state, input, _ any) (bool, any) {
			before, move := state.(timeline.Occupancy), input.(capacityMove)
			after := before
			if after.Holders += move.by; !move.shared {
				after.Writers += move.by
			}
			return move.by < 0 || j.Admits(before, move.shared), after
		},
		DescribeState: func(state any) string {
			switch o := state.(timeline.Occupancy); {
			case o.Holders == 0:
				return "free"
			case !j.Header.SeveralHolders():
				return "held"
			case !j.Header.ReadWrite:
				return fmt.Sprintf("%d of %d permits taken", o.Holders, j.Header.Permits)
			case o.Writers > 0:
				return "one writer"
			default:
				return english.Plural(o.Holders, "reader", "")
			}
		},
	}}
}

// saleCounterexample is a call that the sale model rejects with so much left,
// after the call before it. Intervals are cut to the order that the plan gave them.
func (j *judge) saleCounterexample(calls []saleCall, left, amount int64) *counterexample {
	start := left
	if len(calls) > 1 && (calls[0].outcome == timeline.Sold || calls[0].outcome == timeline.MaybeSold) {
		start += amount
	}
	proof := &counterexample{model: porcupine.Model{
		Init: func() any { return start },
		Step: func(state, input, _ any) (bool, any) {
			next, ok := sell(state.(int64), amount, input.(*saleCall))
			return ok, next
		},
		DescribeState: func(state any) string { return fmt.Sprintf("%d left", state) },
	}}
	last := &calls[len(calls)-1]
	turn := j.At[last.Invoke]
	if len(calls) > 1 {
		turn = max(turn, j.At[calls[0].Invoke]+1)
		proof.add(j.Events[calls[0].Invoke].Process, &calls[0], j.At[calls[0].Invoke], min(j.Time(calls[0].Reply), turn-1),
			calls[0].words())
	}
	proof.add(j.Events[last.Invoke].Process, last, turn, j.At[last.Reply], last.words())
	return proof
}

func (c *saleCall) words() string {
	switch c.outcome {
	case timeline.Counted:
		return fmt.Sprintf("reads %d", c.value)
	case timeline.SoldOut:
		return "finds it sold out"
	case timeline.MaybeSold:
		return "may have bought"
	}
	return "buys"
}
