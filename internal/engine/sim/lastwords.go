package sim

import (
	"cmp"
	"regexp"
	"sync"
)

// fatalLine is the line with which the Go runtime says why it gives up.
var fatalLine = regexp.MustCompile(`(?m)^(panic: |fatal error: |WARNING: DATA RACE).{0,200}`)

// lastWords keeps, of all that a worker prints, the line that says why it ended.
type lastWords struct {
	mu sync.Mutex
	// recent is the end of the output, since the runtime prints a line in pieces.
	recent []byte
	line   string
}

func (w *lastWords) Write(b []byte) (int, error) {
	const kept = 512
	w.mu.Lock()
	defer w.mu.Unlock()
	w.recent = append(w.recent, b...)
	if line := fatalLine.Find(w.recent); line != nil {
		w.line = string(line)
	}
	w.recent = w.recent[max(0, len(w.recent)-kept):]
	return len(b), nil
}

func (w *lastWords) cause() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return cmp.Or(w.line, "it exited without saying why")
}
