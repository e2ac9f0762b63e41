package rig

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/serial"
	"github.com/lockrig/lockrig/internal/subject/app"
	"github.com/lockrig/lockrig/nemesis"
	"github.com/lockrig/lockrig/span"
)

// learnSerial makes every call, and every pair, one at a time: first on one copy, and then again on another.
func (a *App) learnSerial(ctx context.Context) error {
	orders := [][]string{nil}
	for _, first := range a.file.CallNames() {
		orders = append(orders, []string{first})
		for _, second := range a.file.CallNames() {
			orders = append(orders, []string{first, second})
		}
	}
	if err := a.learnOrders(ctx, a.copies[0], orders, nil); err != nil {
		return err
	}
	a.learnLocks()
	if err := a.learnOrders(ctx, a.copies[1], orders, nil); err != nil {
		return err
	}
	return a.proveSerial()
}

func (a *App) proveSerial() error {
	file, c := a.file, a.running()[0]
	for _, name := range file.CallNames() {
		if run, _ := a.spec.Run([]string{name}); !a.spec.Succeeds(name) {
			answer := strings.TrimSuffix(run.Answers[0].StatusText()+", "+run.Answers[0].String(), ", ")
			return c.Explain(file.Mistake(file.FieldOf(name), noFault+"it never succeeds, alone or after any other call. Alone it gets %s",
				answer))
		}
	}
	if file.State == nil {
		return nil
	}
	varying, all := a.spec.VaryingState()
	initial, _ := a.spec.Run(nil)
	switch {
	case all:
		return file.Mistake("state",
			"every field (%s) differed when the same calls were made again on a fresh item, so nothing can be compared. "+
				"It has to read that one item, which reset sets up and the copies share", strings.Join(varying, ", "))
	case !file.IsTimer() && !a.spec.StateChanges():
		return c.Explain(file.Mistake("state",
			`no call ever changes it: it stays %s, %s. It has to read what the calls write; if they only queue `+
				`work that starts late, give a "done"`, initial.State.StatusText(), initial.State))
	}
	return nil
}

// learnOrders runs each order on one copy. Background work would not keep to that copy, so the others are ended.
func (a *App) learnOrders(ctx context.Context, c *appCopy, orders [][]string, faults []nemesis.Fault) error {
	for _, other := range a.running() {
		if other != c && a.Profile.App.Background {
			other.Kill()
		}
	}
	if err := a.start(ctx, c); err != nil {
		return err
	}
	for _, calls := range orders {
		if err := a.learnOrder(ctx, c, calls, faults); err != nil {
			return err
		}
	}
	return nil
}

// learnOrder tries again after an answer that a late release, or a copy that has just started, may explain.
func (a *App) learnOrder(ctx context.Context, c *appCopy, calls []string, faults []nemesis.Fault) error {
	for tries := 1; ; tries++ {
		makesWork := len(calls) > 0 || a.file.IsTimer()
		mode := runMode{learns: true, reads: true, faults: faults}
		mode.patient = makesWork && (tries > 1 || !c.hasWorked && a.Profile.App.Background)
		r, err := a.alone(ctx, c, calls, 0, mode)
		if err != nil {
			return err
		}
		c.hasWorked = c.hasWorked || !r.lastBackground.IsZero()
		run, err := r.serialRun()
		last := tries == 3
		_, known := a.spec.Run(calls)
		isBusy := func(reply app.Reply) bool { return reply.Outcome == app.Busy && !reply.OK() }
		if !known && !last && slices.ContainsFunc(r.replies(), isBusy) {
			continue
		}
		if err == nil {
			err = a.learnRun(run)
		}
		// A run that was slowed down may not work at all, and then teaches nothing.
		if err == nil || faults != nil {
			return nil
		}
		if last {
			return c.Explain(err)
		}
	}
}

