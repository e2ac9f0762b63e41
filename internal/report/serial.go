package report

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/workload"
)

// mostOrders is every order of three calls.
const mostOrders = 6

// A madeCall is one of a user's calls, and what came of it.
type madeCall struct {
	client, name string
	answer       *history.Answer
	// done says that it was answered clearly, so that every order has it.
	done bool
}

// beside sets what an application did beside what it does one call at a time. It is nil unless that is the story's point.
func (s *story) beside() *table {
	if s.Header.Serial == nil || s.finding == nil ||
		!slices.ContainsFunc(s.steps, func(step step) bool { return s.isReading(step.event) }) {
		return nil
	}
	calls, got := s.madeCalls(), history.SerialRun{}
	state, check := s.reading(history.StateCall), s.reading(history.CheckCall)
	t := &table{Head: []string{""}}
	for _, c := range calls {
		t.Head = append(t.Head, s.who(c.client)+"'s "+name(c.name))
	}
	row := func(label string, run history.SerialRun, answers []*history.Answer, missing string) []string {
		cells := []string{label}
		for _, a := range answers {
			if cells = append(cells, missing); a != nil {
				cells[len(cells)-1] = answerWords(*a)
			}
		}
		if state != none {
			cells = append(cells, stateWords(run.State))
		}
		if check != none {
			cells = append(cells, map[bool]string{false: "succeeds", true: "fails"}[run.CheckFails])
		}
		return cells
	}
	if state != none {
		t.Head, got.State = append(t.Head, "State"), s.detail(state).Answer
	}
	if check != none {
		t.Head, got.CheckFails = append(t.Head, "Check"), s.Events[check].Type != history.OK
	}
	answers := make([]*history.Answer, len(calls))
	for i, c := range calls {
		answers[i] = c.answer
	}
	t.Numeric, t.Rows = make([]bool, len(t.Head)), [][]string{row("This run", got, answers, "no answer")}
	longestFirst := func(a, b history.SerialRun) int { return cmp.Compare(len(b.Calls), len(a.Calls)) }
	for _, run := range slices.SortedStableFunc(slices.Values(s.Header.Serial.Runs), longestFirst) {
		if answers, fits := answersIn(run, calls); fits && len(t.Rows) <= mostOrders {
			t.Rows = append(t.Rows,
				row("One at a time"+after(": ", shorten(strings.Join(run.Calls, ", "), messageWidth)), run, answers, "not made"))
		}
	}
	if len(t.Rows) == 1 {
		return nil
	}
	return t
}

func stateWords(state *history.Answer) string {
	if state == nil {
		return "not read"
	}
	return cmp.Or(shorten(state.String(), messageWidth), state.StatusText())
}

func (t *trace) madeCalls() (calls []madeCall) {
	for _, c := range t.calls {
		e, d := &t.Events[c.invoke], t.detail(c.invoke)
		if e.F != history.Call || e.Process == workload.Probe || d.Call == history.BackgroundCall {
			continue
		}
		made := madeCall{client: e.Process, name: d.Text}
		if c.done != none {
			made.answer, made.done = t.detail(c.done).Answer, t.Events[c.done].Type == history.OK
		}
		calls = append(calls, made)
	}
	return calls
}

// answersIn gives each call its answer in a serial run, which fits if it has those that were done and no others than were made.
func answersIn(run history.SerialRun, calls []madeCall) (answers []*history.Answer, fits bool) {
	answers = make([]*history.Answer, len(calls))
	for place, called := range run.Calls {
		pick := none
		for i, c := range calls {
			if answers[i] == nil && c.name == called && (pick == none || c.done && !calls[pick].done) {
				pick = i
			}
		}
		if pick == none || place >= len(run.Answers) {
			return nil, false
		}
		answers[pick] = &run.Answers[place]
	}
	for i, c := range calls {
		if c.done && answers[i] == nil {
			return nil, false
		}
	}
	return answers, true
}

// isReading reports whether an event is the probe's look at what an application was left with.
func (t *trace) isReading(event int) bool {
	return event != none && t.Header.OfApplication() && t.Events[event].Process == workload.Probe
}

// reading is the end of the probe's last call of that name, or none.
func (t *trace) reading(name string) int {
	for _, c := range slices.Backward(t.calls) {
		if t.isReading(c.invoke) && t.detail(c.invoke).Text == name {
			return c.done
		}
	}
	return none
}

// paintState writes what an application's state began as, and what the probe found. Nothing shows it in between.
func (p *painter) paintState() {
	lane := p.nodeLane(history.Store)
	if lane == none || !p.Header.OfApplication() {
		return
	}
	var first *history.Answer
	if stock := p.Header.Stock; stock != nil {
		first = stockAnswer(*stock)
	} else if serial := p.Header.Serial; serial != nil && len(serial.Runs) > 1 {
		// A timer's only order has no call, and ends with its work done.
		if i := slices.IndexFunc(serial.Runs, func(run history.SerialRun) bool { return len(run.Calls) == 0 }); i != none {
			first = serial.Runs[i].State
		}
	}
	last, at := p.lastState()
	y := p.Lanes[lane].Top + barOffset + 14
	if first != nil && p.Events[0].Time >= p.from {
		p.label(0, 0.45, y, "state stock halo", stateWordings(first, last)...)
	}
	if last != nil && at <= p.to {
		p.label(1, 0.45, y, "state stock halo final", stateWordings(last, first)...)
	}
}

func stockAnswer(stock int64) *history.Answer {
	return &history.Answer{Fields: map[string]string{history.WholeText: number(int(stock)) + " left"}}
}

// lastState is nil if the probe read none.
func (t *trace) lastState() (state *history.Answer, at time.Duration) {
	for _, c := range slices.Backward(t.calls) {
		switch e := &t.Events[c.invoke]; {
		case !t.isReading(c.invoke) || c.done == none || t.Events[c.done].Type != history.OK:
		case e.F == history.Stock:
			return stockAnswer(t.Events[c.done].Value), t.Events[c.done].Time
		case t.detail(c.invoke).Text == history.StateCall:
			return t.detail(c.done).Answer, t.Events[c.done].Time
		}
	}
	return nil, 0
}

// stateWordings go from a whole state, by the fields in which it differs from another, down to one value.
func stateWordings(state, other *history.Answer) []string {
	changed := history.Answer{Fields: maps.Clone(state.Fields)}
	maps.DeleteFunc(changed.Fields, func(field, value string) bool { return other != nil && other.Fields[field] == value })
	wordings := []string{stateWords(state)}
	if fields := changed.FieldNames(); fields != nil {
		wordings = append(wordings, stateWords(&changed), shorten(changed.Fields[fields[0]], 12))
	}
	return wordings
}
