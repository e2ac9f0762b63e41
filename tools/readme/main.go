// Command readme verifies a real library, and puts what it finds into README.md
// and docs/finding.svg. It runs from the root of the repository.
package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"regexp"

	"github.com/redis/go-redis/v9/logging"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/internal/engine/live"
	"github.com/lockrig/lockrig/internal/report"
	"github.com/lockrig/lockrig/internal/run"
	"github.com/lockrig/lockrig/internal/search"
)

const library = "redsync"

var (
	block = regexp.MustCompile("(?s)```text\n\\$ lockrig verify " + library + "\n.*?```")
	// The picture stands in for the steps, which lie between the summary and the explanation.
	opening = regexp.MustCompile(`(?s)\A(.*?\n\n.*?\n\n).*?(  Why .*?\n  Fix .*?\n)`)
)

func main() {
	run.ServeIfWorker()
	logging.Disable()
	runner := run.New(live.Config{})
	if err := errors.Join(update(runner), runner.Close()); err != nil {
		log.Fatal(err)
	}
}

func update(runner *run.Runner) error {
	l, err := run.BuiltIn(library)
	if err != nil {
		return err
	}
	outcome, err := search.Verify(context.Background(), runner, l, search.Options{})
	if err != nil {
		return err
	}
	if outcome.Verdict != checker.Fail {
		return fmt.Errorf("%s has no violation to show: choose another lock for the README", l.Label)
	}
	outcome.Lock = l.Label
	var text, picture bytes.Buffer
	f := outcome.Findings[0]
	readme, err := os.ReadFile("README.md")
	if err := errors.Join(err, report.Text(&text, outcome, report.Style{Width: 100}), report.SVG(&picture, f.History, f)); err != nil {
		return err
	}
	parts := opening.FindSubmatch(text.Bytes())
	if parts == nil || !block.Match(readme) {
		return errors.New("the README or the result is no longer laid out as this program expects")
	}
	readme = block.ReplaceAllLiteral(readme, fmt.Appendf(nil, "```text\n$ lockrig verify %s\n%s%s```", library, parts[1], parts[2]))
	return errors.Join(os.WriteFile("README.md", readme, 0o644), os.WriteFile("docs/finding.svg", picture.Bytes(), 0o644))
}
