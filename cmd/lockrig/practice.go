package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/internal/engine/live"
	"github.com/lockrig/lockrig/internal/outdir"
	"github.com/lockrig/lockrig/internal/practice"
	"github.com/lockrig/lockrig/internal/report"
	"github.com/lockrig/lockrig/internal/result"
	"github.com/lockrig/lockrig/internal/run"
	"github.com/lockrig/lockrig/internal/search"
)

type student struct {
	servers live.Config
	json    bool
}

func practiceCommand() *cobra.Command {
	s := &student{}
	var names []cobra.Completion
	for _, e := range practice.All() {
		names = append(names, cobra.CompletionWithDesc(e.Name, e.Task))
	}
	cmd := &cobra.Command{
		Use:   "practice [EXERCISE]",
		Short: "Mend a small broken lock or service in Python, and have the search check it",
		Long: `Practice lists the exercises. Given one, it writes its broken code into this folder.
If that file is there, it checks it with the search of verify. It needs only Python 3.10.

A check exits with 0 if the code is mended, 1 if a story still breaks it, 2 if it does not run and 3 if that cannot be told.`,
		Example:           "  lockrig practice\n  lockrig practice plain-del",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.FixedCompletions(names, cobra.ShellCompDirectiveNoFileComp|cobra.ShellCompDirectiveKeepOrder),
		RunE:              s.run,
	}
	cmd.Flags().StringVar(&s.servers.Program, "server", "",
		"the server to start: `embedded|PATH` (default: one found on PATH, else embedded)")
	cmd.Flags().BoolVar(&s.json, "json", false, "print one JSON object for each exercise, or for the result, and nothing else")
	return cmd
}

func (s *student) run(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return s.list(cmd.OutOrStdout())
	}
	e, err := practice.Find(args[0])
	if err != nil {
		return err
	}
	switch err := e.Write(); {
	case errors.Is(err, fs.ErrExist):
		return s.check(cmd, e)
	case err != nil:
		return err
	case s.json:
		return json.NewEncoder(cmd.OutOrStdout()).Encode(map[string]string{"name": e.Name, "task": e.Task, "wrote": e.File()})
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(),
		"Wrote %s\n\nYour task: %s.\nTo see it break, and to check each change:\n\n  lockrig practice %s\n",
		e.File(), e.Task, e.Name)
	return err
}

func (s *student) list(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, e := range practice.All() {
		if !s.json {
			_, _ = fmt.Fprintf(table, "  %s\t%s\n", e.Name, e.Task)
		} else if err := json.NewEncoder(w).Encode(e); err != nil {
			return err
		}
	}
	return table.Flush()
}

func (s *student) check(cmd *cobra.Command, e practice.Exercise) error {
	runner, meter := run.New(s.servers), newMeter(cmd.ErrOrStderr())
	r, err := e.Check(cmd.Context(), runner, e.File(), func(p search.Progress) { meter.show(e.File(), p) })
	meter.clear()
	if err = errors.Join(err, tidyUp(cmd, runner)); err != nil {
		return err
	}
	r.Stamp(buildVersion())
	if r.Verdict == checker.Fail {
		if r.ReportPath, err = savePage(outdir.Dir("lockrig-out").Sub(e.Name), r); err != nil {
			return err
		}
	}
	if err := s.tell(cmd.OutOrStdout(), e, r); err != nil || r.Verdict == checker.Pass {
		return err
	}
	if r.Verdict == checker.Fail {
		return exitFail
	}
	return exitInconclusive
}

func (s *student) tell(w io.Writer, e practice.Exercise, r result.Result) error {
	if s.json {
		return report.JSON(w, r)
	}
	if r.Verdict != checker.Pass {
		return report.Text(w, r, report.StyleFor(w))
	}
	text := fmt.Sprintf("%s is mended: no violation in %d runs.\n", e.File(), r.Runs)
	all := practice.All()
	if next := 1 + slices.IndexFunc(all, func(other practice.Exercise) bool { return other.Name == e.Name }); next < len(all) {
		text += "\n  Next    lockrig practice " + all[next].Name + "\n"
	}
	_, err := io.WriteString(w, text)
	return err
}
