package sim

import (
	"context"
	"fmt"
	"math/rand"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/rig"
	"github.com/lockrig/lockrig/internal/rig/loop"
	"github.com/lockrig/lockrig/internal/subject"
	"github.com/lockrig/lockrig/lock"
)

// steps counts the events of all runs of this process, for its watchdog.
var steps atomic.Int64

// simulate runs a job in a bubble of virtual time. A process runs one at a
// time, since the lock may draw on the global generator. Leaked says that
// goroutines of the lock are left in this process for good.
func simulate(t *testing.T, factory lock.Factory, job rig.Job) (recording *rig.Recording, leaked bool, err error) {
	defer func() {
		// synctest has no other way to say that goroutines outlived the bubble.
		if p := recover(); p != nil {
			if recording == nil || !strings.Contains(fmt.Sprint(p), "blocked goroutines remain") {
				panic(p)
			}
			leaked = true
			noteLeak(recording.History)
		}
	}()
	rand.Seed(job.Scenario.Seed) //nolint:staticcheck // The only way to pin a library's use of the global generator.
	synctest.Test(t, func(*testing.T) {
		l := loop.Start(func() {
			steps.Add(1)
			synctest.Wait()
		})
		defer l.Stop()
		e := newEngine(l, job.Scenario.Seed)
		recording, err = rig.Run(context.Background(), l, e, subject.InProcess(factory), job)
		l.Do(e.close)
		// Time for background work to notice that it has nothing left to do.
		time.Sleep(10*job.Scenario.TTL + 10*time.Second)
	})
	return recording, false, err
}

// noteLeak adds the leak to the history, unless a hung call already explains it.
func noteLeak(h *history.History) {
	if len(h.Events) == 0 || slices.ContainsFunc(h.Events, func(e history.Event) bool { return e.F == history.Crash }) {
		return
	}
	h.Events = append(h.Events, history.Event{
		Time: h.Events[len(h.Events)-1].Time, Process: "the lock", Type: history.Info, F: history.Crash,
		Error: "it leaks goroutines: some were still there ten leases after every lease was released",
	})
}
