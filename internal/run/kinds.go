package run

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/result"
	"github.com/lockrig/lockrig/internal/rig"
	"github.com/lockrig/lockrig/internal/scenario"
	"github.com/lockrig/lockrig/workload"
)

// mostPermits bounds a semaphore under test, since a client of its own takes each permit.
const mostPermits = 32

// severalHolders is why such a lock has no witness.
const severalHolders = "a change to a key that several holders share does not say whose place changed, " +
	"so the lock is judged from what clients saw: a wrong release shows only as one holder too many"

// A kindProof is a run without faults in which a lock has to be what it declares.
type kindProof struct {
	script workload.Script
	// together are granted the lock before anybody releases it, and then next is.
	together []string
	next     string
	// notTogether and notNext say what it means if they are not.
	notTogether, notNext string
}

func kindProofs(p *rig.Profile) (all []kindProof) {
	if p.Reenters {
		all = append(all, kindProof{
			script: workload.Script{
				{Client: "A", Steps: workload.Steps("poll, reenter, release, release")},
				{Client: "B", Steps: workload.Steps("after A finishes, poll 0.4ttl, release")},
			},
			together: []string{"A", "A"}, next: "B",
			notTogether: "the lock says that it is re-entrant, and did not let its holder in again",
			notNext:     "the last release of a nested hold did not let the next client in",
		})
	}
	switch {
	case p.Shares:
		proof := inTurn(2, " shared", 2)
		proof.notTogether, proof.notNext = "the lock says that it has a shared mode, and did not admit two readers",
			"the readers' releases did not let a writer in"
		all = append(all, proof)
	case p.Permits > 0:
		proof := inTurn(p.Permits, "", 1)
		proof.notTogether = fmt.Sprintf("the lock says that it has %d permits, and did not grant that many at once", p.Permits)
		proof.notNext = "a release did not give its permit to the next client"
		all = append(all, proof)
	}
	return all
}

// inTurn has holders come one after another. The first few then leave, and one more client asks.
func inTurn(holders int, mode string, leaving int) kindProof {
	names := workload.Names(holders + 1)
	proof := kindProof{together: names[:holders], next: names[holders]}
	var left string
	for i, name := range proof.together {
		steps := "poll" + mode + " 0.3ttl"
		if i > 0 {
			steps = "after " + names[i-1] + " acquires, " + steps
		}
		switch {
		case i >= leaving:
			steps += ", after " + proof.next + " finishes"
		case i < holders-1:
			steps += ", after " + names[holders-1] + " acquires"
		}
		if i < leaving {
			left += "after " + name + " releases, "
		}
		proof.script = append(proof.script, workload.Role{Client: name, Steps: workload.Steps(steps + ", release")})
	}
	proof.script = append(proof.script, workload.Role{Client: proof.next, Steps: workload.Steps(left + "poll 0.4ttl, release")})
	return proof
}

// proveKind adds to a control run one for each thing that the lock declares.
func (r *Runner) proveKind(ctx context.Context, l *Lock, key controlKey, c *Control) error {
	if c.Permits < 0 || c.Permits > mostPermits {
		return fmt.Errorf("the lock has %d permits, and lockrig fills 1 to %d: give it 2 or 3, which show the same flaws sooner",
			c.Permits, mostPermits)
	}
	for _, proof := range kindProofs(c.Profile) {
		s := scenario.Scenario{Name: "control", Lock: l.Name, Topology: key.topology, Nodes: key.nodes, TTL: c.TTL,
			Workload: workload.Spec{Script: proof.script}}
		for tries := 1; c.Unproven == ""; tries++ {
			recording, res, err := r.execute(ctx, l, key.engine, rig.Job{Scenario: s, Profile: c.Profile}, result.KeepHistory)
			if err != nil {
				return err
			}
			if recording.History == nil {
				c.Unproven = "with no fault at all, " + res.Trouble.Text
				break
			}
			run := controlRun{recording.History, recording.Seen}
			short := proof.judge(run)
			if short == nil {
				c.Scripts = slices.Compact(slices.Sorted(slices.Values(slices.Concat(c.Scripts, recording.Scripts))))
				break
			}
			if key.engine == Sim || tries == LiveTries {
				c.Unproven = "with no fault at all, " + short.what + run.quote(short)
			}
		}
	}
	return nil
}

func (p kindProof) judge(run controlRun) *shortfall {
	released := slices.IndexFunc(run.Events, func(e history.Event) bool { return e.F == history.Release })
	missing := slices.Clone(p.together)
	for _, e := range run.Events[:max(released, 0)] {
		if at := slices.Index(missing, e.Process); at >= 0 && e.F == history.Acquire && e.Type == history.OK {
			missing = slices.Delete(missing, at, at+1)
		}
	}
	if len(missing) > 0 {
		return &shortfall{p.notTogether, history.Acquire, missing[0]}
	}
	// Any later, and a lease may simply have run out.
	if granted := run.completions(p.next, history.Acquire, history.OK); granted == nil ||
		granted[0].Time > run.Events[released].Time+run.Header.TTL*3/4 {
		return &shortfall{p.notNext, history.Release, p.together[0]}
	}
	return nil
}

// admitsHolders says why a scenario is not for this kind of lock, or returns nil.
func (c *Control) admitsHolders(s scenario.Scenario) error {
	switch permits := max(c.Permits, 1); {
	case !c.Granted:
	case s.Permits != nil && *s.Permits != permits:
		return fmt.Errorf("the scenario is for a lock with %d permits, and %s has %d", *s.Permits, c.label, permits)
	case s.Workload.Reenters() && !c.Reenters:
		return fmt.Errorf("the scenario re-enters the lock, and %s does not say that it is re-entrant", c.label)
	case s.Workload.AsksForSeveral() && !c.Several:
		return fmt.Errorf("the scenario asks for several names at once, and %s takes one at a time", c.label)
	case s.Workload.Shares() && !c.Shares:
		return fmt.Errorf("the scenario has readers, and %s has no shared mode", c.label)
	case s.Workload.UsesStore() && c.Permits > 0 && !c.Shares:
		return errors.New("the scenario's store needs a lock with one holder, and " + c.label + " is a semaphore")
	}
	return nil
}
