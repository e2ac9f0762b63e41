package inject

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/rig/loop"
	"github.com/lockrig/lockrig/nemesis"
	"github.com/lockrig/lockrig/span"
)

// A diary is a World that only notes when faults begin and end.
type diary struct {
	World
	loop  *loop.Loop
	notes []string
}

func (d *diary) Record(e history.Event) {
	d.notes = append(d.notes, fmt.Sprint(e.Type, " at ", d.loop.Now()))
}
func (d *diary) AwaitLanding(string) {}
func (d *diary) HasKeys(string) bool { return false }

type request struct {
	Request
	event history.Event
}

func (r *request) Event() *history.Event { return &r.event }
func (r *request) Hold() func()          { return func() {} }

func TestWhenAFaultFiresAndEnds(t *testing.T) {
	send := func(client string, call nemesis.Call, nth, position int) func(*Injector) {
		return func(n *Injector) {
			n.Intercept(&request{event: history.Event{Detail: &history.Detail{Client: client, Node: 1, Call: string(call), Nth: nth, Position: position}}})
		}
	}
	done := func(client string, call history.Op) func(*Injector) {
		return func(n *Injector) { n.Observe(&history.Event{Process: client, F: call, Type: history.OK}) }
	}
	// One of these happens each second, from 1 s. The lease is 10 s.
	run := []func(*Injector){
		send("B", nemesis.Release, 1, 1), send("A", nemesis.Release, 1, 1), send("A", nemesis.Release, 1, 2), send("A", nemesis.Release, 2, 1),
		done("B", history.Acquire), done("B", history.Release), done("A", history.Acquire), func(n *Injector) { n.Finished("A") },
	}
	for name, c := range map[string]struct {
		fault nemesis.Fault
		want  string
	}{
		"until the key has expired":    {nemesis.Fault{}, "[invoke at 2s ok at 12.005s]"},
		"for a time":                   {nemesis.Fault{For: span.TTLs(0.15)}, "[invoke at 2s ok at 3.5s]"},
		"the last command":             {nemesis.Fault{Command: nemesis.Last, Until: nemesis.RivalGranted}, "[invoke at 3s ok at 5s]"},
		"the second call":              {nemesis.Fault{Nth: 2, Until: nemesis.RivalReleased}, "[invoke at 4s ok at 6s]"},
		"its own grant":                {nemesis.Fault{Until: nemesis.SelfGranted}, "[invoke at 2s ok at 7s]"},
		"an end that cannot come":      {nemesis.Fault{Until: nemesis.SelfReleased}, "[invoke at 2s ok at 8s]"},
		"a command that is never sent": {nemesis.Fault{Command: 3}, "[fail at 1m8s]"},
		"the same, if optional":        {nemesis.Fault{Command: 3, Optional: true}, "[]"},
	} {
		synctest.Test(t, func(t *testing.T) {
			l := loop.Start(synctest.Wait)
			defer l.Stop()
			world, f := &diary{loop: l}, c.fault
			f.Do, f.Client, f.Call = nemesis.HoldRequest, "A", nemesis.Release
			n := New(l, world, Plan{
				Faults: []nemesis.Fault{f}, Clients: []string{"A", "B"}, Nodes: 1, TTL: 10 * time.Second, Commands: map[nemesis.Call]int{nemesis.Release: 2},
			})
			for _, step := range run {
				time.Sleep(time.Second)
				l.Do(func() { step(n) })
			}
			time.Sleep(time.Minute)
			l.Do(func() {
				n.Heal()
				assert.Equal(t, c.want, fmt.Sprint(world.notes), name)
			})
		})
	}
}
