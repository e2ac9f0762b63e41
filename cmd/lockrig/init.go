package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lockrig/lockrig/internal/plain"
	"github.com/lockrig/lockrig/internal/scaffold"
	"github.com/lockrig/lockrig/internal/suggest"
)

func initCommand() *cobra.Command {
	var dir string
	languages := scaffold.Languages()
	cmd := &cobra.Command{
		Use:   "init " + strings.Join(languages, "|"),
		Short: "Write an adapter to start from",
		Long: `Init writes a working adapter around a plain lock, with the lines to change marked.
It overwrites nothing.`,
		Example:   "  lockrig init python",
		Args:      one("a language (" + strings.Join(languages, ", ") + ")"),
		ValidArgs: languages,
		RunE: func(cmd *cobra.Command, args []string) error {
			language, err := suggest.OneOf("language", args[0], languages...)
			if err != nil {
				return err
			}
			files, next, err := scaffold.Write(language, dir)
			if err != nil {
				return err
			}
			var text strings.Builder
			for _, file := range files {
				fmt.Fprintln(&text, "Wrote", plain.Text(file))
			}
			text.WriteString("\nVerify it as it is, and then put your own lock where it is marked:\n\n")
			for line := range strings.Lines(next) {
				fmt.Fprintln(&text, " ", plain.Text(strings.TrimSpace(line)))
			}
			_, err = fmt.Fprint(cmd.OutOrStdout(), text.String())
			return err
		},
	}
	cmd.Flags().StringVar(&dir, "dir", "lockrig-adapter", "write the adapter in `DIR`")
	return cmd
}
