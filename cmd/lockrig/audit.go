package main

import (
	"fmt"
	"os"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/internal/audit"
	"github.com/lockrig/lockrig/internal/result"
)

func auditCommand() *cobra.Command {
	var out output
	var options audit.Options
	cmd := &cobra.Command{
		Use:   "audit FILE",
		Short: "Find and judge the locks in a capture of redis-cli MONITOR; - is standard input",
		Long: `Audit finds the locks in what redis-cli MONITOR printed. It says how each is taken, extended and released,
whether that is safe, and how long holds last, and it tells the story of any harm that the capture shows.

It needs no adapter and touches no server. Reports have keys and shortened tokens, and no other values.`,
		Example: `  timeout 60 redis-cli MONITOR > capture.txt
  lockrig audit capture.txt
  lockrig audit capture.txt --fail-on warning --lock 'job:*'
  lockrig audit capture.txt.gz --accept 'double-holder:job-lock:*'`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			if len(paths) != 1 {
				return fmt.Errorf("audit takes one capture of one server, and got %d; see lockrig audit --help", len(paths))
			}
			// Nearly all that an audit allocates is kept, so room for as much garbage again would be wasted.
			defer debug.SetGCPercent(debug.SetGCPercent(40))
			res, err := unlessInterrupted(cmd, func() (result.Result, error) {
				capture, err := readCapture(cmd, paths[0])
				if err != nil {
					return result.Result{}, err
				}
				return audit.Judge(cmd.Context(), capture, options)
			})
			if err != nil {
				return err
			}
			res.Decide(out.failOn)
			dir := out.root().Sub("audit")
			if paths[0] != "-" {
				res.HistoryPath, dir = paths[0], dir.Sub(stem(paths[0]))
			}
			if err := out.emit(cmd.OutOrStdout(), res, "", dir); err != nil {
				return err
			}
			return out.finish(cmd.OutOrStdout())
		},
	}
	cmd.Flags().SortFlags = false
	cmd.Flags().StringArrayVar(&options.Locks, "lock", nil,
		"judge the keys that match `PATTERN` as one family of locks; * is any text (repeatable)")
	cmd.Flags().StringArrayVar(&options.Ignore, "ignore", nil, "leave out the keys that match `PATTERN` (repeatable)")
	parsedFlag(cmd, "accept", "ANOMALY[:FAMILY],...", "known findings that do not fail; may be repeated", func(text string) error {
		for item := range strings.SplitSeq(strings.Trim(text, " ,"), ",") {
			known, err := audit.ParseKnown(item)
			if err != nil {
				return err
			}
			options.Accept = append(options.Accept, known)
		}
		return nil
	})
	out.register(cmd, checker.Limit)
	return cmd
}

func readCapture(cmd *cobra.Command, path string) (*audit.Capture, error) {
	if path == "-" {
		return audit.Read(cmd.InOrStdin(), "standard input")
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return audit.Read(file, path)
}
