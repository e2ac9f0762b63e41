package search

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/lockrig/lockrig/internal/result"
	"github.com/lockrig/lockrig/internal/scenario"
)

const (
	// spendShare of a budget may go on looking, or searchShare once there is something to shrink.
	spendShare, searchShare = 0.9, 0.6
	// mostUnfired is the share of the aimed faults that may fail to fire. A few do
	// in real time, where a waiter need not retry as often as it did when recorded.
	mostUnfired = 0.2
)

// A scheduler runs the stages of a search. Only the runs themselves leave its goroutine.
type scheduler struct {
	*search
	// timed ends with the budget, and runs also when the search stops.
	interruptible, timed, running context.Context
	stop                          func()
	inFlight                      int
	ended                         chan *trial
	// err is the first that no stage absorbed.
	err error
}

// explore does what is due of each stage. That much is the same with a budget and without,
// so a budget that is large enough never takes from one stage what it gives to another.
func (s *search) explore(ctx, timed context.Context) error {
	sch := &scheduler{search: s, interruptible: ctx, timed: timed, ended: make(chan *trial)}
	sch.running, sch.stop = context.WithCancel(timed)
	defer sch.stop()
	for _, st := range s.stages {
		sch.work(st, func() bool {
			st.heldBack = st.enough != nil && (!st.opened || st.begun < st.due) && st.enough(st.begun)
			return !st.heldBack && (!st.opened || st.begun < st.due)
		})
	}
	if sch.drain(); s.spends {
		sch.spendTheRest()
	}
	s.assess()
	return cmp.Or(sch.err, timed.Err())
}

// spendTheRest gives what is left of the budget to the essential stages in turn, and then in equal parts to the others.
func (sch *scheduler) spendTheRest() {
	end := sch.began.Add(time.Duration(spendShare * float64(sch.Budget)))
	var others []*stage
	for _, st := range sch.stages {
		if st.isEssential() {
			sch.work(st, func() bool { return time.Now().Before(end) })
		} else if st.isApplicable() && (st.draw != nil || st.begun < len(st.all)) {
			others = append(others, st)
		}
	}
	for i, st := range others {
		until := time.Now().Add(time.Until(end) / time.Duration(len(others)-i))
		sch.work(st, func() bool { return time.Now().Before(until) })
	}
	sch.drain()
}

// work begins a stage's cases for as long as more says. It asks once there is room, so that it knows all that can be known.
func (sch *scheduler) work(st *stage, more func() bool) {
	wanted := func() bool { return st.isApplicable() && more() }
	if !st.opened && (!sch.goesOn() || !wanted() || !sch.open(st)) {
		return
	}
	for sch.goesOn() {
		switch hasCase := st.draw != nil || st.begun < len(st.all); {
		case sch.inFlight >= sch.width(st.plan.engine):
			sch.collect()
		case len(st.followUps) > 0:
			sch.begin(st.followUps[0])
			st.followUps = st.followUps[1:]
		case hasCase && wanted():
			sch.begin(sch.next(st))
		case st.inFlight > 0 && !st.overlaps:
			sch.collect()
		default:
			return
		}
	}
}

func (sch *scheduler) goesOn() bool {
	// A candidate that needs replays counts too, since it is lost without them.
	timeToShrink := float64(time.Since(sch.began)) > searchShare*float64(sch.Budget) && slices.ContainsFunc(sch.candidates, sch.unaccepted)
	return sch.running.Err() == nil && !timeToShrink
}

// open makes a stage's cases, and reports whether it could.
func (sch *scheduler) open(st *stage) bool {
	if err := sch.resolve(sch.running, st.plan); err != nil {
		sch.fail(st, err)
		return false
	}
	if st.opened = true; st.draw != nil {
		st.due = max(st.draws/sch.Nodes/max(sch.Shard.Count, 1), 1)
		return true
	}
	mine := func(cases []scenario.Scenario) []scenario.Scenario {
		return slices.DeleteFunc(slices.Clone(cases), func(sc scenario.Scenario) bool {
			return !st.unsharded && len(sc.Faults) > 0 && !sch.Shard.has(sc) || !sch.canDo(st.plan, sc.Faults...)
		})
	}
	due, spare := st.cases()
	st.all = mine(due)
	st.due, st.all = len(st.all), append(st.all, mine(spare)...)
	return true
}

