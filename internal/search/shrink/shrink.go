// Package shrink makes a scenario smaller while it still shows a finding.
package shrink

import (
	"slices"

	"github.com/lockrig/lockrig/internal/scenario"
	"github.com/lockrig/lockrig/nemesis"
	"github.com/lockrig/lockrig/span"
	"github.com/lockrig/lockrig/workload"
)

// Minimize applies reductions until none is left. Pick runs the first few of some smaller
// scenarios, and gives the index of the first that is as good, or else how many it tried.
func Minimize(
	s scenario.Scenario, reductions func(scenario.Scenario) []scenario.Scenario,
	pick func([]scenario.Scenario) (i int, kept bool, err error),
) error {
	// A pass goes on from where it last succeeded, and the last pass finds nothing.
	for next, again := 0, false; ; {
		smaller := slices.DeleteFunc(reductions(s), func(c scenario.Scenario) bool { return c.Validate() != nil })
		if next >= len(smaller) {
			if !again {
				return nil
			}
			next, again = 0, false
			continue
		}
		i, kept, err := pick(smaller[next:])
		if err != nil {
			return err
		}
		if next += i; kept {
			s, again = smaller[next], again || next > 0
		}
	}
}

// Smaller lists each scenario that is one reduction away, the largest reductions first.
func Smaller(s scenario.Scenario) []scenario.Scenario {
	return slices.Concat(FewerFaults(s), fewerClients(s), bareBones(s), fewerSteps(s), lessContention(s), smallerOffsets(s))
}

func without[T any](items []T, i int) []T { return slices.Delete(slices.Clone(items), i, i+1) }

// FewerFaults lists the reductions that change what triggers a finding, and those of the lease and the nodes.
func FewerFaults(s scenario.Scenario) (all []scenario.Scenario) {
	for i := range s.Faults {
		all = append(all, WithoutFault(s, i))
	}
	if s.Workload.Threads {
		c := s
		c.Workload.Threads = false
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

// WithoutFault is the scenario without its ith fault.
func WithoutFault(s scenario.Scenario, i int) scenario.Scenario {
	gone := s.Faults[i]
	if s.Faults = without(s.Faults, i); len(s.Faults) == 0 {
		s.Workload.Script = withoutFaultCues(s.Workload.Script, gone)
	}
	return s
}

// Staggered has each client ask a little later than the one before it. That changes nothing in a story
// that faults and events put in order. It reports whether the scenario has such steps.
func Staggered(s scenario.Scenario) (_ scenario.Scenario, differs bool) {
	for i, role := range s.Workload.Script {
		var steps []workload.Step
		for j, step := range role.Steps {
			turn := i
			if i == 0 && j > 0 && role.Steps[j-1].Verb == workload.After {
				turn = len(s.Workload.Script) // it would race the next step of the client that cued it
			}
			if turn > 0 && asks(step) {
				steps, differs = append(steps, workload.Step{Verb: workload.Sleep, For: span.TTLs(0.017 * float64(turn))}), true
			}
			steps = append(steps, step)
		}
		s = withSteps(s, i, steps)
	}
	return s, differs
}

// withoutFaultCues has the clients that waited for the last fault wait for the
// event just before it instead. With no fault they would not wait at all, and the story would hang on a race.
func withoutFaultCues(script workload.Script, gone nemesis.Fault) workload.Script {
	granted := workload.Step{Verb: workload.After, Name: gone.Client, Cue: workload.Acquires}
	script = slices.Clone(script)
	for i, role := range script {
		steps := slices.Clone(role.Steps)
		at := slices.IndexFunc(steps, func(step workload.Step) bool { return step.Cue.OnFaults() })
		if at >= 0 && gone.Client != "" && gone.Client != role.Client && !slices.Contains(steps[:at], granted) {
			// A later one would wait for a second grant.
			steps = slices.DeleteFunc(steps, func(step workload.Step) bool { return step == granted })
			steps[at] = granted
		}
		script[i].Steps = slices.DeleteFunc(steps, func(step workload.Step) bool { return step.Cue.OnFaults() })
	}
	return script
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

// bareBones takes many steps away at once: all that follows each client's first release, with and without the work before it.
func bareBones(s scenario.Scenario) (all []scenario.Scenario) {
	cut, idle := s, s
	for i, role := range s.Workload.Script {
		steps := role.Steps
		if at := slices.IndexFunc(steps, func(step workload.Step) bool { return step.Verb == workload.Release }); at >= 0 {
			steps = steps[:at+1]
		}
		cut = withSteps(cut, i, steps)
		idle = withSteps(idle, i,
			slices.DeleteFunc(slices.Clone(steps), func(step workload.Step) bool { return step.Verb == workload.Work }))
	}
	for _, c := range []scenario.Scenario{idle, cut} {
		if countSteps(c) < countSteps(s)-1 && (all == nil || countSteps(c) > countSteps(idle)) {
			all = append(all, c)
		}
	}
	return all
}

func countSteps(s scenario.Scenario) (n int) {
	for _, role := range s.Workload.Script {
		n += len(role.Steps)
	}
	return n
}

// fewerSteps goes from the end, where steps matter least. It keeps a cue that
// has steps after it: without one, the story would hang on a race.
func fewerSteps(s scenario.Scenario) (all []scenario.Scenario) {
	for i, role := range slices.Backward(s.Workload.Script) {
		for j, step := range slices.Backward(role.Steps) {
			if step.Verb == workload.After && j < len(role.Steps)-1 {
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

func asks(step workload.Step) bool { return step.Verb.Asks() }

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
	if spec.Reenter > 0 {
		add(func(c *workload.Contention) { c.Reenter = 0 })
	}
	if spec.Extend > 0 {
		add(func(c *workload.Contention) { c.Extend = 0 })
	}
	return all
}
