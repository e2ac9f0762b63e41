package search

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/plain"
	"github.com/lockrig/lockrig/internal/result"
	"github.com/lockrig/lockrig/internal/run"
	"github.com/lockrig/lockrig/internal/scenario"
	"github.com/lockrig/lockrig/internal/search/generate"
	"github.com/lockrig/lockrig/internal/timeline"
	"github.com/lockrig/lockrig/nemesis"
)

// An appSearch is the stages for an application. They go from the mildest faults to the
// harshest, and stop at the first that fails it, whose story is then the simplest.
type appSearch struct {
	*search
	plan *plan
	shop *generate.Shop
	// aimedRuns counts the runs with a fault, and idleRuns those of them whose fault did not fire.
	aimedRuns, idleRuns int
	cutShort            bool
	// wantsSale says that a lock deleted by a rival does not yet end the search, which may show what that lets happen.
	wantsSale bool
}

func (s *search) exploreApp(ctx context.Context) error {
	base := generate.InTurn(scenario.Scenario{Name: "verify", Topology: s.Topology, Seed: s.Seed}, generate.Rival)
	base, control, err := s.runner.Resolve(ctx, s.lock, base, run.Live)
	if err != nil {
		return err
	}
	s.control, s.server = control, control.Server
	a := &appSearch{search: s, plan: &plan{engine: run.Live, base: base, control: control}, wantsSale: true}
	for _, stage := range []func(context.Context) error{a.inTurn, a.holds, a.refusals, a.errors, a.leases, a.crashes, a.crowds, a.failovers} {
		if a.isOver() {
			s.stoppedEarly = true
			return nil
		}
		if err := stage(ctx); err != nil {
			return err
		}
	}
	if float64(a.idleRuns) > mostUnfired*float64(a.aimedRuns) {
		s.doubts[result.Trouble{Text: "too many faults did not fire, since the application's buys differ from one another"}] += a.idleRuns
	}
	s.tried.SweepComplete = !a.cutShort
	return nil
}

// isOver reports whether the application has failed, in a way that is explained or that no fault is needed for.
func (a *appSearch) isOver() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return !a.open && slices.ContainsFunc(a.candidates, func(c *candidate) bool {
		return a.unaccepted(c) && (c.Fix != "" || len(c.scenario.Faults) == 0) && (!a.wantsSale || c.Anomaly != checker.WrongOwnerDelete)
	})
}

// tryEach runs scenarios one after the other, for as long as more, if given, wants another after a result.
func (a *appSearch) tryEach(ctx context.Context, name string, all []scenario.Scenario, more func(scenario.Scenario, result.Result) bool) error {
	all = slices.DeleteFunc(all, func(sc scenario.Scenario) bool {
		return len(sc.Faults) > 0 && !a.Shard.has(sc) || !a.canDo(a.plan, sc.Faults...)
	})
	if len(all) == 0 {
		return nil
	}
	st := a.begin(name, a.plan, len(all))
	for i, sc := range all {
		if a.timeToShrink() {
			a.cutShort = true
			return nil
		}
		res, err := a.try(ctx, st, i, sc, result.KeepHistory)
		if err != nil {
			return err
		}
		if len(sc.Faults) > 0 {
			a.aimedRuns, a.idleRuns = a.aimedRuns+1, a.idleRuns+min(res.Unfired, 1)
		}
		if more != nil && !more(sc, res) {
			break
		}
	}
	return nil
}

// inTurn has buyers come one after the other, and takes the turns of a buy from that.
func (a *appSearch) inTurn(ctx context.Context) error {
	base := a.plan.base
	all := []scenario.Scenario{generate.InTurn(base, generate.Rival), generate.InTurn(base, generate.Neighbour), generate.BackAgain(base)}
	if a.control.App.UniqueOrders {
		all = append(all, generate.SameOrder(all[0]), generate.SameOrder(all[1]))
	}
	var left int
	err := a.tryEach(ctx, "plain buys", all, func(sc scenario.Scenario, res result.Result) bool {
		if sc.Workload.Stock == 1 {
			a.shop, left = generate.NewShop(base, res.History)
		}
		return true
	})
	if left > 0 {
		a.skip(fmt.Sprintf("%d turns in the middle of a buy: it has too many", left))
	}
	return err
}

