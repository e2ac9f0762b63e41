package search

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/internal/catalog"
	"github.com/lockrig/lockrig/internal/result"
	"github.com/lockrig/lockrig/internal/run"
	"github.com/lockrig/lockrig/internal/scenario"
	"github.com/lockrig/lockrig/lock"
	"github.com/lockrig/lockrig/nemesis"
)

// keepStages leaves a search only the stages with these names.
func keepStages(s *search, names ...string) *search {
	s.stages = slices.DeleteFunc(s.stages, func(st *stage) bool { return !slices.Contains(names, st.name) })
	return s
}

// given is a stage whose cases are these, and due.
func given(name string, p *plan, cases ...scenario.Scenario) *stage {
	return &stage{name: name, plan: p, cases: only(func() []scenario.Scenario {
		for i := range cases {
			cases[i].Lock, cases[i].Nodes, cases[i].TTL = p.base.Lock, p.base.Nodes, p.base.TTL
		}
		return cases
	})}
}

func parse(t testing.TB, script, faults string) scenario.Scenario {
	sc, err := scenario.Read(strings.NewReader("workload: {script: {"+script+"}}\nfaults: ["+faults+"]"), "test")
	require.NoError(t, err)
	return sc
}

const lateRelease = "A: [acquire, work 1.2ttl, after B acquires, release], B: [after A acquires, sleep 1.1ttl, poll, after A finishes, release]"

func TestABudgetIsSpentOnlyAfterAllThatIsDue(t *testing.T) {
	t.Parallel()
	for budget, want := range map[time.Duration][]string{0: {"first 0", "second 0"}, time.Minute: {"first 0", "second 0", "first 1", "first 2"}} {
		s := newSearch(newRunner(t, ""), builtIn(t, "reference"), Options{Engine: run.Sim, Budget: budget, Jobs: 1})
		p, sc := s.newPlan(run.Sim, 0, nil), script("acquire")
		first, second := given("first", p), given("second", p, sc)
		first.cases = func() (due, spare []scenario.Scenario) { return []scenario.Scenario{sc}, []scenario.Scenario{sc, sc} }
		var order []string
		for _, st := range []*stage{first, second} {
			st.saw = func(i int, _ scenario.Scenario, _ result.Result) []scenario.Scenario {
				order = append(order, st.name+" "+string(rune('0'+i)))
				return nil
			}
		}
		s.stages = []*stage{first, second}
		out, err := s.verify(t.Context())
		require.NoError(t, err)
		assert.Equal(t, want, order)
		assert.Equal(t, checker.Pass, out.Verdict)
		assert.Equal(t, budget == 0, len(out.Tried.Skipped) == 1, out.Tried.Skipped)
	}
}

func TestElectionsComeBeforeTheOrdinaryFaults(t *testing.T) {
	s := newSearch(nil, builtIn(t, "reference"), Options{Topology: nemesis.Sentinel, Budget: time.Hour})
	var names []string
	for _, st := range s.stages {
		if st.isApplicable() {
			names = append(names, st.name)
		}
	}
	assert.Equal(t, []string{"timers", "scripts", "stories", "topology faults", "single faults"}, names)
}

func TestTheTimeLeftIsThatOfTheWholeSearch(t *testing.T) {
	s := newSearch(nil, builtIn(t, "reference"), Options{Jobs: 1, Progress: func(Progress) {}})
	p := &plan{engine: run.Live}
	s.stages = []*stage{
		{plan: p, stageState: stageState{opened: true, due: 12, ended: 10}},
		{plan: p, guess: func() int { return 5 }, slow: 2 * time.Second},
		{plan: p, guess: func() int { return 100 }, applies: func() bool { return false }},
	}
	s.pace.spent[run.Live], s.pace.runs[run.Live] = 10*time.Second, 10
	assert.Equal(t, 17*time.Second, s.timeLeft())
}

func TestASetUpErrorLateInASearchKeepsWhatWasFound(t *testing.T) {
	t.Parallel()
	for name, fails := range map[string]bool{"flawed/plain-del": true, "reference": false} {
		entry, _ := catalog.Find(name)
		var broken atomic.Bool
		l := run.InProcess(name, func(env lock.Env) (lock.Locker, error) {
			if broken.Load() {
				return nil, errors.New("already running")
			}
			return entry.Factory(env)
		})
		s := newSearch(newRunner(t, "embedded"), l, Options{Engine: run.Live})
		p := s.newPlan(run.Live, 0, nil)
		first := given("first", p, parse(t, lateRelease, ""))
		first.saw = func(int, scenario.Scenario, result.Result) []scenario.Scenario {
			broken.Store(true)
			return nil
		}
		s.stages = []*stage{first, given("second", p, script("acquire"))}
		out, err := s.verify(t.Context())
		if !fails {
			require.ErrorContains(t, err, "already running")
			continue
		}
		require.NoError(t, err)
		assert.Equal(t, checker.Fail, out.Verdict)
		assert.Contains(t, strings.Join(out.Notes, "\n"), "a set-up error ended the search early: the lock did not start: already running")
	}
}

