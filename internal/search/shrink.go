package search

import (
	"context"
	"iter"
	"slices"

	"github.com/lockrig/lockrig/internal/rig"
	"github.com/lockrig/lockrig/internal/run"
	"github.com/lockrig/lockrig/internal/scenario"
	"github.com/lockrig/lockrig/nemesis"
	"github.com/lockrig/lockrig/workload"
)

// shrink takes faults, clients and steps away from a lead until none can go.
// Live, where each try takes real time, it spares the findings that fail nothing.
func (s *search) shrink(ctx context.Context, l *lead) error {
	if l.engine == run.Live && !l.finding.Severity.AtLeast(s.FailOn) {
		return nil
	}
	// A pass goes on from where it last succeeded, and the last pass finds nothing.
	for resume := 0; ; {
		shrunk, tried := false, 0
		for candidate := range smaller(l.scenario) {
			givenTTL := s.TTL != 0 && candidate.TTL != l.scenario.TTL
			if tried++; tried <= resume || givenTTL || candidate.Validate() != nil {
				continue
			}
			kept, err := s.adopt(ctx, l, candidate)
			if err != nil {
				s.mu.Lock()
				defer s.mu.Unlock()
				s.unshrunk++
				return err
			}
			if shrunk = kept; shrunk {
				break
			}
		}
		switch {
		case shrunk:
			resume = tried - 1
		case resume > 0:
			resume = 0
		default:
			return nil
		}
	}
}

// adopt makes the candidate the lead's scenario if it shows the same finding.
// A live one has to do so twice, lest a lucky race pass for a smaller story.
func (s *search) adopt(ctx context.Context, l *lead, candidate scenario.Scenario) (bool, error) {
	req, times := run.Request{Lock: s.lock, Scenario: candidate, Engine: l.engine}, 1
	if l.engine == run.Live {
		req.Keep, times = rig.Everything, 2
	}
	next := *l
	for range times {
		if err := ctx.Err(); err != nil {
			return false, err
		}
		result, err := s.runner.Run(ctx, req)
		if err != nil {
			return false, err
		}
		s.mu.Lock()
		s.runs++
		s.mu.Unlock()
		var shows bool
		if next.finding, shows = finding(result.Findings, l.finding); !shows || result.Unfired > 0 {
			return false, nil
		}
		next.history, next.harms = result.History, scenario.Harms(result.Findings)
	}
	next.scenario, next.trigger = candidate, trigger(candidate.Faults)
	*l = next
	return true, nil
}

// smaller yields each scenario that is one reduction away, the largest reductions first.
func smaller(s scenario.Scenario) iter.Seq[scenario.Scenario] {
	return func(yield func(scenario.Scenario) bool) {
		for _, reductions := range []func(scenario.Scenario) []scenario.Scenario{fewerFaults, fewerClients, fewerSteps, lessContention} {
			for _, candidate := range reductions(s) {
				if !yield(candidate) {
					return
				}
			}
		}
	}
}

func without[T any](items []T, i int) []T { return slices.Delete(slices.Clone(items), i, i+1) }

func fewerFaults(s scenario.Scenario) (all []scenario.Scenario) {
	for i := range s.Faults {
		c := s
		c.Faults = without(s.Faults, i)
		all = append(all, c)
	}
	if s.TTL == realisticTTL {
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
