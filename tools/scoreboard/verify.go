package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/internal/catalog"
	"github.com/lockrig/lockrig/internal/result"
	"github.com/lockrig/lockrig/internal/scenario"
)

const (
	// replayTries is how often a violation's counterexample may miss before it counts as not repeating.
	replayTries = 3
	// steadyReplays is how often in a row any other has to repeat, which leaves out most races.
	steadyReplays = 2
	// replayWidth is how many replays go on at once. Each mostly waits for leases to pass.
	replayWidth = 3
)

// A verifier drives the lockrig program, as a user would.
type verifier struct{ lockrig, out string }

func (v verifier) verify(ctx context.Context, t target) error {
	args := []string{"verify", "--nodes", t.servers, "--out", filepath.Join(v.out, t.ID, t.servers)}
	if t.isTopology() {
		args[1] = "--topology"
	}
	if t.Exec != "" {
		args = append(args, "--exec")
	}
	verified, state, err := v.call(ctx, append(args, t.subject())...)
	if err != nil {
		return err
	}
	log.Printf("%s: %s after %d runs, in %v and %v of CPU", t, verified.Verdict, verified.Runs,
		verified.Tried.Elapsed.Round(time.Second), (state.UserTime() + state.SystemTime()).Round(time.Second))
	r := record{
		Lock: verified.Lock, Server: verified.Server, Verdict: verified.Verdict, Runs: verified.Runs,
		Doubts: verified.Doubts, TTL: cmp.Or(verified.TTL, scenario.DefaultTTL).String(),
	}
	if builtIn, ok := catalog.Find(t.ID); ok && t.Exec == "" {
		r.Lock += " " + builtIn.Version
	}
	var own []result.Finding
	seen := map[checker.Kind]bool{}
	for _, f := range verified.Findings {
		switch {
		case seen[f.Kind()]:
		case f.Severity == checker.Limit:
			r.Limits = append(r.Limits, finding{kind: kindOf(f.Finding), Cause: f.Cause})
		case f.Severity == checker.Violation || f.Avoidable == checker.Avoidable:
			own = append(own, f)
		}
		seen[f.Kind()] = true
	}
	r.Findings = make([]finding, len(own))
	scenarios := make([][]byte, len(own))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(replayWidth)
	for i, f := range own {
		group.Go(func() (err error) {
			r.Findings[i], scenarios[i], err = v.confirm(ctx, t, f)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	files := map[string][]byte{}
	for i, f := range r.Findings {
		if f.Counterexample != "" {
			files[f.Counterexample] = scenarios[i]
		}
	}
	return t.keep(r, files)
}

// subject is how a command line names the lock.
func (l library) subject() string {
	if l.Exec != "" {
		return l.Exec
	}
	return l.ID
}

// confirm replays a finding's scenario, and returns its text if that shows the finding again.
func (v verifier) confirm(ctx context.Context, t target, found result.Finding) (finding, []byte, error) {
	f := finding{kind: kindOf(found.Finding), Cause: found.Cause, Simulated: strings.HasSuffix(found.Replay, "--engine sim")}
	s, err := scenario.Load(found.Scenario)
	if err != nil {
		return f, nil, err
	}
	rounds, tries := steadyReplays, 1
	if f.Severity == checker.Violation {
		rounds, tries = 1, replayTries
	}
	for range rounds {
		if repeats, err := v.repeats(ctx, t, f, found.Scenario, tries); err != nil || !repeats {
			return f, nil, err
		}
	}
	f.Counterexample = filepath.Base(found.Scenario)
	// The further lines are a crashed adapter's log, with this machine's paths.
	s.About, _, _ = strings.Cut(s.About, "\n")
	text, err := s.YAML()
	return f, text, err
}

// repeats reports whether a scenario shows the finding within so many tries.
func (v verifier) repeats(ctx context.Context, t target, f finding, file string, tries int) (bool, error) {
	for range tries {
		replayed, err := v.replay(ctx, t, f, file)
		if err != nil || f.isIn(replayed) {
			return err == nil, err
		}
	}
	return false, nil
}

func (f finding) isIn(r result.Result) bool {
	return slices.ContainsFunc(r.Findings, func(shown result.Finding) bool { return kindOf(shown.Finding) == f.kind })
}

func (v verifier) replay(ctx context.Context, t target, f finding, file string, flags ...string) (result.Result, error) {
	out, err := os.MkdirTemp("", "scoreboard")
	if err != nil {
		return result.Result{}, err
	}
	defer func() { _ = os.RemoveAll(out) }()
	args := append([]string{"run", file, "--out", out}, flags...)
	if t.Exec != "" {
		args = append(args, "--exec", t.Exec)
	}
	if f.Simulated {
		args = append(args, "--engine", "sim")
	}
	replayed, _, err := v.call(ctx, args...)
	return replayed, err
}

// call runs lockrig to a verdict, whichever it is.
func (v verifier) call(ctx context.Context, args ...string) (result.Result, *os.ProcessState, error) {
	var complaints bytes.Buffer
	cmd := exec.CommandContext(ctx, v.lockrig, append(args, "--json")...)
	cmd.Stderr = &complaints
	output, err := cmd.Output()
	var verified result.Result
	if ctx.Err() != nil {
		return verified, nil, ctx.Err()
	}
	if json.Unmarshal(output, &verified) != nil ||
		!slices.Contains([]checker.Verdict{checker.Pass, checker.Fail, checker.Inconclusive}, verified.Verdict) {
		return verified, nil, fmt.Errorf("lockrig %s gave no verdict (%v)\n%s", args[0], err, &complaints)
	}
	return verified, cmd.ProcessState, nil
}
