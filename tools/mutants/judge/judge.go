// Package judge searches each mutant, and holds the result against what the list says of it.
package judge

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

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
// with status 1 unless the harmful ones are all caught and the others all pass.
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
	undecided ruling = "UNDECIDED"
)

func judgeAll(runner *run.Runner, factories map[string]lock.Factory) error {
	const row = "%-42s %-9s %5v  %s\n"
	fmt.Printf(row, "MUTANT", "RESULT", "RUNS", "HOW")
	count := map[ruling]int{}
	for _, m := range mutation.All() {
		if factories[m.Name] == nil {
			continue
		}
		res, err := verify(runner, m, factories[m.Name])
		if err != nil {
			return fmt.Errorf("%s: %w", m.Name, err)
		}
		r, how := rule(m, res)
		count[r]++
		fmt.Printf(row, m.Name, r, res.Runs, how)
	}
	fmt.Printf("\n%d caught, %d harmless, %d survived, %d accused, %d undecided\n",
		count[caught], count[harmless], count[survived], count[accused], count[undecided])
	if wrong := len(factories) - count[caught] - count[harmless]; wrong > 0 {
		return fmt.Errorf("the search is wrong about %d of %d mutants", wrong, len(factories))
	}
	return nil
}

// verify is the default simulated search, stopped at its first violation.
func verify(runner *run.Runner, m mutation.Mutant, factory lock.Factory) (result.Result, error) {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	outcome, err := search.Verify(ctx, runner, run.InProcess(m.Name, factory), search.Options{
		Engine: run.Sim, Nodes: m.Nodes,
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
	at := slices.IndexFunc(res.Findings, func(f result.Finding) bool { return f.Severity == checker.Violation })
	if at >= 0 {
		how := fmt.Sprintf("%s:%s", res.Findings[at].Anomaly, res.Findings[at].Trigger)
		if m.Harmless != "" {
			return accused, how + ": " + res.Findings[at].Summary
		}
		return caught, how
	}
	switch {
	case res.Verdict != checker.Pass:
		return undecided, strings.Join(res.Doubts, "; ")
	case m.Harmless == "":
		return survived, warnings(res)
	}
	return harmless, m.Harmless + " " + warnings(res)
}

func warnings(res result.Result) string {
	var anomalies []string
	for _, f := range res.Findings {
		if f.Severity == checker.Warning {
			anomalies = append(anomalies, string(f.Anomaly))
		}
	}
	if len(anomalies) == 0 {
		return "(no warning)"
	}
	slices.Sort(anomalies)
	return "(warns of " + strings.Join(slices.Compact(anomalies), ", ") + ")"
}
