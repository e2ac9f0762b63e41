package search

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/internal/result"
	"github.com/lockrig/lockrig/internal/rig"
	"github.com/lockrig/lockrig/internal/run"
	"github.com/lockrig/lockrig/internal/scenario"
	"github.com/lockrig/lockrig/internal/search/generate"
	"github.com/lockrig/lockrig/nemesis"
	"github.com/lockrig/lockrig/workload"
)

// An appSearch supplies the stages for an application. They go from the mildest faults to the
// harshest, and stop at the first that fails it, whose story is then the simplest.
type appSearch struct {
	*search
	plan *plan
	app  *generate.App
	// wantsHarm says that a lock deleted by a rival does not yet end the search, which may show what that lets happen.
	wantsHarm bool
	// bites is the first duel that came to harm when its lock was taken away, and unbitten says that one was tried in vain.
	bites    *generate.Duel
	unbitten bool
}

func (s *search) appStrategy() strategy {
	base := scenario.Scenario{Name: "verify", Topology: s.Topology, Seed: s.Seed}
	base.Workload.Script = workload.Script{{Client: "A", Steps: workload.Steps("sleep 0s")}}
	a := &appSearch{search: s, plan: &plan{engine: run.Live, base: base}, wantsHarm: true}
	stages := slices.Concat(
		[]*stage{a.inTurn()}, a.holds(), a.refusals(), a.errors(), a.leases(),
		[]*stage{a.crashes(), a.lateWork(), a.crowds(), a.failovers()},
	)
	faults := excuse{excuses: func(f result.Finding) bool { return f.Severity == checker.Limit }, without: withoutExcuse}
	return strategy{stages: stages, excuses: []excuse{faults}, sift: explained, gaps: a.gaps, finish: a.finish, serial: true}
}

// withoutExcuse takes away the faults that lose a key, or else all of them.
func withoutExcuse(sc scenario.Scenario) scenario.Scenario {
	losesKey := func(f nemesis.Fault) bool { return f.Do.Traits().LosesData }
	if slices.ContainsFunc(sc.Faults, losesKey) {
		sc.Faults = slices.DeleteFunc(slices.Clone(sc.Faults), losesKey)
	} else {
		sc.Faults = nil
	}
	return sc
}

// isOver reports whether the application has failed, in a way that is explained or that calls in turn show.
// A timer's copies race even with no fault.
func (a *appSearch) isOver(int) bool {
	return slices.ContainsFunc(a.candidates, func(c *candidate) bool {
		inTurn := len(c.scenario.Faults) == 0 && !a.control.App.IsTimer()
		// After an eviction, it is a race who releases first. A later stage puts them in order.
		evicts := slices.ContainsFunc(c.scenario.Faults, func(f nemesis.Fault) bool { return f.Do == nemesis.Evict })
		return a.unaccepted(c) && (c.Fix != "" || inTurn) && (!a.wantsHarm && !evicts || c.Anomaly != checker.WrongOwnerDelete)
	})
}

type (
	duels    = func() []generate.Duel
	casesOf  = func(generate.Duel) []scenario.Scenario
	reaction = func(generate.Duel, scenario.Scenario, result.Result) (goOn bool)
)

// stage tries the cases of each duel, for as long as saw, if given, wants another.
func (a *appSearch) stage(name string, among duels, cases casesOf, saw reaction) *stage {
	wanted, duelOf := true, map[string]generate.Duel{}
	keyOf := func(sc scenario.Scenario) string { return fmt.Sprint(sc.Workload, sc.Faults) }
	list := func() (all []scenario.Scenario) {
		for _, d := range among() {
			for _, sc := range cases(d) {
				all, duelOf[keyOf(sc)] = append(all, sc), d
			}
		}
		return all
	}
	st := &stage{name: name, plan: a.plan, cases: only(list), enough: a.isOver, applies: func() bool { return wanted }}
	st.guess = func() int { return len(list()) }
	st.saw = func(_ int, sc scenario.Scenario, res result.Result) []scenario.Scenario {
		wanted = saw == nil || saw(duelOf[keyOf(sc)], sc, res)
		return nil
	}
	return st
}

func (a *appSearch) allDuels() []generate.Duel { return a.app.Duels() }

func (a *appSearch) selves() []generate.Duel { return a.app.Selves() }

