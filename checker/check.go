package checker

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/timeline"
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
	return run(ctx, h, budget, stages...).result()
}

// A judge is one check in progress.
type judge struct {
	*timeline.Timeline
	ctx      context.Context
	deadline time.Time
	memory   int64
	ticks    uint

	// What a stage leaves for later ones, so that one bug is not told twice.
	// blamed has the invokes of the calls that a finding already accounts for.
	blamed map[timeline.EventID]bool
	// broken has, by lock, the first grant inside another's promise.
	broken map[timeline.KeyID]brokenPromise
	// intruded has the leases that were granted inside another's promise.
	intruded map[timeline.LeaseID]bool
	// stuck has the locks that refused a client whom they had to admit.
	stuck map[timeline.KeyID]bool

	// scripts has the sources by digest, once one has been needed.
	scripts map[string]string

	findings []*finding
	doubts   []string
	ranOut   bool
}

// A finding is a finding, with porcupine's counterexample if it has one.
type finding struct {
	Finding
	proof *counterexample
	// accused is the guilty command or a change that it made, where that is not the culprit.
	accused timeline.EventID
	// byNoCommand says that the fault lies between commands, so that none is quoted as guilty.
	byNoCommand bool
}

// stages are the rules, each of which works alone. In this order, a later one
// leaves out what an earlier one has accounted for.
var stages = []func(*judge){
	(*judge).noteDoubts, (*judge).noteNoGrant,
	(*judge).checkOwners, (*judge).checkSuccesses, (*judge).checkPromises, (*judge).checkHolds, (*judge).checkLateSuccesses,
	(*judge).checkFences, (*judge).checkSale, (*judge).checkOrders,
	(*judge).checkAdmission, (*judge).checkLiveness, (*judge).checkWaits, (*judge).checkReplicas,
	(*judge).checkGhosts, (*judge).checkOrphans, (*judge).checkSignals, (*judge).checkCrashes,
	(*judge).weighClocks, (*judge).noteThreads,
}

func run(ctx context.Context, h *history.History, budget Budget, stages ...func(*judge)) *judge {
	j := &judge{
		ctx:      ctx,
		deadline: time.Now().Add(cmp.Or(budget.Time, time.Minute)),
		memory:   cmp.Or(budget.Memory, 128<<20),
		blamed:   map[timeline.EventID]bool{},
		broken:   map[timeline.KeyID]brokenPromise{},
		intruded: map[timeline.LeaseID]bool{},
		stuck:    map[timeline.KeyID]bool{},
	}
	if j.spent() {
		return j
	}
	j.Timeline = timeline.Read(h, j.pollBudget)
	if h.Header.OfApplication() {
		stages = []func(*judge){(*judge).checkApp}
	}
	for _, stage := range stages {
		if j.spent() {
			break
		}
		stage(j)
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

// pollBudget is spent for inner loops: it looks at the clock only now and then.
func (j *judge) pollBudget() bool {
	j.ticks++
	return j.ticks%1024 == 0 && j.spent()
}

func (j *judge) doubt(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(j.doubts, text) {
		j.doubts = append(j.doubts, text)
	}
}

func (j *judge) noteDoubts() {
	if j.Unreliable != nil {
		j.doubt("the run is evidence only up to %v: %s", j.Unreliable.Time, cmp.Or(j.Unreliable.Error, "the harness failed"))
	} else if (j.Header.KeysPerNode > 0 || j.Header.Engine != "") && j.End == none {
		j.doubt("the history ends before its run did, or before the witness had caught up")
	}
	for _, id := range j.Unfired {
		d := j.Detail(id)
		j.doubt("a planned fault did not fire: %s (number %d)", cmp.Or(d.Fault, d.Text, "unnamed"), d.Number)
	}
	if j.Stray != none {
		j.doubt("event %d completes a call that was never invoked", j.Stray+1)
	}
}

func (j *judge) noteNoGrant() {
	if slices.ContainsFunc(j.Leases, func(l timeline.Lease) bool { return l.Granted() }) {
		return
	}
	switch {
	case !slices.ContainsFunc(j.Buys, func(b timeline.Buy) bool { return b.Outcome == timeline.Sold }):
		j.doubt("no lock was granted and nothing was sold, so nothing was shown")
	case j.Header.Stock == nil && !slices.ContainsFunc(j.Buys, func(b timeline.Buy) bool { return j.Order(&b) != "" }):
		j.doubt("no lock was granted, and the sales have neither a stock nor orders to be checked against")
	}
}

// report counts one occurrence, complete at the given event. It returns the finding for
// the caller to describe if this is the earliest, and otherwise nil. A warning is avoidable.
func (j *judge) report(anomaly Anomaly, severity Severity, why cause, at timeline.EventID) *finding {
	kind := Kind{Anomaly: anomaly, Severity: severity}
	if severity == Warning {
		kind.Avoidable = Avoidable
	}
	return j.count(kind, why, at)
}

// reportUnavoidable is report for a warning that the faults would give any lock.
func (j *judge) reportUnavoidable(anomaly Anomaly, why cause, at timeline.EventID) *finding {
	why.fix = ""
	return j.count(Kind{Anomaly: anomaly, Severity: Warning, Avoidable: Unavoidable}, why, at)
}

func (j *judge) count(kind Kind, why cause, at timeline.EventID) *finding {
	fresh := finding{accused: none, Finding: Finding{
		Anomaly: kind.Anomaly, Severity: kind.Severity, Avoidable: kind.Avoidable, Cause: why.text, Fix: why.fix, CauseID: why.id,
		At: j.Events[at].Time, Count: 1, Culprit: -1,
	}}
	for _, v := range j.findings {
		if v.Kind() != fresh.Kind() || j.Header.ClientClocks && len(j.findings) < maxConflicts { // see weighClocks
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
	j.findings = append(j.findings, &first)
	return &first
}

// describe says what happened, on which lock and to whom.
func (j *judge) describe(v *finding, key timeline.KeyID, clients []timeline.ClientID, format string, args ...any) {
	v.Summary = fmt.Sprintf(format, args...)
	if key != none {
		v.Key = j.Keys[key]
	}
	for _, client := range clients {
		if client != none && !slices.Contains(v.Clients, j.Name(client)) {
			v.Clients = append(v.Clients, j.Name(client))
		}
	}
}

// cite adds events to the evidence, leaving out those that are none.
func (v *finding) cite(events ...timeline.EventID) {
	for _, id := range events {
		if id != none {
			v.Evidence = append(v.Evidence, int(id))
		}
	}
	slices.Sort(v.Evidence)
	v.Evidence = slices.Compact(v.Evidence)
}

// blame makes an event the culprit, unless it is none.
func (v *finding) blame(id timeline.EventID) {
	if id != none {
		v.Culprit = int(id)
		v.cite(id)
	}
}

func (j *judge) result() Result {
	findings, stalled := make([]Finding, 0, len(j.findings)), false
	for _, v := range j.findings {
		switch excused := j.stallsExplain(&v.Finding); {
		case !excused && !j.neverWorked(&v.Finding):
			j.quote(v)
			j.advise(v)
			findings = append(findings, v.Finding)
		case excused && v.Severity == Violation:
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

// lockName names a lock in a sentence.
func (j *judge) lockName(id timeline.KeyID) string {
	if j.Keys[id] == "" {
		return "the lock"
	}
	return strconv.Quote(j.Keys[id])
}

const (
	none    = timeline.None
	forever = timeline.Forever
	longAgo = timeline.LongAgo
)
