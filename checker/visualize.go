package checker

import (
	"context"
	"fmt"
	"html"
	"io"
	"slices"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/lockrig/lockrig/history"
)

// Visualize writes porcupine's HTML view of the counterexample behind f, a
// finding of h, which it checks again with the default budget. If porcupine did
// not decide the finding, it writes nothing and returns false.
func Visualize(w io.Writer, h *history.History, f Finding) (drawn bool, err error) {
	for _, v := range run(context.Background(), h, Budget{}).verdicts {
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
			next, ok := state.(lockState).step(input.(*claim))
			return ok, next
		},
		DescribeState: func(state any) string {
			switch s := state.(lockState); {
			case s.free <= s.now:
				return "free"
			case s.free == forever:
				return html.EscapeString("promised to " + j.name(s.owner))
			default:
				return html.EscapeString(fmt.Sprintf("promised to %s until %v", j.name(s.owner), s.free))
			}
		},
	}}
	for _, id := range found.claims {
		c := &j.claims[id]
		proof.add(j.name(c.owner), c, c.from, c.by, callNames[c.op]+"s")
	}
	return proof
}

// holdCounterexample is two holds under the hold model, a plain mutex whose state is its holder.
func (j *judge) holdCounterexample(leases ...*lease) *counterexample {
	type move struct{ from, to clientID }
	proof := &counterexample{model: porcupine.Model{
		Init: func() any { return clientID(none) },
		Step: func(state, input, _ any) (bool, any) { return state == input.(move).from, input.(move).to },
		DescribeState: func(state any) string {
			if holder := state.(clientID); holder != none {
				return html.EscapeString("held by " + j.name(holder))
			}
			return "free"
		},
	}}
	for _, l := range leases {
		start, end := j.at[l.reply], max(j.at[j.holdEnd(l)], j.at[l.reply]+1)
		proof.add(j.name(l.client), move{none, l.client}, start, start, "begins to hold")
		proof.add(j.name(l.client), move{l.client, none}, end, end, "stops holding")
	}
	return proof
}

// saleCounterexample is a call that the sale model rejects with so much left,
// after the call before it. Intervals are cut to the order that the plan gave them.
func (j *judge) saleCounterexample(calls []saleCall, left, amount int64) *counterexample {
	start := left
	if len(calls) > 1 && (calls[0].outcome == sold || calls[0].outcome == maybeSold) {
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
	turn := j.at[last.invoke]
	if len(calls) > 1 {
		turn = max(turn, j.at[calls[0].invoke]+1)
		proof.add(j.events[calls[0].invoke].Process, &calls[0], j.at[calls[0].invoke], min(j.time(calls[0].reply), turn-1), calls[0].words())
	}
	proof.add(j.events[last.invoke].Process, last, turn, j.at[last.reply], last.words())
	return proof
}

func (c *saleCall) words() string {
	switch c.outcome {
	case counted:
		return fmt.Sprintf("reads %d", c.value)
	case soldOut:
		return "finds it sold out"
	case maybeSold:
		return "may have bought"
	}
	return "buys"
}
