package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/incident"
	"github.com/lockrig/lockrig/internal/logs"
	"github.com/lockrig/lockrig/internal/suggest"
	"github.com/lockrig/lockrig/span"
)

func checkCommand() *cobra.Command {
	var out output
	var options history.Options
	var budget checker.Budget
	cmd := &cobra.Command{
		Use:   "check FILE...",
		Short: "Judge a saved history, or your application's logs; - is standard input",
		Long: `Check judges a history that lockrig saved, a Jepsen mutex history in JSON, or your own logs: JSON as it is,
and any text through --pattern. Several files are merged by time. A call is one line, or an invoke and its outcome.

When the recording looks mistaken there is no verdict, and the message names the flag that mends it.
So begin with no flags, and follow the messages.`,
		Example: `  lockrig check lockrig-out/wrong-release/history.jsonl
  lockrig check production.jsonl.gz --ttl 30s
  lockrig check web1.log web2.log --ttl 30s --time-zone UTC --verb acquired=acquire --verb released=release \
    --pattern '^(?P<time>\S+ \S+) \w+ \[(?P<process>\d+)\] .*lock (?P<f>acquired|released) (?P<key>\S+)'
  lockrig check web1.log web2.log --ttl 30s --skew 50ms \
    --field time=ts --field process=host,thread --field f=event --field key=lock --field type=ok \
    --verb lock=acquire --verb unlock=release --verb refresh=extend`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			defer debug.SetGCPercent(debug.SetGCPercent(60))
			files, err := logsAt(cmd, paths)
			if err != nil {
				return err
			}
			recording, err := unlessInterrupted(cmd, func() (history.Recording, error) { return history.ReadLogs(files, options) })
			if err != nil {
				return err
			}
			// The heap is now mostly one history that lives to the end, so it need not grow by much between collections.
			debug.SetGCPercent(10)
			runtime.GC()
			res, err := incident.Judge(cmd.Context(), recording, budget)
			if err != nil {
				return err
			}
			res.Decide(out.failOn)
			dir := out.root().Sub("check")
			if paths[0] != "-" {
				res.HistoryPath, dir = paths[0], dir.Sub(stem(paths[0]))
			}
			if len(paths) > 1 {
				res.Files = paths
			}
			if err := out.emit(cmd.OutOrStdout(), res, res.Lock, dir); err != nil {
				return err
			}
			return out.finish(cmd.OutOrStdout())
		},
	}
	cmd.Flags().SortFlags = false
	registerLogFlags(cmd, &options)
	parsedFlag(cmd, "budget", "DURATION", "wall time that the check may take (default: 1m)", func(text string) (err error) {
		budget.Time, err = positiveDuration(text)
		return err
	})
	out.register(cmd, checker.Limit)
	return cmd
}

func registerLogFlags(cmd *cobra.Command, o *history.Options) {
	parsedFlag(cmd, "ttl", "DURATION", "the lease, in place of the header's; never, if it does not expire", func(text string) (err error) {
		if o.TTL = new(time.Duration); text != "never" {
			*o.TTL, err = positiveDuration(text)
		}
		return err
	})
	parsedFlag(cmd, "skew", "DURATION", "how far two processes' times may be off; only an overlap beyond it counts",
		func(text string) (err error) {
			if o.Skew = new(time.Duration); text != "0" {
				*o.Skew, err = span.Duration(text)
			}
			return err
		})
	parsedFlag(cmd, "pattern", "REGEX", "read each line as text: the named groups, as in (?P<key>\\S+), are its fields (repeatable)",
		func(text string) error {
			o.Patterns = append(o.Patterns, text)
			return nil
		})
	o.Fields, o.Verbs = map[string]string{}, map[string]string{}
	pair := func(into map[string]string, example string) func(string) error {
		return func(text string) error {
			at := strings.LastIndex(text, "=")
			if at < 1 {
				return fmt.Errorf("%q is not a pair such as %s", text, example)
			}
			if _, twice := into[text[:at]]; twice {
				return fmt.Errorf("%s is given twice", text[:at])
			}
			into[text[:at]] = text[at+1:]
			return nil
		}
	}
	parsedFlag(cmd, "field", "NAME=YOURS",
		"your name for time, process, f, type, key, lease, ttl_ms, ttl_s, duration_ms, ...: ts, ctx.lock, host,thread or @file (repeatable)",
		pair(o.Fields, "time=ts"))
	parsedFlag(cmd, "verb", "YOURS=MEANING",
		"what a word of yours means: acquire, extend, release, lost; invoke, ok, fail, info; acquire:fail; ignore (repeatable)",
		pair(o.Verbs, "unlock=release"))
	parsedFlag(cmd, "time-unit", "s|ms|us|ns", "the unit of times that are numbers, unless a header states it (default: ns)",
		func(text string) error {
			name, err := suggest.OneOf("unit", text, slices.Sorted(maps.Keys(logs.Units))...)
			o.Unit = logs.Units[name]
			return err
		})
	parsedFlag(cmd, "time-zone", "ZONE", "the zone of dates that state none, such as UTC or Europe/Oslo", func(text string) (err error) {
		o.Zone, err = time.LoadLocation(text)
		return err
	})
	cmd.Flags().BoolVar(&o.Reentrant, "reentrant", false, "a process may be granted a lock that it already holds")
	parsedFlag(cmd, "permits", "N", "the lock is a semaphore: N leases of one name may run at once", func(text string) (err error) {
		if o.Permits, err = strconv.Atoi(strings.TrimSpace(text)); err != nil || o.Permits < 1 {
			return fmt.Errorf("%.40q is not a whole number of 1 or more", text)
		}
		return nil
	})
}

func logsAt(cmd *cobra.Command, paths []string) (files []history.Log, err error) {
	if len(paths) == 0 {
		return nil, errors.New("check takes a history's file, or several logs, and got none; see lockrig check --help")
	}
	for i, path := range paths {
		switch {
		case slices.Contains(paths[:i], path):
			return nil, fmt.Errorf("%s is given twice", path)
		case path == "-":
			files = append(files, history.Log{Name: "standard input", Reader: cmd.InOrStdin()})
		default:
			files = append(files, history.Log{Name: path})
		}
	}
	return files, nil
}

// unlessInterrupted gives up on reading at an interruption, since a pipe or a terminal may never end.
func unlessInterrupted[T any](cmd *cobra.Command, read func() (T, error)) (T, error) {
	var value, none T
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		value, err = read()
	}()
	select {
	case <-done:
		return value, err
	case <-cmd.Context().Done():
		return none, context.Cause(cmd.Context())
	}
}
