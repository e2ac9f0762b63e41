package locktest

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/lockrig/lockrig/internal/engine/sim"
	"github.com/lockrig/lockrig/lock"
)

// calls counts each test's calls of Verify and Run, so that a worker can tell which one it is for.
var calls = struct {
	sync.Mutex
	byTest map[*testing.T]int
}{byTest: map[*testing.T]int{}}

// serveIfWorker gives the arguments that bring a copy of this binary to this
// call. In such a copy it serves the simulator and never returns, or reports
// isWorker if the copy is on its way to another call.
func serveIfWorker(t *testing.T, factory lock.Factory) (args []string, isWorker bool) {
	calls.Lock()
	calls.byTest[t]++
	call := fmt.Sprintf("lockrig:%s:%d", t.Name(), calls.byTest[t])
	calls.Unlock()
	if sim.IsWorker() {
		if os.Args[len(os.Args)-1] == call {
			sim.Serve(t, func(string) lock.Factory { return factory })
		}
		return nil, true
	}
	levels := strings.Split(t.Name(), "/")
	for i, level := range levels {
		levels[i] = "^" + regexp.QuoteMeta(level) + "$"
	}
	return []string{"-test.run=" + strings.Join(levels, "/"), call}, false
}
