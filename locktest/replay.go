package locktest

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/internal/result"
	"github.com/lockrig/lockrig/internal/run"
	"github.com/lockrig/lockrig/internal/scenario"
	"github.com/lockrig/lockrig/internal/search"
)

func (v *verifier) replaySaved(t *testing.T) {
	t.Helper()
	files, err := os.ReadDir(string(v.dir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("locktest: %v", err)
	}
	for _, file := range files {
		if name, ok := strings.CutSuffix(file.Name(), ".yaml"); ok {
			t.Run("saved/"+name, func(t *testing.T) { v.replay(t, filepath.Join(string(v.dir), file.Name())) })
		}
	}
}

// replay does not mind a fault that no longer fires: a mended lock may not send that command.
func (v *verifier) replay(t *testing.T, path string) {
	s, err := scenario.Load(path)
	if err != nil {
		t.Fatalf("locktest: %v", err)
	}
	req := run.Request{Lock: v.lock, Scenario: s, Engine: cmp.Or(v.options.Engine, run.Sim), Keep: result.KeepHistory}
	if v.options.Engine == "" && !v.simulates(t, req) {
		req.Engine = run.Live
	}
	res, err := v.runner.Confirmed(t.Context(), req)
	if err != nil {
		t.Fatalf("locktest: %v", err)
	}
	if res.Trouble.ID != 0 {
		t.Errorf("inconclusive: %s", res.Trouble.Text)
	}
	for _, f := range res.Findings {
		if f.Severity == checker.Violation && !search.Accepts(v.options.Accept, f.Anomaly, s.Plan()) {
			t.Error(story(f))
		}
	}
}

func (v *verifier) simulates(t *testing.T, req run.Request) bool {
	_, control, err := v.runner.Resolve(t.Context(), v.lock, req.Scenario, run.Sim)
	return err == nil && control.Admits(req.Scenario) == nil && !control.Unsimulated()
}
