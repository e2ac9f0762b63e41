package run

import (
	"cmp"
	"context"
	"time"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/internal/engine/sim"
	"github.com/lockrig/lockrig/internal/result"
	"github.com/lockrig/lockrig/internal/rig"
	"github.com/lockrig/lockrig/internal/scenario"
	"github.com/lockrig/lockrig/nemesis"
)

// A Control is what a lock showed in a run without faults.
type Control struct {
	*rig.Profile
	// TTL is the lease to work with, which the subject may have changed.
	TTL time.Duration
	// Granted says that the lock was granted at all. Otherwise the profile is empty.
	Granted bool
	// Unproven says why the run does not show that the lock works here. No result can then be a pass.
	Unproven string
	// Server names the server, and Notes say what cannot be checked.
	Server string
	Notes  []string
	// NoWitness says why the lock's keys cannot be followed, if they cannot.
	NoWitness string
	// hasThreads and hasClock admit a scenario that asks for them. The profile has them only if a search may use them too.
	hasThreads, hasClock             bool
	blind, crashed, oddTTL, declares bool
	label                            string
	topology                         nemesis.Topology
	engineRefuses                    func(nemesis.Kind) error
	subjectAdmits                    func(scenario.Scenario) error
}

type controlKey struct {
	engine   Engine
	nodes    int
	ttl      time.Duration
	topology nemesis.Topology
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
	c, err := l.learn(ctx, r, l, short)
	if err == nil && short != key && (c.Unproven != "" || c.oddTTL || len(c.Keys) == 0 && len(c.Commands) > 3 && !c.blind) {
		c, err = l.learn(ctx, r, l, key)
	}
	if err != nil {
		return nil, err
	}
	c.TTL, c.label, c.engineRefuses = cmp.Or(c.TTL, key.ttl), l.Label, sim.Refuses
	c.topology, c.declares, c.subjectAdmits = key.topology, l.Traits().Declares, l.admits
	if err := r.proveKind(ctx, l, key, c); err != nil {
		return nil, err
	}
	c.hasThreads, c.hasClock = c.Threads, c.Clock
	c.Threads, c.Clock = c.Threads && (c.declares || l.Threads), c.Clock && (c.declares || l.Clock)
	if key.engine == Live {
		pool, err := r.openPool(ctx)
		if err != nil {
			return nil, err
		}
		c.engineRefuses = pool.Refuses
	}
	if l.controls == nil {
		l.controls = map[controlKey]*Control{}
	}
	l.controls[key], l.controls[controlKey{key.engine, key.nodes, c.TTL, key.topology}] = c, c
	return c, nil
}

// learn makes a control run, and makes it again while it may be the machine that spoils it.
func (r *Runner) learn(ctx context.Context, l *Lock, key controlKey) (*Control, error) {
	s := scenario.Scenario{Name: "control", Lock: l.Name, Topology: key.topology, Nodes: key.nodes, TTL: key.ttl,
		Workload: rig.Control(!l.Traits().Declares)}
	for tries := 1; ; tries++ {
		recording, res, err := r.execute(ctx, l, key.engine, rig.Job{Scenario: s}, result.KeepHistory)
		if err != nil || recording.History == nil {
			return &Control{Profile: &rig.Profile{}, crashed: res.Trouble.ID == result.EndedProcess}, err
		}
		if l.Name == "" {
			l.Name, l.Label = recording.Name, recording.Name
		}
		c, sure := readControl(&recording)
		broken := res.Shows(checker.Crash, checker.Warning)
		if sure && c.Unproven == "" || broken || key.engine == Sim || tries == LiveTries {
			if c.Unproven != "" && res.Disturbed {
				c.Unproven += "\n  the machine was busy, or the server far: a longer --ttl may help"
			}
			return c, nil
		}
	}
}

func readControl(recording *rig.Recording) (c *Control, sure bool) {
	run := controlRun{recording.History, recording.Seen}
	c = &Control{
		TTL: recording.TTL, Server: run.Header.Server, Unproven: run.unproven(),
		Granted: run.isGranted() == nil, NoWitness: recording.Blind, blind: recording.Blind != "",
	}
	c.Profile, sure = rig.Learn(recording)
	if c.SeveralHolders() {
		c.NoWitness = severalHolders
		return c, sure
	}
	if !c.blind && len(c.Keys) == 0 && c.Unproven == "" {
		c.NoWitness = "no key came with an acquire and went with its release"
	}
	if c.NoWitness != "" {
		c.NoWitness += ", so the run is judged from what clients saw: " +
			"a hidden delete or extend of a rival's key, a false success and an orphan cannot be checked"
		c.Notes = append(c.Notes, c.NoWitness)
	}
	if note := run.oddTTL(cmp.Or(c.TTL, run.Header.TTL)); note != "" {
		c.Notes, c.oddTTL = append(c.Notes, note), true
	}
	return c, sure
}