func (a *appSearch) holds(ctx context.Context) error {
	cases := [][]scenario.Scenario{a.shop.Holds(generate.Rival), a.shop.Holds(generate.Neighbour), a.shop.Overlaps()}
	if a.control.App.UniqueOrders {
		var repeats []scenario.Scenario
		for _, sc := range cases[0] {
			repeats = append(repeats, generate.SameOrder(sc))
		}
		cases = append(cases, repeats)
	}
	for _, all := range cases {
		unsold := 0
		err := a.tryEach(ctx, "held turns", all, func(_ scenario.Scenario, res result.Result) bool {
			if res.Stats.Sold == 0 {
				unsold++
			}
			return true
		})
		if unsold > len(all)/2 {
			a.doubts[result.Trouble{Text: "neither buyer was sold anything while a turn was held"}] += unsold
		}
		if err != nil || a.isOver() {
			return err
		}
	}
	return nil
}

// rivalOf is the request of the second buyer.
func rivalOf(h *history.History) (*timeline.Timeline, timeline.Request) {
	tl := timeline.ReadAll(h)
	if requests := tl.Requests(); len(requests) > 1 {
		return tl, requests[1]
	}
	return tl, timeline.Request{Buy: &timeline.Buy{Call: timeline.Call{Reply: timeline.None}}}
}

// refusals sits out a rival's wait for the lock, which takes real time. So it
// tries further turns only if the rival does more than give up.
func (a *appSearch) refusals(ctx context.Context) error {
	defer func() { a.wantsSale = false }()
	for _, rival := range []string{generate.Rival, generate.Neighbour} {
		var answered, goesOn, deletes bool
		err := a.tryEach(ctx, "refusals", a.shop.Refusals(rival, false), func(sc scenario.Scenario, res result.Result) bool {
			tl, r := rivalOf(res.History)
			if len(tl.Faults) == 0 || r.Asks == nil {
				return len(tl.Faults) == 0
			}
			worked := r.Holds == nil && r.Work != nil && tl.Detail(r.Work[len(r.Work)-1]).Sent > tl.Detail(r.Asks[0]).Sent && r.Outcome != timeline.NotSold
			goesOn, answered = goesOn || worked || r.Outcome == timeline.Sold && r.Holds == nil && !r.Blurred, answered || tl.Time(r.Reply) < tl.Faults[0].Stop
			deletes = tl.Witness != nil && slices.ContainsFunc(tl.Witness.ForeignWrites, func(w timeline.ForeignWrite) bool {
				return tl.Detail(w.Change).Client == rival && tl.Detail(w.Change).Change == history.Deleted
			})
			return goesOn && !a.isOver()
		})
		if err == nil && deletes {
			err = a.tryEach(ctx, "refusals", a.shop.Refusals(rival, true), func(_ scenario.Scenario, res result.Result) bool {
				return !res.Shows(checker.Oversold, checker.Violation)
			})
		}
		if err != nil || a.isOver() || rival == generate.Neighbour || len(a.control.Keys) == 0 {
			return err
		}
		if !answered && !goesOn {
			a.skip(fmt.Sprintf("what a buy does when the lock refuses it: it was still waiting after %s", plain.Duration(min(generate.LongestWait, a.control.TTL*4/5))))
			return nil
		}
	}
	return nil
}

// errors follows up the first fault under which a buy sold without the lock.
func (a *appSearch) errors(ctx context.Context) error {
	var unlocked []nemesis.Fault
	err := a.tryEach(ctx, "failed turns", a.shop.Errors(), func(sc scenario.Scenario, res result.Result) bool {
		if res.Shows(checker.UnlockedSale, checker.Warning) {
			unlocked = append(unlocked, sc.Faults...)
		}
		return !a.isOver()
	})
	if err != nil || unlocked == nil || a.isOver() {
		return err
	}
	return a.tryEach(ctx, "pairs", a.shop.Unlocked(unlocked[0]), func(scenario.Scenario, result.Result) bool { return !a.isOver() })
}

