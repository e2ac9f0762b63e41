// Package locktest verifies a Redis lock from go test, with nothing installed.
//
//	func TestLock(t *testing.T) {
//		locktest.Verify(t, func(env lock.Env) (lock.Locker, error) {
//			return newMyLock(env.Nodes[0].Client(), env.TTL), nil
//		})
//	}
package locktest

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9/logging"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/internal/engine/live"
	"github.com/lockrig/lockrig/internal/outdir"
	"github.com/lockrig/lockrig/internal/report"
	"github.com/lockrig/lockrig/internal/result"
	"github.com/lockrig/lockrig/internal/run"
	"github.com/lockrig/lockrig/internal/search"
	"github.com/lockrig/lockrig/lock"
)

var style = report.Style{Width: 100}

// Verify searches for a way to break the lock, as "lockrig verify" does. Each
// violation fails a subtest with its story, and is saved under testdata/lockrig;
// commit those files, and every later Verify replays them first. A search that
// is inconclusive fails the test too.
//
// The simulator runs in copies of the test binary, which run the calling test as
// far as this call. So what the test does before it must be safe to do again,
// and the test's name must be the same every time. Verify turns off go-redis's
// log, which would report each connection that a fault cuts.
func Verify(t *testing.T, factory lock.Factory, options ...Option) {
	t.Helper()
	v := newVerifier(t, factory, options)
	if v == nil {
		return
	}
	defer v.close(t)
	v.replaySaved(t)
	t.Run("search", v.search)
}

// newVerifier is nil in a copy of the test binary that is on its way to a later call.
func newVerifier(t *testing.T, factory lock.Factory, options []Option) *verifier {
	t.Helper()
	workerArgs, isWorker := serveIfWorker(t, factory)
	if isWorker {
		return nil
	}
	c := config{dir: outdir.Dir(filepath.Join("testdata", "lockrig")).Sub(t.Name())}
	for _, option := range options {
		if err := option(&c); err != nil {
			t.Fatalf("locktest: %v", err)
		}
	}
	logging.Disable()
	l := run.InProcess(t.Name(), factory)
	l.Threads, l.Clock = c.threads, c.clock
	return &verifier{config: c, runner: run.New(live.Config{}, workerArgs...), lock: l}
}

func (v *verifier) close(t *testing.T) {
	if err := v.runner.Close(); err != nil {
		t.Errorf("locktest: %v", err)
	}
}

// progressEvery is how often go test -v hears of a search.
const progressEvery = 5 * time.Second

func logProgress(t *testing.T) func(search.Progress) {
	logged := time.Now()
	return func(p search.Progress) {
		if testing.Verbose() && time.Since(logged) >= progressEvery {
			logged = time.Now()
			t.Log(p)
		}
	}
}

type verifier struct {
	config
	runner *run.Runner
	lock   *run.Lock
}

func (v *verifier) search(t *testing.T) {
	v.options.Progress = logProgress(t)
	outcome, err := search.Verify(t.Context(), v.runner, v.lock, v.options)
	if err != nil {
		t.Fatalf("locktest: %v", err)
	}
	if outcome.Verdict == checker.Fail {
		replay := func(path string, _ run.Engine) string { return "go test replays " + path }
		if err := search.Save(outcome.Findings, v.dir, checker.Violation, replay); err != nil {
			t.Errorf("locktest: %v", err)
		}
	}
	told := map[checker.Anomaly]bool{}
	for _, f := range outcome.Findings {
		if f.Severity == checker.Violation && !f.Accepted && !told[f.Anomaly] {
			told[f.Anomaly] = true
			t.Run(string(f.Anomaly), func(t *testing.T) { t.Error(story(f)) })
		}
	}
	if outcome.Verdict == checker.Fail {
		t.Log(accepting(outcome.Findings))
		return
	}
	outcome.Stamp(result.ModuleVersion())
	var text strings.Builder
	_ = report.Text(&text, outcome, style)
	if t.Log("\n" + text.String()); outcome.Verdict != checker.Pass {
		t.Fail()
	}
}

func story(f result.Finding) string {
	var text strings.Builder
	_ = report.Story(&text, f, style)
	return fmt.Sprintf("%s (%s)\n%s", f.Anomaly, f.Severity, text.String())
}

// accepting lists every violation as Accept spells it.
func accepting(findings []result.Finding) string {
	text := "The violations by trigger, as locktest.Accept takes them:"
	for _, f := range findings {
		if f.Severity == checker.Violation && !f.Accepted {
			text += fmt.Sprintf("\n%s:%s", f.Anomaly, f.Trigger)
		}
	}
	return text
}
