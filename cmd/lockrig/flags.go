package main

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/lockrig/lockrig/internal/engine/live"
	"github.com/lockrig/lockrig/internal/run"
	"github.com/lockrig/lockrig/internal/scenario"
	"github.com/lockrig/lockrig/internal/suggest"
	"github.com/lockrig/lockrig/nemesis"
	"github.com/lockrig/lockrig/span"
)

// parsed is a flag whose text a function takes in.
type parsed struct {
	kind, text string
	parse      func(string) error
}

func (p *parsed) String() string { return p.text }
func (p *parsed) Type() string   { return p.kind }

func (p *parsed) Set(text string) error {
	p.text = text
	return p.parse(text)
}

func parsedFlag(cmd *cobra.Command, name, kind, usage string, parse func(string) error) {
	cmd.Flags().Var(&parsed{kind: kind, parse: parse}, name, usage)
}

func choiceFlag[S ~string](cmd *cobra.Command, into *S, name, usage string, choices ...S) {
	words := make([]string, len(choices))
	for i, choice := range choices {
		words[i] = string(choice)
	}
	cmd.Flags().Var(&parsed{kind: strings.Join(words, "|"), text: string(*into), parse: func(text string) (err error) {
		*into, err = suggest.OneOf("value", text, choices...)
		return err
	}}, name, usage)
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
}

func positiveDuration(text string) (time.Duration, error) {
	d, err := span.Duration(text)
	if err == nil && d == 0 {
		err = errors.New("must be above zero")
	}
	return d, err
}

func explainFlagError(cmd *cobra.Command, err error) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok && unknown.GetSpecifiedShortnames() == "" {
		var names []string
		cmd.Flags().VisitAll(func(f *pflag.Flag) { names = append(names, "--"+f.Name) })
		return suggest.Unknown("flag", "--"+unknown.GetSpecifiedName(), names)
	}
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		return fmt.Errorf("--%s: %w", invalid.GetFlag().Name, invalid.Unwrap())
	}
	return err
}

// one checks for the single argument of a command, and says what it is.
func one(what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 {
			return fmt.Errorf("%s takes one argument, %s, and got %d; see lockrig %[1]s --help", cmd.Name(), what, len(args))
		}
		return nil
	}
}

// setup is the flags that say where run and verify run a lock.
type setup struct {
	exec     string
	app      string
	engine   run.Engine
	servers  live.Config
	nodes    int
	topology nemesis.Topology
	seed     int64
	// variables are those of the environment that an application reads.
	variables []string
}

// betweenURLs is a comma that another URL follows, and so not one inside a password.
var betweenURLs = regexp.MustCompile(`\s*,\s*([A-Za-z]+://)`)

func (s *setup) register(cmd *cobra.Command, engineUsage string) {
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&s.exec, "exec", "", "the lock is this adapter `COMMAND`, run by the shell")
	flags.StringVar(&s.app, "app", "", "test the application that this `FILE` describes, in place of a lock")
	choiceFlag(cmd, &s.engine, "engine", engineUsage, run.Sim, run.Live)
	flags.StringVar(&s.servers.Program, "server", "", "the server to start: `embedded|PATH` (default: one found on PATH, else embedded)")
	parsedFlag(cmd, "redis", "URL,...", "use these running Redis servers, one for each node", func(text string) error {
		urls := betweenURLs.ReplaceAllString(strings.Trim(text, " ,"), "\n$1")
		s.servers.Redis = append(s.servers.Redis, strings.Split(urls, "\n")...)
		return nil
	})
	flags.StringVar(&s.servers.Toxiproxy, "toxiproxy", "", "use the running toxiproxy whose API is at this `URL`")
	flags.IntVar(&s.nodes, "nodes", 0, "use `N` independent Redis nodes (default: 1, 5 for a built-in quorum lock, or all of --redis)")
	choiceFlag(cmd, &s.topology, "topology", "use real servers with replicas and elections (default: independent nodes)", nemesis.Replica,
		nemesis.Sentinel, nemesis.Cluster)
	flags.Int64Var(&s.seed, "seed", 0, "draw all that is random from the seed `N`")
}

func (s *setup) validate(cmd *cobra.Command) error {
	given := len(s.servers.Redis)
	switch {
	case cmd.Flags().Changed("nodes") && (s.nodes < 1 || s.nodes > scenario.MostNodes):
		return fmt.Errorf("--nodes must be from 1 to %d", scenario.MostNodes)
	case s.topology != "" && s.nodes > 1:
		return errors.New("--topology and --nodes exclude each other: a topology is one node")
	case given > scenario.MostNodes:
		return fmt.Errorf("--redis takes at most %d servers", scenario.MostNodes)
	case cmd.Flags().Changed("exec") && strings.TrimSpace(s.exec) == "":
		return errors.New("--exec needs a command")
	case given > 0 && s.servers.Program != "":
		return errors.New("--redis and --server exclude each other: one uses running servers, the other starts them")
	case s.engine == run.Sim && (given > 0 || s.servers.Toxiproxy != "" || s.servers.Program != "" && s.servers.Program != "embedded"):
		return errors.New("the simulator has its own servers: --redis, --toxiproxy and --server PATH need the live engine")
	}
	return nil
}

// replay is the command that runs a scenario as this set-up would. It leaves out the URLs, which may hold credentials.
func (s *setup) replay(scenario string, engine run.Engine, more ...string) string {
	if strings.HasPrefix(scenario, "-") {
		scenario = "./" + scenario
	}
	words := []string{"lockrig", "run", scenario}
	if s.exec != "" {
		words = append(words, "--exec", s.exec)
	}
	if s.app != "" {
		words = append(words, "--app", s.app)
	}
	if s.topology != "" {
		words = append(words, "--topology", string(s.topology))
	}
	if engine == run.Sim {
		words = append(words, "--engine", string(engine))
	} else if s.servers.Program != "" {
		words = append(words, "--server", s.servers.Program)
	}
	return shellescape.QuoteCommand(append(words, more...))
}
