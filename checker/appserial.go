package checker

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/anishathalye/porcupine"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/timeline"
)

// An application is its own specification: the model's state is the calls so far, and the serial runs say what comes next.

// An operation is a call as the serial model sees it.
type operation struct {
	*timeline.Request
	// optional says that it may have done nothing, and anyAnswer that its answer says nothing.
	optional, anyAnswer bool
}

// operations leaves background work out: what that does is the doing of the calls that queued it, or of none.
func (a *appJudge) operations() (all []operation) {
	queued := a.hasBackground()
	mayBeDropped := slices.ContainsFunc(a.requests,
		func(w *timeline.Request) bool { return w.Background && (a.isBroken(w) || a.gaveUp(w)) })
	for _, r := range a.where(func(r *timeline.Request) bool { return !r.Background }) {
		op := operation{Request: r, optional: mayBeDropped || r.Outcome != timeline.Sold, anyAnswer: r.Outcome == timeline.MaybeSold}
		// A command may have one exit status for a refusal and for an error.
		op.anyAnswer = op.anyAnswer || r.Outcome == timeline.NotSold && a.isBroken(r)
		if r.Outcome == timeline.Sold {
			sameStatus, sameAnswer := a.givenAlone(r)
			// A file need not list every way of saying no. A command may say it with success.
			op.anyAnswer = !sameStatus || !sameAnswer && a.wasHindered(r)
			op.optional = op.optional || op.anyAnswer || !r.Answer.OK() && a.wasHindered(r) || r.Answer.Command && a.gaveUp(r)
			// A call that leaves the lock to the work that it queues only says that it has queued it.
			op.anyAnswer = op.anyAnswer || queued && r.Asks == nil && r.Answer.OK()
		}
		all = append(all, op)
	}
	return all
}

// gaveUp reports whether a request was refused the lock, and did no more than tidy up.
func (a *appJudge) gaveUp(r *timeline.Request) bool {
	return r.AskedInVain() && a.WorkUnlocked(r) < 2
}

// wasHindered reports whether a request met a refusal or a failure, which it never does alone.
func (a *appJudge) wasHindered(r *timeline.Request) bool {
	if r.Blurred || a.isBroken(r) || slices.ContainsFunc(r.Asks, a.Failed) || a.gaveUp(r) {
		return true
	}
	return r.Holds != nil && slices.ContainsFunc(a.Ownerships(), func(other *timeline.Ownership) bool {
		asked := a.Detail(r.Asks[0]).Forwarded
		return other.Key == r.Holds[0].Key && other.First < r.Holds[0].First && other.Gone > asked
	}) || slices.ContainsFunc(r.Holds, func(hold *timeline.Ownership) bool { return a.wasLost(r, hold) })
}

func (a *appJudge) givenAlone(r *timeline.Request) (sameStatus, sameAnswer bool) {
	for _, run := range a.Header.Serial.Runs {
		for i, answer := range run.Answers[:min(len(run.Answers), len(run.Calls))] {
			if run.Calls[i] == r.Name && r.Answer != nil {
				sameStatus, sameAnswer = sameStatus || answer.Status == r.Answer.Status, sameAnswer || answer.Equal(*r.Answer)
			}
		}
	}
	return sameStatus, sameAnswer
}

// hasOrder reports whether some order of the calls, which respects who finished before whom, gives their answers and a run that ends well.
func (a *appJudge) hasOrder(calls []operation, endsWell func(*history.SerialRun) bool) bool {
	runs := map[string]*history.SerialRun{}
	for i, run := range a.Header.Serial.Runs {
		if len(run.Answers) == len(run.Calls) {
			runs[strings.Join(run.Calls, " ")] = &a.Header.Serial.Runs[i]
		}
	}
	model := porcupine.NondeterministicModel{
		Init: func() []any { return []any{""} },
		Step: func(state, input, _ any) (next []any) {
			op, isCall := input.(operation)
			if !isCall && runs[state.(string)] != nil && endsWell(runs[state.(string)]) || op.optional {
				next = append(next, state)
			}
			if !isCall {
				return next
			}
			order := strings.TrimSpace(state.(string) + " " + op.Name)
			if run := runs[order]; run != nil && (op.anyAnswer || op.Answer != nil && op.Answer.Equal(run.Answers[len(run.Answers)-1])) {
				next = append(next, order)
			}
			return next
		},
	}
	end := int64(a.At[len(a.At)-1]) + 1
	queued := a.hasBackground()
	history := []porcupine.Operation{{Call: end + 1, Return: end + 2}}
	for _, op := range calls {
		done := int64(op.Done)
		if op.anyAnswer || queued || op.Reply == none {
			done = end
		}
		history = append(history, porcupine.Operation{Input: op, Call: int64(a.At[op.Invoke]), Return: done})
	}
	return porcupine.CheckOperations(model.ToModel(), history)
}

