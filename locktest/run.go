package locktest

import (
	"cmp"
	"strings"
	"testing"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/internal/result"
	"github.com/lockrig/lockrig/internal/run"
	"github.com/lockrig/lockrig/internal/scenario"
	"github.com/lockrig/lockrig/internal/search"
	"github.com/lockrig/lockrig/lock"
	"github.com/lockrig/lockrig/nemesis"
	"github.com/lockrig/lockrig/workload"
)

// A Scenario is one run, written in Go. Its parts mean what they do in a scenario's file.
type Scenario struct {
	Workload workload.Spec
	Faults   []nemesis.Fault
	Storm    *nemesis.Storm
}

// Run plays one scenario against the lock, in the simulator if it can. A
// violation fails the test with its story, and so does a run that shows nothing,
// as when a fault never fires. It returns all the findings, so that the
// test can also insist on a limit or a warning, or on the absence of one.
//
// Of the options, those that steer a search are ignored. As for [Verify], what
// the test does before the call must be safe to do again. In the copies of the
// test binary that do so, an earlier call of Run in the same test returns no
// findings: give each call whose findings are checked a test or subtest of its own.
func Run(t *testing.T, factory lock.Factory, s Scenario, options ...Option) []checker.Finding {
	t.Helper()
	v := newVerifier(t, factory, options)
	if v == nil {
		return nil
	}
	defer v.close(t)
	o := v.options
	res := v.play(t, scenario.Scenario{
		Name: t.Name(), Topology: o.Topology, Nodes: o.Nodes, TTL: o.TTL, Seed: o.Seed, Workload: s.Workload, Faults: s.Faults,
		Storm: s.Storm,
	})
	if !t.Failed() && len(res.Doubts) > 0 {
		t.Errorf("inconclusive: %s", strings.Join(res.Doubts, "\n"))
	}
	findings := make([]checker.Finding, len(res.Findings))
	for i, f := range res.Findings {
		findings[i] = f.Finding
	}
	return findings
}

// play runs a scenario, and fails the test on each violation that is not accepted.
func (v *verifier) play(t *testing.T, s scenario.Scenario) result.Result {
	t.Helper()
	req := run.Request{Lock: v.lock, Scenario: s, Engine: cmp.Or(v.options.Engine, run.Sim), Keep: result.KeepHistory}
	if v.options.Engine == "" && !v.simulates(t, s) {
		req.Engine = run.Live
	}
	res, err := v.runner.Confirmed(t.Context(), req)
	if err != nil {
		t.Fatalf("locktest: %v", err)
	}
	for _, f := range res.Findings {
		if f.Severity == checker.Violation && !search.Accepts(v.options.Accept, f.Anomaly, s.Plan()) {
			t.Error(story(f))
		}
	}
	return res
}

func (v *verifier) simulates(t *testing.T, s scenario.Scenario) bool {
	_, control, err := v.runner.Resolve(t.Context(), v.lock, s, run.Sim)
	return err == nil && control.Admits(s) == nil && !control.Unsimulated()
}