func those(among duels, keep func(generate.Duel) bool) duels {
	return func() []generate.Duel {
		return slices.DeleteFunc(among(), func(d generate.Duel) bool { return !keep(d) })
	}
}

// inTurn has calls come one after the other, and takes their turns from that.
func (a *appSearch) inTurn() *stage {
	pairs := func() []generate.Duel {
		if a.app == nil {
			a.app = generate.NewApp(a.plan.base, a.control.App)
		}
		return a.app.Pairs()
	}
	st := a.stage("plain calls", pairs, generate.Duel.Plain, func(_ generate.Duel, sc scenario.Scenario, res result.Result) bool {
		if left := a.app.Read(sc, res.History); left > 0 {
			a.skip(fmt.Sprintf("%d turns in the middle of a call: it has too many", left))
		}
		return true
	})
	st.enough = nil
	return st
}

func (a *appSearch) holds() []*stage {
	all := []*stage{a.stage("plain calls", a.allDuels, generate.Duel.Outlasting, nil)}
	for _, cases := range []casesOf{
		func(d generate.Duel) []scenario.Scenario { return d.Holds(generate.Rival) },
		func(d generate.Duel) []scenario.Scenario { return d.Holds(generate.Neighbour) },
		generate.Duel.Overlaps,
	} {
		var st *stage
		var idle, unrivalled int
		st = a.stage("held turns", a.allDuels, cases, func(d generate.Duel, _ scenario.Scenario, res result.Result) bool {
			if len(res.Doubts) > 0 && res.Unfired == 0 {
				idle++
			}
			if d.LacksRival(res.History) {
				unrivalled++
			}
			if st.ended == st.due && idle > st.due/2 && a.control.Unproven == "" {
				a.doubt(result.Trouble{Text: "while a turn was held, mostly no call succeeded or the state could not be read"}, idle)
			} else if st.ended == st.due && unrivalled == st.due {
				a.doubt(result.Trouble{Text: "while one worker was held, no other took the second message"}, unrivalled)
			}
			return true
		})
		all = append(all, st)
	}
	return all
}

// crashes kills a copy that is slow to start at only a few turns, unless there is a budget.
func (a *appSearch) crashes() *stage {
	const restartTime = 5 * time.Second
	st := a.stage("crashes", a.selves, generate.Duel.Crashes, nil)
	every := st.cases
	st.skips, st.cases = true, func() (due, spare []scenario.Scenario) {
		all, _ := every()
		most := min(int(max(restartTime/a.control.App.Startup, 1)), len(all))
		return all[:most], all[most:]
	}
	return st
}

// lateWork sits out the runs that went on after they were judged. That takes real time, so the shortest come first.
func (a *appSearch) lateWork() *stage {
	const dueTime = 15 * time.Second
	var due, spare []scenario.Scenario
	st := &stage{name: "late work", enough: a.isOver, cases: func() (_, _ []scenario.Scenario) { return due, spare }}
	st.plan = &plan{engine: run.Live, base: a.plan.base, prepare: func(ctx context.Context, p *plan) error {
		runs, spent := p.control.App.Unfinished(ctx), time.Duration(0)
		slices.SortStableFunc(runs, func(x, y rig.Unfinished) int { return cmp.Compare(x.Takes, y.Takes) })
		for _, unfinished := range runs {
			if spent += unfinished.Takes; due == nil || spent < dueTime {
				due = append(due, generate.KeptOpen(unfinished))
			} else {
				spare = append(spare, generate.KeptOpen(unfinished))
			}
		}
		if len(runs) > 0 && runs[0].Takes > quick {
			st.realUntil = runs[0].Takes // too long to shrink and replay
		}
		return nil
	}}
	return st
}

// crowds leaves background work out, whose serial runs of three calls would each cost a start of the copies.
func (a *appSearch) crowds() *stage {
	applies := func() bool {
		return a.countFailing() == 0 && (a.control == nil || !a.control.App.Background || a.control.App.IsShop())
	}
	return &stage{name: "crowds", plan: a.plan, draws: 3, applies: applies, draw: func(i int) scenario.Scenario {
		pairs := a.app.Pairs()
		return pairs[len(pairs)-1-i%len(pairs)].Crowd(a.Seed + a.Shard.nth(i))
	}}
}

