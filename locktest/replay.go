package locktest

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lockrig/lockrig/internal/scenario"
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

// replay skips a scenario whose fault no longer fires: a mended lock may not send that command.
func (v *verifier) replay(t *testing.T, path string) {
	s, err := scenario.Load(path)
	if err != nil {
		t.Fatalf("locktest: %v", err)
	}
	switch res := v.play(t, s); {
	case t.Failed() || len(res.Doubts) == 0:
	case res.Unfired == len(res.Doubts):
		t.Skipf("%s shows nothing about this lock, since %s", path, strings.Join(res.Doubts, "; "))
	default:
		t.Errorf("inconclusive: %s", strings.Join(res.Doubts, "\n"))
	}
}
