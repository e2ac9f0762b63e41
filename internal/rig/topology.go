package rig

import (
	"fmt"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/lockrig/lockrig/internal/rig/inject"
	"github.com/lockrig/lockrig/lock"
	"github.com/lockrig/lockrig/nemesis"
)

// give tells a lock of one more node. The options are go-redis's defaults, as for [node].
func give(env *lock.Env, topology nemesis.Topology, a Access) {
	switch topology {
	case nemesis.Sentinel:
		env.Sentinel = &redis.FailoverOptions{
			MasterName: a.Master, SentinelAddrs: a.Addrs, Dialer: a.Dial, ContextTimeoutEnabled: true, DisableIdentity: true,
			ReadBufferSize: 1024, WriteBufferSize: 1024,
		}
	case nemesis.Cluster:
		env.Cluster = &redis.ClusterOptions{
			Addrs: a.Addrs, Dialer: a.Dial, ContextTimeoutEnabled: true, DisableIdentity: true,
			MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
			ReadBufferSize:           1024, WriteBufferSize: 1024,
		}
	default:
		env.Nodes = append(env.Nodes, node(a))
	}
}

// startHint is for a lock that did not start, and may not know of topologies.
func startHint(topology nemesis.Topology) string {
	if topology != nemesis.Sentinel && topology != nemesis.Cluster {
		return ""
	}
	return fmt.Sprintf("\nOn this topology a lock is given no nodes: a Go lock calls Env.Client, and an adapter reads %q in its init",
		topology)
}

// applyToGroup does a fault of a topology, whose servers are node 1. Its client is named as its links are.
func (r *rig) applyToGroup(f nemesis.Fault, lockName string, done func(inject.Undo)) {
	var keys []string
	for _, key := range r.ledgers[0].Keys() {
		keys = append(keys, key.Name)
	}
	// The fault may come before the lock has made its keys.
	if r.Profile != nil && lockName != "" {
		for _, pattern := range r.Profile.Keys {
			if !pattern.Opaque {
				keys = append(keys, pattern.Before+r.Prefix+lockName+pattern.After)
			}
		}
	}
	var undo func() error
	r.job(f, func() (err error) {
		undo, err = r.engine.Disturb(1, GroupFault{Do: f.Do, Client: f.Client, Delay: f.Delay.Of(r.Scenario.TTL), Keys: keys})
		return err
	}, func() {
		if undo == nil {
			done(nil)
			return
		}
		done(func(undone func()) { r.job(f, undo, undone) })
	})
}