// failovers comes last, and makes one run, since the copies keep their servers and a node takes one election.
func (a *appSearch) failovers() *stage {
	once := func(generate.Duel, scenario.Scenario, result.Result) bool { return false }
	st := a.stage("topology faults", a.biting, generate.Duel.Failovers, once)
	return when(func() bool { return a.plan.base.Topology != "" }, st)[0]
}

// explained drops the findings that say less than another: harm with no known cause, beside the same harm with one.
func explained(all []*candidate) []*candidate {
	isHarm := func(c *candidate) bool {
		return slices.Contains([]checker.Anomaly{checker.Oversold, checker.NotSerializable, checker.FailedCheck}, c.Anomaly)
	}
	return slices.DeleteFunc(slices.Clone(all), func(c *candidate) bool {
		return slices.ContainsFunc(all, func(other *candidate) bool {
			vaguer := c.Fix == "" && other.Fix != "" && c.Anomaly == other.Anomaly && c.Severity == other.Severity
			// The same mistake, seen before it had done its harm, or seen by the check as well as by the state.
			lesser := !isHarm(c) && isHarm(other) || c.Anomaly == checker.FailedCheck && other.Anomaly == checker.NotSerializable
			return vaguer || c.CauseID == other.CauseID && lesser && c.Anomaly != checker.Duplicate && other.Severity.AtLeast(c.Severity)
		})
	})
}

// gaps says what the verdict on an application is silent about.
func (a *appSearch) gaps(add func(missing bool, what, why, how string)) {
	p := a.control.App
	add(!p.StateInReach, "links",
		"the state is out of reach: no request to its database could be held or failed, and most mistakes need that",
		`name the database under "links"`)
	add(p.IsShop() && !p.UniqueOrders, "orders", "no order was sent twice",
		`say "unique-orders: true" in the file, if an order must sell once`)
	add(a.control.NoWitness != "", "witness", a.control.NoWitness,
		"have the application take its lock on {redis}, and release it with each call")
	add(a.control.NoWitness == "" && p.Lease == 0, "lease",
		"the lock's key has no TTL, so no lease ran out, and a crash may leave it taken for ever",
		"give the key a TTL")
	add(true, "lock", "the lock's own renewal, waiting and retries met only a few faults", "lockrig verify --exec ADAPTER")
	a.topologyGaps(add)
}

// finish adds what a reader of a pass has to know first.
func (a *appSearch) finish(out *result.Result) {
	p := a.control.App
	if p.Lease == 0 {
		// The runs' lease only stood in for one.
		out.TTL = 0
		for i := range a.tried.Stages {
			a.tried.Stages[i].TTL = 0
		}
	}
	caveat := func(holds bool, format string, args ...any) {
		if holds {
			out.Caveats = append(out.Caveats, fmt.Sprintf(format, args...))
		}
	}
	caveat(!p.StateInReach, "The state was out of reach: no link to its database is named, so lockrig could hold no request to it.")
	caveat(a.control.NoWitness != "", "lockrig saw no lock in Redis, and so judged none. The database may keep the calls apart, or a key "+
		"that is never released.")
	caveat(a.unbitten && a.bites == nil, "The lock protected nothing that lockrig could see: taken away in mid-call, it let no harm show. "+
		"Either the database guards the state by itself, or the file does not read what the lock protects.")
	caveat(a.control.NoWitness == "" && !a.unbitten && a.countFailing() == 0,
		"The lock was never taken away, so nothing shows that this test could have failed.")
	caveat(p.IsShop() && p.Background && p.Check == nil,
		`Work goes on after a buy is answered, and was not judged: give the file a "check".`)
	caveat(len(p.OtherLocks) > 0, "These locks were seen and not judged: %s.", strings.Join(p.OtherLocks, ", "))
	if a.app != nil && a.app.WorkerLeavesKey() {
		out.Notes = append(out.Notes, "the work leaves its key to expire, which keeps the next out for a whole lease; "+
			"if it is meant to release it, that release does not work")
	}
	out.Application, out.Varying = true, p.Varying()
	if len(out.Varying) > 0 {
		out.Notes = append(out.Notes, "these fields differ from run to run, and were not compared: "+strings.Join(out.Varying, "; "))
	}
}