func (sch *scheduler) next(st *stage) trial {
	if st.begun == 0 {
		st.index = len(sch.tried.Stages)
		sch.tried.Stages = append(sch.tried.Stages, result.Stage{Name: st.name, Engine: string(st.plan.engine), TTL: st.plan.base.TTL})
	}
	t := trial{stage: st, order: st.begun}
	if st.begun++; st.draw != nil {
		t.scenario = st.draw(t.order)
		return t
	}
	if sch.tried.Stages[st.index].Planned = st.due; t.order >= st.due {
		sch.tried.Stages[st.index].Planned = len(st.all)
	}
	t.scenario = st.all[t.order]
	return t
}

func (sch *scheduler) begin(t trial) {
	t.stage.inFlight++
	if sch.inFlight++; sch.inFlight == 1 {
		sch.pace.resume()
	}
	go func() {
		t.err = sch.try(sch.running, &t)
		sch.ended <- &t
	}()
}

func (sch *scheduler) drain() {
	for sch.inFlight > 0 {
		sch.collect()
	}
}

// collect waits for a run, and takes in what it showed.
func (sch *scheduler) collect() {
	t := <-sch.ended
	st := t.stage
	sch.inFlight--
	st.inFlight--
	for _, c := range t.found {
		sch.follow(c)
	}
	if t.err != nil {
		sch.fail(st, t.err)
		return
	}
	sch.count(t)
	if st.saw != nil && t.followUp == 0 && t.result.History != nil {
		for n, sc := range st.saw(t.order, t.scenario, t.result) {
			st.followUps = append(st.followUps, trial{stage: st, order: t.order, followUp: n + 1, scenario: sc})
			if st.draw == nil {
				sch.tried.Stages[st.index].Planned++
			}
		}
	}
	sch.pace.count(st)
	sch.showProgress(sch.tried.Stages[st.index], sch.timeLeft())
	if sch.FailFast && sch.running.Err() == nil {
		sch.stopIfRepeats(st)
	}
}

func (sch *scheduler) fail(st *stage, err error) {
	if sch.running.Err() == nil && (st.absorbs == nil || !st.absorbs(err)) {
		sch.err = err
		sch.stop()
	}
}

// stopIfRepeats refines each new failing candidate, and ends the search at the first that can be seen again.
func (sch *scheduler) stopIfRepeats(st *stage) {
	for _, c := range sch.candidates {
		if c.tested || !sch.unaccepted(c) {
			continue
		}
		c.tested = true
		refined, err := sch.refine(sch.interruptible, sch.timed, []*candidate{c})
		if err != nil {
			sch.fail(st, err)
			return
		}
		if len(refined) > 0 && sch.fails(refined[0]) && refined[0].repeats() {
			sch.first = refined[:1]
			sch.stop()
			return
		}
	}
}

// assess says what the stages left untried.
func (s *search) assess() {
	var aimed, unfired int
	s.tried.SweepComplete = s.control != nil && s.control.Granted && s.control.Unproven == ""
	for _, st := range s.stages {
		finished := st.opened && st.ended >= st.due
		switch {
		case !st.isApplicable():
		case st.isEssential() && !finished:
			s.tried.SweepComplete, s.stoppedEarly = false, s.stoppedEarly || st.heldBack && !s.spends || s.first != nil
		case st.isEssential() && st.ended < len(st.all):
			s.skip(fmt.Sprintf("%d of the %s%s: a larger --budget buys them", len(st.all)-st.ended, st.name, st.plan.where()))
		case !finished && s.countFailing() == 0 && time.Since(s.began) >= s.Budget:
			s.skip("the rest of what follows the single faults, such as the live engine: the budget ran out")
		}
		if !st.isEssential() || st.unsharded {
			continue
		}
		if aimed, unfired = aimed+st.ended, unfired+st.unfired; st.unfired > 0 {
			s.skip(fmt.Sprintf("%d of the %s%s, whose fault did not fire: a command may not be sent again", st.unfired, st.name,
				st.plan.where()))
		}
	}
	if float64(unfired) > mostUnfired*float64(aimed) {
		s.doubt(result.Trouble{Text: "too many faults did not fire"}, unfired)
	}
}
