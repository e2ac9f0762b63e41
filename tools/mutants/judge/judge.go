// Package judge searches each mutant, and holds the result against what the list says of it.
package judge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/internal/engine/live"
	"github.com/lockrig/lockrig/internal/engine/sim"
	"github.com/lockrig/lockrig/internal/result"
	"github.com/lockrig/lockrig/internal/run"
	"github.com/lockrig/lockrig/internal/search"
	"github.com/lockrig/lockrig/lock"
	"github.com/lockrig/lockrig/tools/mutants/mutation"
)

// Main prints a row for each mutant that has a factory. It ends the process
// with status 1 unless the harmful ones are all caught, the others all pass, and each gets its causes.
func Main(factories map[string]lock.Factory) {
	if sim.IsWorker() {
		sim.Main(func(name string) lock.Factory { return factories[name] })
	}
	runner := run.New(live.Config{})
	if err := errors.Join(judgeAll(runner, factories), runner.Close()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// A ruling is how a search compares with the list.
type ruling string

const (
	caught    ruling = "caught"
	harmless  ruling = "harmless"
	survived  ruling = "SURVIVED"
	accused   ruling = "ACCUSED"
	misread   ruling = "MISREAD"
	undecided ruling = "UNDECIDED"
)

func judgeAll(runner *run.Runner, factories map[string]lock.Factory) error {
	const row = "%-42s %-9s %5v  %s\n"
	fmt.Printf(row, "MUTANT", "RESULT", "RUNS", "HOW")
	count := map[ruling]int{}
	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, m := range mutation.All() {
		if factories[m.Name] == nil {
			continue
		}
		group.Go(func() error {
			res, err := verify(runner, m, factories[m.Name])
			if err != nil {
				return fmt.Errorf("%s: %w", m.Name, err)
			}
			r, how := rule(m, res)
			mu.Lock()
			defer mu.Unlock()
			count[r]++
			fmt.Printf(row, m.Name, r, res.Runs, how)
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	fmt.Printf("\n%d caught, %d harmless, %d survived, %d accused, %d misread, %d undecided\n",
		count[caught], count[harmless], count[survived], count[accused], count[misread], count[undecided])
	if wrong := len(factories) - count[caught] - count[harmless]; wrong > 0 {
		return fmt.Errorf("the search is wrong about %d of %d mutants", wrong, len(factories))
	}
	return nil
}

// verify is the default simulated search, stopped at its first violation.
// One run at a time makes that the same violation on any machine.
func verify(runner *run.Runner, m mutation.Mutant, factory lock.Factory) (result.Result, error) {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	outcome, err := search.Verify(ctx, runner, run.InProcess(m.Name, factory), search.Options{
		Engine: run.Sim, Nodes: m.Nodes, Jobs: 1,
		Progress: func(p search.Progress) {
			if p.Failing > 0 {
				stop()
			}
		},
	})
	if errors.Is(err, context.Canceled) {
		err = nil
	}
	return outcome, err
}

func rule(m mutation.Mutant, res result.Result) (ruling, string) {
	r, how := harmless, m.Harmless
	found := causes(res, func(f result.Finding) bool { return f.Avoidable == checker.Avoidable })
	isViolation := func(f result.Finding) bool { return f.Severity == checker.Violation }
	switch at := slices.IndexFunc(res.Findings, isViolation); {
	case at >= 0 && m.Harmless != "":
		return accused, res.Findings[at].Trigger + ": " + res.Findings[at].Summary
	case at >= 0:
		r, how, found = caught, fmt.Sprintf("%s:%s", res.Findings[at].Anomaly, res.Findings[at].Trigger), causes(res, isViolation)
	case res.Verdict != checker.Pass:
		return undecided, strings.Join(res.Doubts, "; ")
	case m.Harmless == "":
		r = survived
	}
	if how += " (" + cmp.Or(found, "no avoidable warning") + ")"; r != survived && found != m.Causes {
		return misread, fmt.Sprintf("%s; the list says %q", how, m.Causes)
	}
	return r, how
}

// causes lists the ids of the chosen findings' causes, in order.
func causes(res result.Result, chosen func(result.Finding) bool) string {
	var ids []string
	for _, f := range res.Findings {
		if chosen(f) {
			ids = append(ids, f.CauseID)
		}
	}
	slices.Sort(ids)
	return strings.Join(slices.Compact(ids), " ")
}
