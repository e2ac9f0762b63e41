package run

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/engine/sim"
	"github.com/lockrig/lockrig/internal/result"
	"github.com/lockrig/lockrig/internal/rig"
	"github.com/lockrig/lockrig/internal/scenario"
	"github.com/lockrig/lockrig/nemesis"
)

// controlTries is how often a control run is made if stalls keep disturbing it.
const controlTries = 3

// A Control is what a lock showed in a run without faults.
type Control struct {
	*rig.Profile
	// TTL is the lease to work with, which the subject may have changed.
	TTL time.Duration
	// Granted says that the lock was granted at all. Otherwise the profile is empty.
	Granted bool
	// Server names the server, and Notes say what cannot be checked.
	Server         string
	Notes          []string
	blind, crashed bool
	label          string
	engineRefuses  func(nemesis.Kind) error
}

type controlKey struct {
	engine Engine
	nodes  int
	ttl    time.Duration
}

// Unsimulated reports, of a simulated control run, whether the lock needs the live engine. One that
// ended its worker does not: live, it would end this process.
func (c *Control) Unsimulated() bool { return !c.Granted && !c.crashed }

func (r *Runner) control(ctx context.Context, l *Lock, key controlKey) (*Control, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if c := l.controls[key]; c != nil {
		return c, nil
	}
	// A lock's keys do not depend on its lease, so a long one need not be waited out.
	short := key
	if key.engine == Live && !l.Traits().Declares {
		short.ttl = min(key.ttl, scenario.DefaultTTL)
	}
	c, err := r.learn(ctx, l, short)
	if err == nil && short != key && (!c.Granted || len(c.Keys) == 0 && len(c.Commands) > 3 && !c.blind) {
		c, err = r.learn(ctx, l, key)
	}
	if err != nil {
		return nil, err
	}
	c.TTL, c.label, c.engineRefuses = cmp.Or(c.TTL, key.ttl), l.Label, sim.Refuses
	if key.engine == Live {
		lab, err := r.openLab(ctx)
		if err != nil {
			return nil, err
		}
		c.engineRefuses = lab.Refuses
	}
	if l.controls == nil {
		l.controls = map[controlKey]*Control{}
	}
	l.controls[key], l.controls[controlKey{key.engine, key.nodes, c.TTL}] = c, c
	return c, nil
}

func (r *Runner) learn(ctx context.Context, l *Lock, key controlKey) (*Control, error) {
	s := scenario.Scenario{Name: "control", Lock: l.Name, Nodes: key.nodes, TTL: key.ttl, Workload: rig.Control(!l.Traits().Declares)}
	c := &Control{Profile: &rig.Profile{}}
	for range controlTries {
		recording, res, err := r.execute(ctx, l, key.engine, rig.Job{Scenario: s}, result.KeepHistory)
		if c.crashed = res.Trouble.ID == result.EndedProcess; err != nil || recording.History == nil {
			return c, err
		}
		if l.Name == "" {
			l.Name = recording.Name
			l.Label = l.Name
		}
		var sure bool
		c.Profile, sure = rig.Learn(&recording)
		c.TTL, c.Server, c.Notes, c.blind = recording.TTL, recording.History.Header.Server, nil, recording.Blind != ""
		c.Granted = slices.ContainsFunc(recording.History.Events, func(e history.Event) bool {
			return e.F == history.Acquire && e.Type == history.OK
		})
		const unchecked = ", so the run is judged from what clients saw: a hidden delete or extend of a rival's key, a false success and an orphan cannot be checked"
		switch {
		case c.blind:
			c.Notes = []string{recording.Blind + unchecked}
		case c.Granted && len(c.Keys) == 0:
			c.Notes = []string{"no key came with an acquire and went with its release" + unchecked}
		}
		if sure || key.engine == Sim {
			break
		}
	}
	return c, nil
}
