package nemesis

import (
	"errors"
	"fmt"

	"github.com/lockrig/lockrig/internal/suggest"
)

// A Topology is how a lock's servers are arranged. The zero value is independent nodes.
type Topology string

// The topologies. Each is one node to a lock.
const (
	// Replica is a primary and its replica, behind one address that follows the primary.
	Replica Topology = "replica"
	// Sentinel is a primary, its replica and three sentinels.
	Sentinel Topology = "sentinel"
	// Cluster is three shards, each a primary and its replica.
	Cluster Topology = "cluster"
)

// UnmarshalText accepts only a known topology.
func (t *Topology) UnmarshalText(text []byte) (err error) {
	*t, err = suggest.OneOf("topology", string(text), Replica, Sentinel, Cluster)
	return err
}

// Refuses says why a kind of fault cannot be done on the topology, or returns nil.
func (t Topology) Refuses(kind Kind) error {
	switch traits := kind.Traits(); {
	case traits.Needs == NeedsTopology && t == "":
		return errors.New("it needs a topology: replica, sentinel or cluster")
	case traits.Needs == NeedsSentinel && t != Sentinel, traits.Needs == NeedsCluster && t != Cluster:
		return fmt.Errorf("it needs the topology %s", traits.Needs)
	case t != "" && traits.StopsServer && !kind.OnTopology():
		return fmt.Errorf("it is for independent nodes; a topology takes %s and %s", KillPrimary, RestartPrimary)
	}
	return nil
}

// OnTopology reports whether the kind is one that independent nodes cannot take.
func (k Kind) OnTopology() bool {
	needs := k.Traits().Needs
	return needs == NeedsTopology || needs == NeedsSentinel || needs == NeedsCluster
}
