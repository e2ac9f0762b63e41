package search

import (
	"fmt"
	"strings"

	"github.com/lockrig/lockrig/internal/result"
	"github.com/lockrig/lockrig/internal/run"
	"github.com/lockrig/lockrig/nemesis"
)

// notCovered says what the verdict is silent about, and how to have each tried.
func (s *search) notCovered() []result.Gap {
	gaps := []result.Gap{}
	s.gaps(func(missing bool, what, why, how string) {
		if missing {
			gaps = append(gaps, result.Gap{What: what, Why: why, How: how})
		}
	})
	return gaps
}

func (s *search) topologyGaps(add func(missing bool, what, why, how string)) {
	elected := s.tried.Faults[string(nemesis.KillPrimary)] > 0
	add(!elected || s.Topology != nemesis.Sentinel, "sentinel",
		"there was no Sentinel election, and the client's own failover code did not run", "--topology sentinel")
	add(!elected || s.Topology != nemesis.Cluster, "cluster", "there was no Cluster election, and no key moved between shards",
		"--topology cluster")
}

func (s *search) lockGaps(add func(missing bool, what, why, how string)) {
	c := s.control
	declare := func(declared bool, ability, inGo string) string {
		if declared {
			return "let the search run to its end"
		}
		if s.lock.Traits().Declares {
			return fmt.Sprintf("list %q among what the adapter can do, as the files from lockrig init do", ability)
		}
		return inGo
	}
	add(!s.sharedLock, "threads", "two threads that share one lock object were never rivals",
		declare(c.Threads, "threads", "give locktest.Threads()"))
	add(s.tried.Faults[string(nemesis.Cancel)] == 0, "cancel", "no call was cancelled half-way", declare(c.Cancels, "cancel", ""))
	add(s.tried.Faults[string(nemesis.ClientClock)] == 0, "clock", "no client's wall clock was offset or stepped",
		declare(c.Clock, "clock", "read the time from Env.Now, and give locktest.Clock()"))
	add(true, "app", "how your application uses the lock was not tested: it can still release too soon, or read before it locks",
		"lockrig verify --app FILE")
	s.topologyGaps(add)
	add(c.SeveralHolders(), "witness", c.NoWitness, "")
	add(c.NoWitness != "" && !c.SeveralHolders(), "witness", c.NoWitness,
		"use a server that allows MONITOR and keyspace events, and a key that goes with its release")
	add(s.skipsTimers, "timers",
		"the lease is long, so time was skipped, and the lock's own timers (renewal, waiting, timeouts) met only a few faults in real time",
		"let the lock take the lease that lockrig asks for, and verify it with a short one")
	add(s.Engine == run.Sim, "live", "no real server or socket was used", "leave out --engine sim")
	if idle := s.idleKinds(); s.tried.SweepComplete && idle != nil {
		add(true, "faults", strings.Join(idle, ", ")+" had no effect in any run", "run again on a quieter machine, or with a longer --ttl")
	}
}

// idleKinds lists the kinds of the sweep that were never felt.
func (s *search) idleKinds() (idle []string) {
	for _, kind := range nemesis.Kinds() {
		if s.aimed[kind] && s.tried.Faults[string(kind)] == 0 && s.Shard.Count == 0 {
			idle = append(idle, string(kind))
		}
	}
	return idle
}
