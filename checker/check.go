package checker

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/lockrig/lockrig/history"
)

// A Budget bounds one check. A check that spends it ends with a doubt.
type Budget struct {
	// Time is wall time. Zero means one minute.
	Time time.Duration
	// Memory is the most bytes that a search may keep, beside the history and
	// an index that grows in step with it. Zero means 128 MiB.
	Memory int64
}

// Check judges a history, which it does not change. The result depends only on
// the history and on Budget.Memory, unless Budget.Time is spent or ctx ends.
func Check(ctx context.Context, h *history.History, budget Budget) Result {
	return run(ctx, h, budget).result()
}

// A judge is one check in progress.
type judge struct {
	*timeline
	ctx      context.Context
	deadline time.Time
	memory   int64
	ticks    uint

	witness *witness // nil without one
	// losses has the claims whose promise a server fault cut short.
	losses map[claimID]loss
	// blamed has the invokes of the calls that a finding already accounts for.
	blamed map[eventID]bool
	// breached has, by lock, the first grant inside another's promise.
	breached map[keyID]breach

	verdicts []*verdict
	doubts   []string
	ranOut   bool
}

// A verdict is a finding, with porcupine's counterexample if it has one.
type verdict struct {
	Finding
	proof *counterexample
}

func run(ctx context.Context, h *history.History, budget Budget) *judge {
	j := &judge{
		ctx:      ctx,
		deadline: time.Now().Add(cmp.Or(budget.Time, time.Minute)),
		memory:   cmp.Or(budget.Memory, 128<<20),
		losses:   map[claimID]loss{},
		blamed:   map[eventID]bool{},
		breached: map[keyID]breach{},
	}
	// The order matters: the witness settles each promise before the models
	// judge it, and the later rules ask what the earlier ones found.
	for _, stage := range []func(){
		func() { j.timeline = newTimeline(h) },
		j.noteDoubts, j.replayKeys, j.applyLosses,
		j.checkOwners, j.checkSuccesses, j.checkPromises, j.checkHolds, j.checkRevivals,
		j.checkFences, j.checkSale, j.checkOrders,
		j.checkLiveness, j.checkOrphans, j.checkHandoffs, j.checkSignals,
	} {
		if j.spent() {
			break
		}
		stage()
	}
	return j
}

// spent reports whether the check must stop, and records that as a doubt.
func (j *judge) spent() bool {
	switch {
	case j.ctx.Err() != nil:
		j.doubt("the check was stopped before it finished")
	case !time.Now().Before(j.deadline):
		j.runOut("time budget")
	default:
		return false
	}
	return true
}

func (j *judge) runOut(of string) {
	j.ranOut = true
	j.doubt("the check ran out of its %s", of)
}

// tired is spent for inner loops: it looks at the clock only now and then.
func (j *judge) tired() bool {
	j.ticks++
	return j.ticks%1024 == 0 && j.spent()
}

func (j *judge) doubt(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(j.doubts, text) {
		j.doubts = append(j.doubts, text)
	}
}

func (j *judge) noteDoubts() {
	if j.unreliable != nil {
		j.doubt("the run is evidence only up to %v: %s", j.unreliable.Time, cmp.Or(j.unreliable.Error, "the harness failed"))
	} else if (j.header.KeysPerNode > 0 || j.header.Engine != "") && j.end == none {
		j.doubt("the history ends before its run did, or before the witness had caught up")
	}
	for _, id := range j.unfired {
		d := j.detail(id)
		j.doubt("a planned fault did not fire: %s (number %d)", cmp.Or(d.Fault, d.Text, "unnamed"), d.Number)
	}
	if j.stray != none {
		j.doubt("event %d completes a call that was never invoked", j.stray+1)
	}
	if slices.ContainsFunc(j.leases, func(l lease) bool { return l.granted() }) {
		return
	}
	switch {
	case !slices.ContainsFunc(j.buys, func(b buy) bool { return b.outcome == sold }):
		j.doubt("no lock was granted and nothing was sold, so nothing was shown")
	case j.header.Stock == nil && !slices.ContainsFunc(j.buys, func(b buy) bool { return j.order(&b) != "" }):
		j.doubt("no lock was granted, and the sales have neither a stock nor orders to be checked against")
	}
}

// report counts one occurrence, complete at the given event. It returns the
// verdict for the caller to describe if this is the earliest, and otherwise nil.
func (j *judge) report(anomaly Anomaly, severity Severity, why cause, at eventID) *verdict {
	fresh := verdict{Finding: Finding{
		Anomaly: anomaly, Severity: severity, Cause: why.text, Fix: why.fix, CauseID: why.id,
		At: j.events[at].Time, Count: 1, Culprit: -1,
	}}
	if severity == Warning {
		if fresh.Avoidable = Avoidable; anomaly == Orphan {
			fresh.Avoidable = Unavoidable
		}
	}
	for _, v := range j.verdicts {
		if v.Kind() != fresh.Kind() {
			continue
		}
		v.Count++
		if v.At <= fresh.At {
			return nil
		}
		fresh.Count = v.Count
		*v = fresh
		return v
	}
	first := fresh // a copy, so that a mere repeat allocates nothing
	j.verdicts = append(j.verdicts, &first)
	return &first
}

// describe says what happened, on which lock and to whom.
func (j *judge) describe(v *verdict, key keyID, clients []clientID, format string, args ...any) {
	v.Summary = fmt.Sprintf(format, args...)
	if key != none {
		v.Key = j.keys[key]
	}
	for _, client := range clients {
		if client != none && !slices.Contains(v.Clients, j.name(client)) {
			v.Clients = append(v.Clients, j.name(client))
		}
	}
}

// cite adds events to the evidence, leaving out those that are none.
func (v *verdict) cite(events ...eventID) {
	for _, id := range events {
		if id != none {
			v.Evidence = append(v.Evidence, int(id))
		}
	}
	slices.Sort(v.Evidence)
	v.Evidence = slices.Compact(v.Evidence)
}

// blame makes an event the culprit, unless it is none.
func (v *verdict) blame(id eventID) {
	if id != none {
		v.Culprit = int(id)
		v.cite(id)
	}
}

func (j *judge) result() Result {
	findings, stalled := make([]Finding, 0, len(j.verdicts)), false
	for _, v := range j.verdicts {
		switch {
		case !j.stallsExplain(&v.Finding):
			findings = append(findings, v.Finding)
		case v.Severity == Violation:
			stalled = true
			j.doubt(doubtStalled)
		}
	}
	gravity := []Severity{Violation, Limit, Warning}
	slices.SortStableFunc(findings, func(a, b Finding) int {
		return cmp.Or(slices.Index(gravity, a.Severity)-slices.Index(gravity, b.Severity), cmp.Compare(a.At, b.At))
	})
	return Result{Findings: findings, Doubts: j.doubts, Spent: j.ranOut, Stalled: stalled}
}

// brief rounds a duration to about three digits.
func brief(d time.Duration) time.Duration {
	unit := time.Nanosecond
	for d/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit)
}
