// Package shrink makes a scenario smaller while it still shows a finding.
package shrink

import (
	"slices"

	"github.com/lockrig/lockrig/internal/scenario"
	"github.com/lockrig/lockrig/nemesis"
	"github.com/lockrig/lockrig/workload"
)

// Minimize takes faults, clients and steps away until none can go. Keeps runs a
// smaller scenario and says whether it is as good; its error ends the shrinking.
func Minimize(s scenario.Scenario, keeps func(scenario.Scenario) (bool, error)) error {
	// A pass goes on from where it last succeeded, and the last pass finds nothing.
	for next, shrunk := 0, false; ; {
		candidates := Smaller(s)
		if next >= len(candidates) {
			if !shrunk {
				return nil
			}
			next, shrunk = 0, false
			continue
		}
		kept := candidates[next].Validate() == nil
		if kept {
			var err error
			if kept, err = keeps(candidates[next]); err != nil {
				return err
			}
		}
		if kept {
			s, shrunk = candidates[next], shrunk || next > 0
		} else {
			next++
		}
	}
}

// Smaller lists each scenario that is one reduction away, the largest reductions first.
func Smaller(s scenario.Scenario) []scenario.Scenario {
	return slices.Concat(fewerFaults(s), fewerClients(s), fewerSteps(s), lessContention(s))
}

func without[T any](items []T, i int) []T { return slices.Delete(slices.Clone(items), i, i+1) }

func fewerFaults(s scenario.Scenario) (all []scenario.Scenario) {
	for i := range s.Faults {
		c := s
		c.Faults = without(s.Faults, i)
		all = append(all, c)
	}
	if s.TTL > scenario.DefaultTTL {
		// A short lease replays in less real time.
		c := s
		c.TTL = scenario.DefaultTTL
		all = append(all, c)
	}
	for i, f := range s.Faults {
		if len(f.Node) > 1 {
			c := s
			c.Faults = slices.Clone(s.Faults)
			c.Faults[i].Node = f.Node[:len(f.Node)-1]
			all = append(all, c)
		}
	}
	return all
}

func fewerClients(s scenario.Scenario) (all []scenario.Scenario) {
	for i, gone := range s.Workload.Script {
		c := s
		c.Workload.Script = without(s.Workload.Script, i)
		for j, role := range c.Workload.Script {
			c.Workload.Script[j].Steps = slices.DeleteFunc(slices.Clone(role.Steps), func(step workload.Step) bool {
				return step.Verb == workload.After && step.Name == gone.Client
			})
		}
		all = append(all, c)
	}
	return all
}

// fewerSteps goes from the end, where steps matter least. It keeps a cue that
// has steps after it: without one, the story would hang on a race.
func fewerSteps(s scenario.Scenario) (all []scenario.Scenario) {
	for i, role := range slices.Backward(s.Workload.Script) {
		for j, step := range slices.Backward(role.Steps) {
			if step.Verb == workload.After && j < len(role.Steps)-1 && (step.Cue != workload.Fault || len(s.Faults) > 0) {
				continue
			}
			// A client releases at the end anyway, and the story is clearer if it says so.
			if step.Verb == workload.Release && j == len(role.Steps)-1 && slices.ContainsFunc(role.Steps, asks) {
				continue
			}
			all = append(all, withSteps(s, i, without(role.Steps, j)))
			if step.Verb == workload.Release && j < len(role.Steps)-1 {
				all = append(all, withSteps(s, i, role.Steps[:j+1]))
			}
		}
	}
	return all
}

func asks(step workload.Step) bool {
	return step.Verb == workload.Acquire || step.Verb == workload.Wait || step.Verb == workload.Poll
}

func withSteps(s scenario.Scenario, role int, steps []workload.Step) scenario.Scenario {
	s.Workload.Script = slices.Clone(s.Workload.Script)
	s.Workload.Script[role].Steps = steps
	return s
}

func lessContention(s scenario.Scenario) (all []scenario.Scenario) {
	spec := s.Workload.Contention
	if spec == nil {
		return nil
	}
	add := func(change func(*workload.Contention)) {
		c := s
		c.Workload.Contention = new(*spec)
		change(c.Workload.Contention)
		clients := c.Workload.Clients()
		c.Faults = slices.DeleteFunc(slices.Clone(s.Faults), func(f nemesis.Fault) bool {
			return f.Client != "" && !slices.Contains(clients, f.Client)
		})
		all = append(all, c)
	}
	if spec.Clients > 1 {
		add(func(c *workload.Contention) { c.Clients-- })
	}
	if spec.Rounds > 1 {
		add(func(c *workload.Contention) { c.Rounds-- })
	}
	if spec.Extend > 0 {
		add(func(c *workload.Contention) { c.Extend = 0 })
	}
	return all
}
