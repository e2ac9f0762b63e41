package checker

import (
	"slices"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/timeline"
)

// An appJudge holds an application to its invariants, and then reads its traffic for why one broke.
type appJudge struct {
	*judge
	requests []*timeline.Request
}

// A harm is an invariant that a history breaks.
type harm struct {
	anomaly Anomaly
	at      timeline.EventID
	summary string
	// parties are the requests that may have had a part in it, the likeliest last.
	parties []*timeline.Request
	// halfDone says that a call which a fault broke in the middle could have done it alone.
	halfDone bool
}

// invariants each say what must hold after any run, and give nil if it does or if the history has nothing for it.
var invariants = []func(*appJudge) *harm{
	(*appJudge).keepsStock, (*appJudge).sellsOrdersOnce, (*appJudge).isSerializable, (*appJudge).passesCheck,
}

// checkApp takes the place of a lock's rules, since an application's calls to its lock are not seen.
func (j *judge) checkApp() {
	a := &appJudge{judge: j, requests: j.Requests()}
	j.noteDoubts()
	a.noteEmptyRun()
	for _, invariant := range invariants {
		if h := invariant(a); h != nil {
			a.reportHarm(h)
		}
	}
	a.checkDeletes()
	a.checkStuck()
	a.checkRenewals()
	a.checkOrphans()
	a.checkUnlocked()
	a.checkEnds()
	for _, v := range j.findings {
		v.byNoCommand = v.Anomaly != WrongOwnerDelete
	}
}

func (a *appJudge) where(is func(*timeline.Request) bool) []*timeline.Request {
	return slices.DeleteFunc(slices.Clone(a.requests), func(r *timeline.Request) bool { return !is(r) })
}

func (a *appJudge) hasBackground() bool {
	return slices.ContainsFunc(a.requests, func(r *timeline.Request) bool { return r.Background })
}

func (a *appJudge) withOutcome(outcome timeline.Outcome) []*timeline.Request {
	return a.where(func(r *timeline.Request) bool { return r.Outcome == outcome })
}

func (a *appJudge) noteEmptyRun() {
	if len(a.withOutcome(timeline.Sold)) == 0 {
		a.doubt("no call succeeded and no work was done, so nothing was shown")
	}
	for _, name := range []string{history.StateCall, history.CheckCall} {
		if id := a.Reading(name); id != none && a.Events[id].Type == history.Info {
			a.doubt("the %s could not be read: %s", name, a.Events[id].Error)
		}
	}
}

// passesCheck allows a check to fail if no call need have done anything, and it fails then too.
func (a *appJudge) passesCheck() *harm {
	h := &harm{anomaly: FailedCheck, at: a.Reading(history.CheckCall), parties: a.workers(), halfDone: true}
	if done := a.Reading(history.DoneCall); done != none {
		if !slices.ContainsFunc(h.parties, a.isBroken) {
			a.doubt("after a fault, the background work did not finish")
			return nil
		}
		h.at, h.summary = done, "The background work never finished."
		return h
	}
	if h.at == none || a.Events[h.at].Type != history.Fail {
		return nil
	}
	if a.Header.Serial != nil && a.hasOrder(a.operations(), func(run *history.SerialRun) bool { return run.CheckFails }) ||
		a.Header.Serial == nil && len(a.withOutcome(timeline.Sold)) == 0 {
		return nil
	}
	h.summary = "After " + a.inWords(h.parties) + ", the check failed with " + a.Events[h.at].Error + ". One at a time it succeeds."
	return h
}

// workers are the requests that did any work, with the background's last.
func (a *appJudge) workers() []*timeline.Request {
	callers := a.where(func(r *timeline.Request) bool { return !r.Background && r.Outcome != timeline.NotSold })
	return append(callers, a.where(func(r *timeline.Request) bool { return r.Background })...)
}

// scriptRequests is the most requests that a script of a search may have; more are a crowd.
const scriptRequests = 8

func (a *appJudge) reportHarm(h *harm) {
	blame, parties := a.explain(h)
	if blame == nil {
		return
	}
	var v *finding
	if blame.severity == Warning {
		v = a.reportUnavoidable(PartialCall, blame.why, h.at)
	} else {
		v = a.report(h.anomaly, blame.severity, blame.why, h.at)
	}
	if v == nil {
		return
	}
	var clients []timeline.ClientID
	for _, r := range parties {
		clients = append(clients, r.Client)
		if v.cite(r.Invoke); !r.Background {
			v.cite(r.Reply)
		}
		for _, hold := range r.Holds {
			v.cite(hold.First)
		}
	}
	a.describe(v, none, clients, "%s", h.summary)
	v.cite(h.at)
	blame.cite(v)
}
