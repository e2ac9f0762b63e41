package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/internal/catalog"
	"github.com/lockrig/lockrig/internal/run"
	"github.com/lockrig/lockrig/internal/search"
)

type verifier struct {
	setup
	output
	options search.Options
}

// mostJobs bounds the servers and processes that a slip of the hand can start.
const mostJobs = 256

func verifyCommand() *cobra.Command {
	v := &verifier{}
	cmd := &cobra.Command{
		Use:   "verify LOCK...",
		Short: "Search for a way to break each lock",
		Long: `Verify aims faults at every command that a lock sends, one at a time, goes on to pairs
and to random faults, and shrinks what it finds to a scenario that "lockrig run" replays.`,
		Example: `  lockrig verify reference
  lockrig verify flawed/plain-del redsync redislock --engine sim
  lockrig verify --app shop.yaml
  lockrig verify --exec 'python3 adapter.py' --junit lockrig.xml
  lockrig verify redsync --accept wrong-owner-delete:late-request@acquire`,
		ValidArgsFunction: cobra.FixedCompletions(catalog.Names(), cobra.ShellCompDirectiveNoFileComp),
		RunE:              v.run,
	}
	v.setup.register(cmd, "use only this engine (default: sim where it can, then live)")
	parsedFlag(cmd, "ttl", "DURATION", "the lease (default: 250ms, and 10s too in the simulator)", func(text string) (err error) {
		v.options.TTL, err = positiveDuration(text)
		return err
	})
	parsedFlag(cmd, "budget", "DURATION", "wall time to spend on each lock (default: what the single faults take, and a little more)",
		func(text string) (err error) {
			v.options.Budget, err = positiveDuration(text)
			return err
		})
	parsedFlag(cmd, "shard", "I/N", "do only this part of the search", func(text string) (err error) {
		v.options.Shard, err = search.ParseShard(text)
		return err
	})
	parsedFlag(cmd, "accept", "ANOMALY[:TRIGGER],...", "known findings that do not fail; may be repeated", func(text string) error {
		for item := range strings.SplitSeq(strings.Trim(text, " ,"), ",") {
			known, err := search.ParseKnown(item)
			if err != nil {
				return err
			}
			v.options.Accept = append(v.options.Accept, known)
		}
		return nil
	})
	cmd.Flags().BoolVar(&v.options.FailFast, "fail-fast", false, "stop at the first finding that fails, shrunk and replayed")
	parsedFlag(cmd, "jobs", "N", "the most runs that go on at once (default: from the cores and the kind of lock)",
		func(text string) (err error) {
			if v.options.Jobs, err = strconv.Atoi(text); err != nil || v.options.Jobs < 1 || v.options.Jobs > mostJobs {
				return fmt.Errorf("must be a whole number from 1 to %d", mostJobs)
			}
			return nil
		})
	v.output.register(cmd, checker.Violation)
	return cmd
}

func (v *verifier) run(cmd *cobra.Command, names []string) (err error) {
	locks, err := v.locks(cmd, names)
	if err != nil {
		return err
	}
	if err := v.root().Check(); err != nil {
		return err
	}
	v.options.Engine, v.options.Nodes, v.options.Seed, v.options.FailOn = v.engine, v.nodes, v.seed, v.failOn
	v.options.Topology = v.topology
	runner := run.New(v.servers)
	var broken bool
	for _, l := range locks {
		if err := v.verify(cmd, runner, l); cmd.Context().Err() != nil {
			break
		} else if err != nil {
			v.exports.fail(l.Label, err)
			if broken = true; len(locks) > 1 {
				err = fmt.Errorf("%s: %w", l.Name, err)
			}
			complain(cmd.ErrOrStderr(), err)
		}
	}
	if err := tidyUp(cmd, runner); err != nil {
		return err
	}
	err = v.finish(cmd.OutOrStdout())
	if _, isStatus := errors.AsType[exitStatus](err); isStatus && broken {
		return exitSetUp
	}
	return err
}

func (v *verifier) locks(cmd *cobra.Command, names []string) ([]*run.Lock, error) {
	switch err := v.validate(cmd); {
	case err != nil:
		return nil, err
	case cmd.Flags().Changed("app") && len(names) > 0:
		return nil, fmt.Errorf("--app takes the place of a lock, but %q is given too", names[0])
	case cmd.Flags().Changed("app"):
		l, err := v.openApp(cmd)
		return []*run.Lock{l}, err
	case v.exec != "" && len(names) > 0:
		return nil, fmt.Errorf("--exec takes the place of a lock, but %q is given too; quote a command that has spaces", names[0])
	case v.exec != "":
		return []*run.Lock{run.Adapter(v.exec)}, nil
	case len(names) == 0:
		return nil, errors.New(`verify needs a lock: a name from "lockrig list", --exec COMMAND, or --app FILE`)
	}
	locks := make([]*run.Lock, len(names))
	for i, name := range names {
		var err error
		if locks[i], err = run.BuiltIn(name); err != nil {
			return nil, err
		}
	}
	return locks, nil
}

func (v *verifier) verify(cmd *cobra.Command, runner *run.Runner, l *run.Lock) error {
	defer l.Close()
	meter := newMeter(cmd.ErrOrStderr())
	v.options.Progress = func(p search.Progress) { meter.show(l.Label, p) }
	outcome, err := search.Verify(cmd.Context(), runner, l, v.options)
	if meter.clear(); err != nil && outcome.Runs == 0 {
		return err
	}
	if cmd.Context().Err() != nil {
		err = nil // an interrupted search says so itself
	}
	for i := range outcome.Findings {
		outcome.Findings[i].ReplayNeeds = v.variables
	}
	dir := v.root().Sub(l.Name)
	saveErr := search.Save(outcome.Findings, dir, checker.Warning,
		func(path string, engine run.Engine) string { return v.replay(path, engine) })
	return v.emitDespite(errors.Join(err, saveErr), cmd.OutOrStdout(), outcome, l.Label, dir)
}
