package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/result"
)

func checkCommand() *cobra.Command {
	var out output
	var ttl time.Duration
	var budget checker.Budget
	cmd := &cobra.Command{
		Use:   "check FILE",
		Short: "Judge a saved history; - is standard input",
		Long: `Check judges a history that lockrig saved, that you recorded in your own system, or that
Jepsen wrote for a mutex as JSON.`,
		Example: `  lockrig check lockrig-out/wrong-release/history.jsonl
  gunzip < production.jsonl.gz | lockrig check - --ttl 30s`,
		Args: one("a history's file"),
		RunE: func(cmd *cobra.Command, args []string) error {
			h, err := readHistory(cmd, args[0])
			if err != nil {
				return err
			}
			if ttl > 0 {
				h.Header.TTL = ttl
			}
			res := result.Of(h, checker.Check(cmd.Context(), h, budget))
			res.Decide(out.failOn)
			dir := out.root().Sub("check")
			if args[0] != "-" {
				res.HistoryPath, dir = args[0], dir.Sub(stem(args[0]))
			}
			if err := out.emit(cmd.OutOrStdout(), res, res.Lock, dir); err != nil {
				return err
			}
			return out.finish(cmd.OutOrStdout())
		},
	}
	cmd.Flags().SortFlags = false
	parsedFlag(cmd, "ttl", "DURATION", "the lease, in place of the header's", func(text string) (err error) {
		ttl, err = positiveDuration(text)
		return err
	})
	parsedFlag(cmd, "budget", "DURATION", "wall time that the check may take (default: 1m)", func(text string) (err error) {
		budget.Time, err = positiveDuration(text)
		return err
	})
	out.register(cmd, checker.Limit)
	return cmd
}

// readHistory gives up on an interruption, since a pipe or a terminal may never end.
func readHistory(cmd *cobra.Command, path string) (*history.History, error) {
	var h *history.History
	var err error
	read := make(chan struct{})
	go func() {
		defer close(read)
		if path == "-" {
			h, err = history.Read(cmd.InOrStdin(), "standard input")
		} else {
			h, err = history.ReadFile(path)
		}
	}()
	select {
	case <-read:
		return h, err
	case <-cmd.Context().Done():
		return nil, context.Cause(cmd.Context())
	}
}
