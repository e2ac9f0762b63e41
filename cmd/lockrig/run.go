package main

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/catalog"
	"github.com/lockrig/lockrig/internal/outdir"
	"github.com/lockrig/lockrig/internal/result"
	"github.com/lockrig/lockrig/internal/run"
	"github.com/lockrig/lockrig/internal/scenario"
	"github.com/lockrig/lockrig/nemesis"
	"github.com/lockrig/lockrig/span"
)

type player struct {
	setup
	output
	lock  string
	ttls  []time.Duration
	seeds int
	work  span.Spread
	// unsaved says why the history is not on the disk, or not whole.
	unsaved error
}

const (
	defaultSeeds = 20
	mostRuns     = 1_000_000
)

func runCommand() *cobra.Command {
	p := &player{}
	cmd := &cobra.Command{
		Use:   "run SCENARIO",
		Short: "Run one scenario: a built-in name or a YAML file",
		Example: `  lockrig run flash-sale --lock flawed/none
  lockrig run flash-sale --app shop.yaml
  lockrig run wrong-release --engine sim
  lockrig run lockrig-out/redsync/double-holder.yaml --lock reference
  lockrig run ttl-dilemma --engine sim --ttl 100ms..10s --work 'lognormal 100ms..2s'`,
		Args:              one("a scenario's name or file"),
		ValidArgsFunction: cobra.FixedCompletions(scenario.BuiltIn(), cobra.ShellCompDirectiveDefault),
		RunE:              p.run,
	}
	cmd.Flags().StringVar(&p.lock, "lock", "", "use this `LOCK` and not the scenario's")
	_ = cmd.RegisterFlagCompletionFunc("lock", cobra.FixedCompletions(catalog.Names(), cobra.ShellCompDirectiveNoFileComp))
	p.setup.register(cmd, "where to run (default: live)")
	parsedFlag(cmd, "ttl", "DURATION", "the lease; a list (1s,5s) or a range (100ms..10s) repeats the run for each",
		func(text string) (err error) {
			p.ttls, err = span.Durations(text)
			return err
		})
	cmd.Flags().IntVar(&p.seeds, "seeds", 0, "repeat the run with `N` seeds for each TTL (default: 1, or 20 for several TTLs)")
	parsedFlag(cmd, "work", "DISTRIBUTION", "work times: 100ms, 50ms..200ms, 'exp 100ms' or 'lognormal MEDIAN..P99'",
		func(text string) (err error) {
			p.work, err = span.ParseSpread(text)
			return err
		})
	p.output.register(cmd, checker.Limit)
	return cmd
}

func (p *player) run(cmd *cobra.Command, args []string) error {
	req, err := p.request(cmd, args[0])
	if err != nil {
		return err
	}
	if err := p.root().Check(); err != nil {
		return err
	}
	dir := p.root().Sub(stem(args[0]))
	text, err := req.Scenario.YAML()
	if err == nil && args[0] == "-" {
		// Standard input cannot be read again, and the replay command needs a file to name.
		req.Scenario.Name, err = dir.Save("scenario", ".yaml", text)
	}
	if err != nil {
		return err
	}
	runner := run.New(p.servers)
	var res result.Result
	if len(p.ttls) > 1 || p.seeds > 1 {
		res, err = p.repeat(cmd, runner, req)
	} else {
		res, err = p.once(cmd, runner, req, dir)
	}
	req.Lock.Close()
	untidy := tidyUp(cmd, runner)
	if err != nil && (res.Runs == 0 || cmd.Context().Err() == nil) {
		return errors.Join(err, untidy)
	}
	res.Decide(p.failOn)
	res.Lock, res.Scenario, res.Engine = req.Lock.Name, args[0], string(req.Engine)
	if !slices.Contains(scenario.BuiltIn(), req.Scenario.Name) {
		for i := range res.Findings {
			res.Findings[i].Scenario, res.Findings[i].Counterexample = req.Scenario.Name, string(text)
		}
	}
	if err := p.emitDespite(errors.Join(p.unsaved, untidy), cmd.OutOrStdout(), res, req.Lock.Label, dir); err != nil {
		return err
	}
	return p.finish(cmd.OutOrStdout())
}

// stem is a file's name without its folder and its ending.
func stem(path string) string { return strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)) }

