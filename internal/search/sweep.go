package search

import (
	"math/rand/v2"
	"slices"

	"github.com/lockrig/lockrig/internal/result"
	"github.com/lockrig/lockrig/internal/run"
	"github.com/lockrig/lockrig/internal/scenario"
	"github.com/lockrig/lockrig/internal/search/generate"
	"github.com/lockrig/lockrig/nemesis"
)

// A sweep makes the stages of one plan for a lock. Each is made from what the earlier ones showed.
type sweep struct {
	*search
	plan *plan
	// aims has a place for each script and story. Once that has run, it gives the cases with a fault at its commands.
	aims []func(generate.Known) (cases, repeats []scenario.Scenario)
	// ordered has them all, in the order to try them.
	ordered []scenario.Scenario
}

// A lock on one node has about this many scripts and single faults.
const usualScripts, usualSingles = 20, 300

// pinnedScripts is how many scripts are simulated twice, to see whether a seed fixes what the lock does.
const pinnedScripts = 8

// isWorthSweeping is false of a lock that does not work, unless runs are cheap.
func (w *sweep) isWorthSweeping() bool {
	return w.plan.control.Granted && (w.plan.control.Unproven == "" || w.plan.engine == run.Sim)
}

func (w *sweep) canRun(sc scenario.Scenario) bool {
	return w.canDo(w.plan, sc.Faults...) && (!w.plan.skips || !generate.RestsOnTimers(sc, w.plan.control.Profile))
}

// scripts records the scripts without faults, and aims a fault at each command that they show.
func (w *sweep) scripts() *stage {
	p := w.plan
	var all []generate.Script
	st := &stage{name: "scripts", plan: p, unsharded: true, pinned: pinnedScripts, guess: func() int { return usualScripts }}
	st.cases = only(func() (plain []scenario.Scenario) {
		all = slices.DeleteFunc(generate.Scripts(p.control.Profile, p.base.Nodes),
			func(s generate.Script) bool { return !w.canRun(s.Plain(p.base)) })
		if !p.control.Granted {
			// There is nothing to aim at, but the probe can still tell why.
			all = all[:1]
		} else if w.lock.ReusesProcesses() {
			all, st.fresh = slices.Insert(all, 0, generate.FirstTokens(p.control.Profile)), 1
		}
		w.aims = slices.Grow(w.aims, len(all))[:len(all)]
		for _, script := range all {
			plain = append(plain, script.Plain(p.base))
		}
		return plain
	})
	st.saw = func(i int, _ scenario.Scenario, res result.Result) []scenario.Scenario {
		if w.isWorthSweeping() {
			w.aims[i] = func(known generate.Known) (_, _ []scenario.Scenario) {
				return all[i].Singles(p.base, res.History, known)
			}
		}
		return nil
	}
	return st
}

// opening sweeps the plainest script for the commonest bugs, before the others have started their processes.
func (w *sweep) opening() *stage {
	p := w.plan
	var plainest generate.Script
	st := &stage{name: "likeliest faults", plan: p, optional: true, unsharded: true}
	st.cases = only(func() []scenario.Scenario {
		if plainest = generate.Scripts(p.control.Profile, p.base.Nodes)[0]; !w.isWorthSweeping() {
			return nil
		}
		return []scenario.Scenario{plainest.Plain(p.base)}
	})
	st.saw = func(_ int, _ scenario.Scenario, res result.Result) []scenario.Scenario {
		cases, _ := plainest.Singles(p.base, res.History, generate.Known{})
		return slices.DeleteFunc(cases, func(sc scenario.Scenario) bool { return !generate.LetsARivalIn(sc) || !w.canRun(sc) })
	}
	return st
}

// aim reads the histories in order, whichever run ended first, since what is new depends on what came before.
func (w *sweep) aim() (cases, repeats []scenario.Scenario) {
	var fresh, again [][]scenario.Scenario
	known, cannotRun := generate.Known{}, func(sc scenario.Scenario) bool { return !w.canRun(sc) }
	for _, aim := range w.aims {
		if aim != nil {
			cases, repeats = aim(known)
			fresh, again = append(fresh, slices.DeleteFunc(cases, cannotRun)), append(again, slices.DeleteFunc(repeats, cannotRun))
		}
	}
	cases, repeats = generate.Order(fresh), generate.Order(again)
	w.ordered, w.aims = slices.Concat(cases, repeats), w.aims[:0]
	return cases, repeats
}

// singles is the stage of the single faults, of which choose says which are due.
func (w *sweep) singles(choose func(cases, repeats []scenario.Scenario) (due, spare []scenario.Scenario)) *stage {
	return &stage{
		name: "single faults", plan: w.plan,
		guess: func() int { return usualSingles * max(w.Nodes, 1) / max(w.Shard.Count, 1) },
		cases: func() (due, spare []scenario.Scenario) {
			due, spare = choose(w.aim())
			for _, sc := range due {
				if len(sc.Faults) > 0 {
					w.aimed[sc.Faults[len(sc.Faults)-1].Do] = true
				}
			}
			return due, spare
		},
	}
}

// pairs adds second faults to singles drawn at random.
func (w *sweep) pairs(draws int) *stage {
	return &stage{
		name: "pairs", plan: w.plan, draws: draws,
		applies: func() bool { return w.aims == nil || len(w.ordered) > 0 },
		draw:    func(i int) scenario.Scenario { return w.ordered[w.random(i).IntN(len(w.ordered))] },
		saw: func(i int, first scenario.Scenario, res result.Result) []scenario.Scenario {
			return slices.DeleteFunc(generate.Pairs(first, res.History, w.random(-i-1)),
				func(sc scenario.Scenario) bool { return !w.canRun(sc) })
		},
	}
}

// storms are contention under random faults, each seed with its own mix of kinds.
func (w *sweep) storms(draws int) *stage {
	p := w.plan
	return &stage{name: "random runs", plan: p, draws: draws, draw: func(i int) scenario.Scenario {
		rng, mix := w.random(i), nemesis.Weather()
		if i%2 == 1 {
			mix = p.stormKinds()
		}
		rng.Shuffle(len(mix), func(a, b int) { mix[a], mix[b] = mix[b], mix[a] })
		sc := generate.Storm(p.base, w.Seed+w.Shard.nth(i)+1, mix[:1+rng.IntN(5)])
		generate.ForKind(sc.Workload.Contention, p.control.Profile)
		if sc.Workload.Threads = p.control.Threads && i%4 == 3; p.skips {
			return generate.WithoutTimers(sc)
		}
		return sc
	}}
}

func (p *plan) stormKinds() []nemesis.Kind {
	return slices.DeleteFunc(nemesis.Kinds(), func(k nemesis.Kind) bool {
		return k.Traits().Once || k == nemesis.ClientClock || p.control.Refuses(k) != nil
	})
}

func (s *search) random(i int) *rand.Rand {
	return rand.New(rand.NewPCG(uint64(s.Seed), uint64(s.Shard.nth(i))))
}