// skipping runs a stage whose buyers sleep through a lease.
func (a *appSearch) skipping(stage func() error) error {
	a.plan.skips = true
	defer func() { a.plan.skips = false }()
	return stage()
}

func (a *appSearch) leases(ctx context.Context) error {
	untilHarm := func(_ scenario.Scenario, res result.Result) bool { return len(res.Harms()) == 0 }
	if err := a.tryEach(ctx, "lost keys", a.shop.Losses(), untilHarm); err != nil || a.control.App.Lease == 0 {
		return err
	}
	return a.skipping(func() error {
		overtaken := false
		err := a.tryEach(ctx, "expired leases", a.shop.Pauses(), func(sc scenario.Scenario, res result.Result) bool {
			_, r := rivalOf(res.History)
			overtaken = overtaken || r.Holds != nil
			return untilHarm(sc, res)
		})
		if err != nil {
			return err
		}
		if !overtaken && a.Shard.Count == 0 {
			a.skip("a lease that runs out: shortening the keys' TTLs did not let a rival in")
		}
		return a.tryEach(ctx, "expired leases", a.shop.LateReleases(), func(scenario.Scenario, result.Result) bool { return !a.isOver() })
	})
}

// restartTime is what the default search spends on starting copies that it has killed.
const restartTime = 5 * time.Second

func (a *appSearch) crashes(ctx context.Context) error {
	all := a.shop.Crashes()
	if most := int(max(restartTime/a.control.App.Startup, 1)); !a.open && most < len(all) {
		a.skip(fmt.Sprintf("a crash at %d of the turns: a copy takes %s to start, so give a --budget for them", len(all)-most, plain.Duration(a.control.App.Startup)))
		all = all[:most]
	}
	return a.skipping(func() error {
		return a.tryEach(ctx, "crashes", all, func(scenario.Scenario, result.Result) bool { return !a.isOver() })
	})
}

func (a *appSearch) crowds(ctx context.Context) error {
	allowed := a.allowance(0.6, 3)
	st := a.begin("crowds", a.plan, 0)
	for i := 0; allowed.covers(i) && a.failing() == 0; i++ {
		if _, err := a.try(ctx, st, i, a.shop.Crowd(a.Seed+a.Shard.nth(i)), result.KeepNothing); err != nil {
			return err
		}
	}
	return nil
}

// failovers comes last, and makes one run, since the copies keep their servers and a node takes one election.
func (a *appSearch) failovers(ctx context.Context) error {
	if a.plan.base.Topology == "" {
		return nil
	}
	return a.tryEach(ctx, "topology faults", a.shop.Failovers(), func(scenario.Scenario, result.Result) bool { return false })
}

// explained drops the findings that say less than another: harm with no known cause, beside the same harm with one.
func explained(all []*candidate) []*candidate {
	return slices.DeleteFunc(slices.Clone(all), func(c *candidate) bool {
		return slices.ContainsFunc(all, func(other *candidate) bool {
			vaguer := c.Fix == "" && other.Fix != "" && c.Anomaly == other.Anomaly && c.Severity == other.Severity
			// The same mistake, seen before it had done its harm.
			return vaguer || c.CauseID == other.CauseID && c.Anomaly != checker.Oversold && other.Anomaly == checker.Oversold && other.Severity.AtLeast(c.Severity)
		})
	})
}

// appGaps says what the verdict on an application is silent about.
func (s *search) appGaps(add func(missing bool, what, why, how string)) {
	a := s.control.App
	add(!a.SeesStock, "links", "no request to the stock's database was seen, so none could be held or failed, and most mistakes need that",
		`name the database under "links"`)
	add(!a.UniqueOrders, "orders", "no order was sent twice", `say "unique-orders: true" in the file, if an order must sell once`)
	add(s.control.NoWitness != "", "witness", s.control.NoWitness, "have the application take its lock on {redis}, and release it with each buy")
	add(s.control.NoWitness == "" && a.Lease == 0, "lease", "the lock's key has no TTL, so no lease ran out, and a crash may leave it taken for ever", "give the key a TTL")
	add(true, "lock", "the lock's own renewal, waiting and retries met only a few faults", "lockrig verify --exec ADAPTER")
}