// guardedDelete deletes without looking, but only while its own timer says that the lease runs.
var guardedDelete lock.Factory = func(env lock.Env) (lock.Locker, error) {
	entry, _ := catalog.Find("flawed/plain-del")
	inner, err := entry.Factory(env)
	return guarded{inner, env.TTL}, err
}

type guarded struct {
	lock.Locker
	ttl time.Duration
}

type guardedLease struct {
	lock.Lease
	until time.Time
}

func (g guarded) TryAcquire(ctx context.Context, name string) (lock.Lease, error) {
	until := time.Now().Add(g.ttl * 9 / 10)
	lease, err := g.Locker.TryAcquire(ctx, name)
	return guardedLease{lease, until}, err
}

func (l guardedLease) Release(ctx context.Context) error {
	if time.Now().After(l.until) {
		return lock.ErrNotHeld
	}
	return l.Lease.Release(ctx)
}

// heldRelease has even a guarded delete land on a rival's key.
func heldRelease(t testing.TB) scenario.Scenario {
	return parse(t, "A: [acquire, work 0.1ttl, release], B: [after fault, sleep 1ttl, poll, after A finishes, release]",
		"{do: hold-request, client: A, call: release, until: rival-granted}")
}

func TestASkipsArtefactDoesNotHideTheSameBugUnderAnotherTrigger(t *testing.T) {
	t.Parallel()
	held := heldRelease(t)
	for name, cases := range map[string][]scenario.Scenario{"artefact": {parse(t, lateRelease, "")}, "both": {parse(t, lateRelease, ""), held}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSearch(newRunner(t, "embedded"), run.InProcess("guarded", guardedDelete), Options{Engine: run.Live})
			s.stages = []*stage{given("cases", s.newPlan(run.Live, time.Second, nil), cases...)}
			s.stages[0].skips = true
			out, err := s.verify(t.Context())
			require.NoError(t, err)
			if name == "artefact" {
				assert.Equal(t, checker.Pass, out.Verdict, out.Doubts)
				assert.Contains(t, strings.Join(out.Notes, "\n"), "put down to the lock's own timers")
				return
			}
			require.Equal(t, checker.Fail, out.Verdict, "%+v", out)
			assert.Equal(t, "hold-request@release", out.Findings[0].Trigger)
		})
	}
}

func TestFailFastGoesOnPastARace(t *testing.T) {
	t.Parallel()
	s := newSearch(newRunner(t, ""), builtIn(t, "flawed/get-then-set"), Options{Engine: run.Sim, FailFast: true, Jobs: 1})
	s.stages = []*stage{given("cases", s.newPlan(run.Sim, 0, nil),
		parse(t, "A: [acquire, work 0.3ttl], B: [acquire, work 0.3ttl]", ""),
		parse(t, "A: [acquire, work 0.3ttl], B: [after fault, acquire, work 0.3ttl]", "{do: hold-request, client: A, call: acquire, command: 2, until: rival-granted}"),
	)}
	out, err := s.verify(t.Context())
	require.NoError(t, err)
	require.Len(t, out.Findings, 1)
	assert.Equal(t, "hold-request@acquire", out.Findings[0].Trigger)
	assert.Equal(t, "none", s.candidates[0].Trigger, "the race was seen first")
}

func TestACounterexampleIsOrderedByFaultsAndEvents(t *testing.T) {
	t.Parallel()
	out, err := Verify(t.Context(), newRunner(t, ""), builtIn(t, "flawed/get-then-set"), Options{Engine: run.Sim, TTL: scenario.DefaultTTL})
	require.NoError(t, err)
	assert.Contains(t, out.Findings[0].Counterexample, "do: hold-request")
}

func TestAFindingThatComesToNothingDisplacesNoOther(t *testing.T) {
	t.Parallel()
	s := newSearch(newRunner(t, "embedded"), run.InProcess("guarded", guardedDelete), Options{Engine: run.Live})
	s.stages = []*stage{given("cases", s.newPlan(run.Live, time.Second, nil), parse(t, lateRelease, ""), heldRelease(t))}
	s.stages[0].skips = true
	isArtefact := func(c *candidate) bool { return len(c.scenario.Faults) == 0 && c.Severity == checker.Violation }
	s.sift = func(all []*candidate) []*candidate {
		return slices.DeleteFunc(slices.Clone(all), func(c *candidate) bool { return !isArtefact(c) && slices.ContainsFunc(all, isArtefact) })
	}
	out, err := s.verify(t.Context())
	require.NoError(t, err)
	require.True(t, slices.ContainsFunc(s.candidates, isArtefact))
	require.Equal(t, checker.Fail, out.Verdict, "%+v", out)
	assert.Equal(t, "hold-request@release", out.Findings[0].Trigger)
}
