package checker

import (
	"slices"
	"strings"

	"github.com/lockrig/lockrig/internal/timeline"
)

// Causes on servers with replicas.
var (
	causeUnreplicated = cause{
		"failover", causeFailover.text,
		"send WAIT after each write and check its count, which makes this rarer; and " + fixFencing,
	}
	causeSplitBrain = cause{
		"split-brain", "a primary that was cut off and replaced went on serving the lock",
		"send WAIT after each write and check its count, or set min-replicas-to-write; and " + fixFencing,
	}
	causeEmptyPrimary = cause{
		"empty-primary", "the primary restarted without the key, and its replica copied it",
		"persist every write, or let the replica take over before the primary restarts; and " + fixFencing,
	}
	causeStalePrimary = cause{
		"stale-primary", "the client keeps to a server that is no longer the lock's primary",
		"use a client that knows Sentinel or Cluster, and that asks for the primary again after an error",
	}
)

// redirection is the last command of a try that a server turned away as no longer its business, or none.
func (j *judge) redirection(try *timeline.Lease) timeline.EventID {
	for _, id := range slices.Backward(j.Commands) {
		if d := j.Detail(id); id > try.Invoke && id < try.Reply && d.Client == j.Name(try.Client) &&
			(strings.Contains(d.Reply, "READONLY") || strings.HasPrefix(d.Reply, "MOVED ")) {
			return id
		}
	}
	return none
}