// isSerializable holds that the calls did what they do one at a time, in some order.
func (a *appJudge) isSerializable() *harm {
	if a.Header.Serial == nil || a.Reading(history.DoneCall) != none {
		return nil
	}
	var state *history.Answer
	h, calls := &harm{anomaly: NotSerializable, at: a.Reading(history.StateCall), parties: a.workers()}, a.operations()
	if h.at != none {
		state = a.Detail(h.at).Answer
	}
	if len(calls) > mostSerialCalls {
		a.doubt("more than %d calls cannot be set beside serial runs", mostSerialCalls)
		return nil
	}
	leavesState := func(run *history.SerialRun) bool { return state == nil || run.State == nil || run.State.Equal(*state) }
	if a.hasOrder(calls, leavesState) {
		return nil
	}
	for _, op := range calls {
		if h.at == none || state == nil {
			h.at = max(h.at, op.Invoke, op.Reply)
		}
	}
	if h.at == none {
		return nil
	}
	h.summary = a.contrast(calls, state, h.parties)
	// A call that says yes, and whose write was lost, has broken its word. One that is half done has not.
	for i, op := range calls {
		calls[i].optional = op.optional || a.isBroken(op.Request)
	}
	h.halfDone = !a.hasOrder(calls, leavesState)
	return h
}

// mostSerialCalls keeps a history from elsewhere from costing more than its orders are worth.
const mostSerialCalls = 8

// contrast puts what happened beside the nearest order.
func (a *appJudge) contrast(calls []operation, state *history.Answer, parties []*timeline.Request) string {
	var nearest []string
	for _, run := range a.Header.Serial.Runs {
		differences, possible := a.differences(&run, calls, state)
		if possible && len(differences) > 0 && (nearest == nil || len(differences) < len(nearest)) {
			nearest = differences
		}
	}
	if nearest == nil {
		return "After " + a.inWords(parties) + ", the answers and the state are those of an order in which a later call came first."
	}
	return "After " + a.inWords(parties) + ", " + nearest[0] + "."
}

// differences has the state's first. A run is possible if it has every call that must have done something.
func (a *appJudge) differences(run *history.SerialRun, calls []operation, state *history.Answer) (found []string, possible bool) {
	if state != nil && run.State != nil {
		for _, d := range differing(*state, *run.State) {
			subject := cmp.Or(strings.TrimPrefix(d.field, history.WholeText), "state")
			if strings.HasSuffix(subject, "s") && !strings.HasSuffix(subject, "status") {
				subject = "field " + subject // it may be a plural
			}
			found = append(found, fmt.Sprintf("the %s is %s; one at a time it is %s", subject, d.got, d.want))
		}
	}
	used := make([]bool, min(len(run.Calls), len(run.Answers)))
	for _, op := range calls {
		place := -1
		for i := range used {
			if !used[i] && run.Calls[i] == op.Name && (place < 0 || op.Answer != nil && op.Answer.Equal(run.Answers[i])) {
				place = i
			}
		}
		switch {
		case place < 0 && !op.optional:
			return nil, false
		case place < 0:
		case !op.optional && !op.Answer.Equal(run.Answers[place]):
			d := differing(*op.Answer, run.Answers[place])[0]
			field := strings.TrimPrefix(d.field+" ", history.WholeText+" ")
			found = append(found, fmt.Sprintf("%s's %s was answered with %s%s; one at a time it is %s%s",
				a.Name(op.Client), op.Name, field, d.got, field, d.want))
			fallthrough
		default:
			used[place] = true
		}
	}
	return found, !slices.Contains(used, false)
}

type difference struct{ field, got, want string }

func differing(got, want history.Answer) (all []difference) {
	if got.Status != want.Status {
		return []difference{{got.StatusName(), fmt.Sprint(got.Status), fmt.Sprint(want.Status)}}
	}
	names := slices.Concat(slices.Collect(maps.Keys(got.Fields)), slices.Collect(maps.Keys(want.Fields)))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if got.Fields[name] != want.Fields[name] {
			all = append(all, difference{name, cmp.Or(got.Fields[name], "missing"), cmp.Or(want.Fields[name], "not")})
		}
	}
	return all
}

// inWords names some requests, as in "A's withdraw and B's deposit".
func (a *appJudge) inWords(requests []*timeline.Request) string {
	const most = 4
	var names []string
	for _, r := range requests[max(len(requests)-most, 0):] {
		if r.Background {
			names = append(names, fmt.Sprintf("the work of copy %d", r.Copy))
		} else {
			names = append(names, a.Name(r.Client)+"'s "+cmp.Or(r.Name, "buy"))
		}
	}
	if names = slices.Compact(names); len(names) < 2 {
		return cmp.Or(strings.Join(names, ""), "the run")
	}
	return strings.Join(names[:len(names)-1], ", ") + " and " + names[len(names)-1]
}
