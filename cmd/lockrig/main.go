// Command lockrig tests Redis locks: it drives one with concurrent clients,
// injects faults, and checks the history for what must never happen.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"syscall"

	"github.com/redis/go-redis/v9/logging"
	"github.com/spf13/cobra"

	"github.com/lockrig/lockrig/internal/plain"
	"github.com/lockrig/lockrig/internal/process"
	"github.com/lockrig/lockrig/internal/result"
	"github.com/lockrig/lockrig/internal/run"
)

// version is set by the release build. Other builds take it from the module.
var version string

// An exitStatus is an outcome that has been reported already.
type exitStatus int

const (
	exitPass         exitStatus = 0
	exitFail         exitStatus = 1
	exitSetUp        exitStatus = 2
	exitInconclusive exitStatus = 3
	exitInterrupted  exitStatus = 130
)

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

var errInterrupted = errors.New("interrupted")

func main() {
	run.ServeIfWorker()
	// go-redis would log each connection that a fault cuts.
	logging.Disable()
	ctx, stop := process.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// A second Ctrl-C ends lockrig at once.
	context.AfterFunc(ctx, stop)
	os.Exit(int(execute(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr)))
}

func execute(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) exitStatus {
	root := &cobra.Command{
		Use:   "lockrig",
		Short: "Find out whether a Redis lock is safe, and if not, the shortest story that breaks it",
		Long: `lockrig finds out whether a Redis lock is safe, and if not, the shortest story that breaks it.

Exit status: 0 pass, 1 fail, 2 bad usage, input or set-up, 3 inconclusive, 130 interrupted.`,
		Example: `  lockrig verify reference
  lockrig verify --exec 'python3 adapter.py'
  lockrig run wrong-release --engine sim
  lockrig learn`,
		Version:       buildVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(verifyCommand(), runCommand(), checkCommand(), auditCommand(), learnCommand(), practiceCommand(), listCommand(),
		initCommand())
	root.SetFlagErrorFunc(explainFlagError)
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	var parsed bool
	root.PersistentPreRun = func(*cobra.Command, []string) { parsed = true }
	err := root.ExecuteContext(ctx)
	if err != nil && !parsed {
		exportBadUsage(args, err)
	}
	status, reported := errors.AsType[exitStatus](err)
	switch {
	case ctx.Err() != nil:
		complain(stderr, errInterrupted)
		return exitInterrupted
	case err == nil || reported:
		return status
	}
	complain(stderr, err)
	return exitSetUp
}

// tidyUp closes the runner. After an interruption no error is printed, but what was left on a user's server has to be.
func tidyUp(cmd *cobra.Command, runner *run.Runner) error {
	err := runner.Close()
	if err != nil && cmd.Context().Err() != nil {
		complain(cmd.ErrOrStderr(), err)
	}
	return err
}

// credentials are the user and password of a URL, which a mistyped command line may put in any message.
var credentials = regexp.MustCompile(`://\S*@`)

func withoutCredentials(err error) string {
	return strings.TrimSpace(credentials.ReplaceAllString(err.Error(), "://…@"))
}

func complain(stderr io.Writer, err error) {
	lines := plain.Lines(withoutCredentials(err))
	_, _ = fmt.Fprintln(stderr, "lockrig:", strings.Join(lines, "\n"))
}

func buildVersion() string { return cmp.Or(version, result.ModuleVersion()) }