// request loads the scenario and lets the flags override it.
func (p *player) request(cmd *cobra.Command, name string) (req run.Request, err error) {
	if err := p.validate(cmd); err != nil {
		return req, err
	}
	var s scenario.Scenario
	if name == "-" {
		s, err = scenario.Read(cmd.InOrStdin(), "standard input")
	} else {
		s, err = scenario.Load(name)
	}
	if err != nil {
		return req, err
	}
	s.Topology = cmp.Or(p.topology, s.Topology)
	if s.Nodes = cmp.Or(p.nodes, s.Nodes); len(p.ttls) > 0 {
		s.TTL = p.ttls[0]
	}
	if cmd.Flags().Changed("seed") {
		s.Seed = p.seed
	}
	if cmd.Flags().Changed("work") {
		var ok bool
		if s.Workload, ok = s.Workload.WithWork(p.work); !ok {
			return req, errors.New("--work does not go with a script, whose steps give their own times")
		}
	}
	req = run.Request{Scenario: s, Engine: cmp.Or(p.engine, run.Live), Keep: result.KeepHistory}
	switch {
	case cmd.Flags().Changed("seeds") && (p.seeds < 1 || p.seeds > mostRuns/max(len(p.ttls), 1)):
		err = fmt.Errorf("--seeds must be at least 1, and make at most %d runs", mostRuns)
	case cmd.Flags().Changed("app"):
		req.Lock, err = p.openApp(cmd)
		req.Scenario.Topology = cmp.Or(p.topology, s.Topology)
		// A paused copy's timers stand still, so skipping its lease changes nothing.
		req.SkipAhead = slices.ContainsFunc(s.Faults, func(f nemesis.Fault) bool { return f.Do == nemesis.Pause })
	case p.exec != "" && p.lock != "":
		err = errors.New("--exec and --lock exclude each other: each names the lock")
	case p.exec != "":
		req.Lock = run.Adapter(p.exec)
	case p.lock == "" && s.Lock == "":
		err = fmt.Errorf("%s names no lock: give --lock, --exec or --app", s.Name)
	default:
		if req.Lock, err = run.BuiltIn(cmp.Or(p.lock, s.Lock)); err != nil && p.lock == "" {
			err = fmt.Errorf("%s: lock: %w", s.Name, err)
		}
	}
	return req, err
}

func (p *player) once(cmd *cobra.Command, runner *run.Runner, req run.Request, dir outdir.Dir) (result.Result, error) {
	file := dir.Spool("history", ".jsonl")
	if req.Engine == run.Live {
		req.Stream = file // so that it outlasts whatever ends lockrig
	}
	r, err := runner.Play(cmd.Context(), req)
	if req.Stream == nil && r.History != nil {
		err = errors.Join(err, history.Write(file, r.History))
	}
	p.unsaved = file.Close()
	if r.History == nil && err != nil {
		return result.Result{}, err
	}
	if r.Missed = p.missed(cmd, req, r); r.History != nil && p.unsaved == nil {
		r.HistoryPath = file.Name()
	}
	for i := range r.Findings {
		r.Findings[i].Seed, r.Findings[i].Replay = req.Scenario.Seed, p.again(cmd, req)
		r.Findings[i].ReplayNeeds = p.variables
	}
	return r, err
}

// missed lists what a scenario expects and a run of it, as it stands, did not show.
// A scenario that names no lock was saved for whichever lock it is given.
func (p *player) missed(cmd *cobra.Command, req run.Request, res result.Result) (missed []string) {
	s := req.Scenario
	if s.Lock != "" && (s.Lock != req.Lock.Name || !req.Lock.Listed) ||
		slices.ContainsFunc([]string{"ttl", "nodes", "work"}, cmd.Flags().Changed) {
		return nil
	}
	for _, expected := range s.Expect {
		if !res.Shows(expected.Anomaly, expected.Severity) {
			missed = append(missed, expected.String())
		}
	}
	return missed
}

// again is the command that repeats one run.
func (p *player) again(cmd *cobra.Command, req run.Request) string {
	var more []string
	for _, name := range []string{"lock", "nodes", "work"} {
		if flag := cmd.Flags().Lookup(name); flag.Changed {
			more = append(more, "--"+name, flag.Value.String())
		}
	}
	if len(p.ttls) > 0 {
		more = append(more, "--ttl", req.Scenario.TTL.String())
	}
	if cmd.Flags().Changed("seed") || req.Scenario.Seed != 0 {
		more = append(more, "--seed", strconv.FormatInt(req.Scenario.Seed, 10))
	}
	return p.replay(req.Scenario.Name, req.Engine, more...)
}

func (p *player) repeat(cmd *cobra.Command, runner *run.Runner, req run.Request) (result.Result, error) {
	s, _, err := runner.Resolve(cmd.Context(), req.Lock, req.Scenario, req.Engine)
	if err != nil {
		return result.Result{}, err
	}
	ttls := p.ttls
	if len(ttls) == 0 {
		ttls = []time.Duration{s.TTL}
	}
	res, err := runner.Repeat(cmd.Context(), req, ttls, cmp.Or(p.seeds, defaultSeeds),
		func(one run.Request) string { return p.again(cmd, one) })
	if err != nil {
		return result.Result{}, err
	}
	return res, nil
}