func (a *App) learnRun(run history.SerialRun) error {
	switch unsteady, field := a.spec.Learn(run), "state"; unsteady {
	case "":
		return nil
	default:
		field = a.file.FieldOf(unsteady)
		fallthrough
	case serial.State:
		return a.file.Mistake(field,
			noFault+"its status differed when the same calls (%s) were made again on a fresh item, on another copy. "+
				"Reset has to set up all that they depend on, where every copy sees it", strings.Join(run.Calls, ", "))
	}
}

func (r *appRun) inWords() string {
	var calls []string
	for _, step := range r.actors[0].steps {
		calls = append(calls, strings.TrimPrefix(step.String(), "call "))
	}
	if calls == nil {
		return "reset, and the work that it makes due"
	}
	return strings.Join(calls, ", ")
}

func (r *appRun) serialRun() (history.SerialRun, error) {
	file := r.app.file
	run := history.SerialRun{Calls: r.Scenario.Workload.Calls(), CheckFails: r.check != nil && !r.check.OK()}
	for i, reply := range r.replies() {
		if reply.Answer == nil {
			return run, file.Mistake(file.FieldOf(run.Calls[i]), noFault+"it got %s", reply.Text)
		}
		run.Answers = append(run.Answers, *reply.Answer)
	}
	// Before any call there may be nothing to read, and nothing that satisfies the check.
	isBare := len(run.Calls) == 0 && !file.IsTimer()
	if r.state != nil {
		if run.State = r.state.Answer; run.State == nil || !run.State.OK() && !isBare && (run.State.Command || run.State.Status != 404) {
			return run, file.Mistake("state", noFault+"after %s it failed with %s", r.inWords(), r.state.Text)
		}
	}
	if run.CheckFails && !isBare {
		return run, r.app.checkFailsAlone(r)
	}
	return run, nil
}

// slowed makes a serial run take longer, which shows the fields that are durations.
var slowed = []nemesis.Fault{{
	Do: nemesis.Latency, Node: []nemesis.Node{1, history.Store}, Delay: span.Span{Fixed: 15 * time.Millisecond}, Optional: true,
}}

// runBesideSerial runs a job whose history carries the serial runs of its calls. A value that none of those gave may be
// a date or a duration, so they are made again before it is held against the application, and the job too if that shows one.
func (a *App) runBesideSerial(ctx context.Context, job Job) (r *appRun, err error) {
	calls, stream := job.Scenario.Workload.Calls(), job.Stream
	job.Stream = nil
	unknown := slices.DeleteFunc(serial.Orders(calls), func(order []string) bool {
		_, known := a.spec.Run(order)
		return known
	})
	for _, c := range a.copies[:min(2*len(unknown), 2)] {
		if err := a.relearn(ctx, c, unknown, nil); err != nil {
			return nil, err
		}
	}
	for varied := true; varied; {
		if r, err = a.carryOut(ctx, job); err != nil || ctx.Err() != nil {
			return r, err
		}
		if varied, err = a.recheck(ctx, calls, r.news); err != nil {
			return r, err
		}
	}
	if stream != nil {
		if err := history.Write(stream, r.history); err != nil {
			return r, fmt.Errorf("cannot save the history: %w", err)
		}
	}
	return r, nil
}

// recheck reports whether more fields turn out to vary.
func (a *App) recheck(ctx context.Context, calls, news []string) (varied bool, err error) {
	if !slices.ContainsFunc(news, func(value string) bool { return !a.rechecked[value] }) {
		return false, nil
	}
	for _, value := range news {
		a.rechecked[value] = true
	}
	before := len(a.spec.Varying())
	whole := slices.DeleteFunc(serial.Orders(calls), func(order []string) bool { return len(order) < len(calls) })
	err = a.relearn(ctx, a.copies[1], whole, slowed)
	return len(a.spec.Varying()) > before, err
}

func (a *App) relearn(ctx context.Context, c *appCopy, orders [][]string, faults []nemesis.Fault) error {
	if err := a.recover(ctx); err != nil {
		return err
	}
	return a.learnOrders(ctx, c, orders, faults)
}
