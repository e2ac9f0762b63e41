package topology

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/lockrig/lockrig/internal/engine/server"
	"github.com/lockrig/lockrig/nemesis"
)

// A group is a topology that lockrig has started.
//
// At rest its timeouts are long, so that a busy machine causes no election. A
// fault that is meant to cause one shortens them until it is over.
type group struct {
	servers
	program string
	network *network
	manager manager

	// mu guards the shards' roles against readers other than the run's faults.
	mu sync.Mutex
	// faults counts those in force.
	faults int
}

// A manager is what sets one topology apart: who decides which server is the primary.
type manager interface {
	start(context.Context) error
	endpoints() []Endpoint
	// shardOf is the shard that serves the first of the keys, or nil if that is not known.
	shardOf(ctx context.Context, keys []string) (*shard, error)
	// elect returns when the replica has replaced a primary that cannot be reached.
	elect(context.Context, *shard) error
	// settle returns when every server that can be reached agrees on the roles.
	settle(context.Context) error
}

// Start starts the servers of a topology. The context bounds only the start.
func Start(ctx context.Context, program string, kind nemesis.Topology) (Node, error) {
	g := &group{program: program, network: newNetwork()}
	switch kind {
	case nemesis.Sentinel:
		g.manager = &sentinels{pair: pair{g}}
	case nemesis.Cluster:
		g.manager = &cluster{group: g}
	default:
		g.manager = pair{g}
	}
	if err := g.manager.start(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot start the %s topology: %w", kind, err), g.Close())
	}
	return g, nil
}

// add makes a member that has its address and is not yet running.
func (g *group) add() (m *member, err error) {
	m = &member{host: loopback}
	g.members = append(g.members, m)
	m.port, err = g.network.listen(m, func() string {
		if !m.started.Load() {
			return ""
		}
		return m.Addr()
	})
	return m, err
}

func (g *group) launch(ctx context.Context, m *member, how server.Member) (err error) {
	m.Server, err = server.LaunchMember(ctx, g.program, how)
	m.started.Store(err == nil)
	return err
}

// startShards starts the members, as primaries and replicas in turn that do not yet know of each other.
// More adds to a member's configuration.
func (g *group) startShards(ctx context.Context, more func(m *member, dir string, sparePort int) string) error {
	for two := range slices.Chunk(g.members, 2) {
		g.shards = append(g.shards, &shard{two[0], two[1]})
	}
	var all errgroup.Group
	for i, m := range g.members {
		all.Go(func() error {
			return g.launch(ctx, m, server.Member{Replica: i%2 == 1, Config: func(dir string, sparePort int) string {
				return "replica-announce-ip " + loopback + "\nreplica-announce-port " + m.port + "\n" + more(m, dir, sparePort)
			}})
		})
	}
	return all.Wait()
}

// watchShards attaches the witnesses, for as long as the group lives.
func (g *group) watchShards() error {
	for _, s := range g.shards {
		if err := errors.Join(g.follower.watch(s.primary), g.follower.watch(s.replica)); err != nil {
			return err
		}
	}
	return nil
}

// replicating has the conditions that each replica follows its primary, where both can be reached.
func (g *group) replicating() (all []condition) {
	for _, s := range g.shards {
		if !g.network.isCut(s.primary) && !g.network.isCut(s.replica) {
			all = append(all, s.replicates)
		}
	}
	return all
}

func (g *group) Endpoints() []Endpoint {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.manager.endpoints()
}

// eachMember has an endpoint for each member, in order.
func (g *group) eachMember(seed func(*member) bool) []Endpoint {
	all := make([]Endpoint, len(g.members))
	for i, m := range g.members {
		all[i] = Endpoint{Server: m.Server, Names: []string{m.announced()}, Seed: seed(m), Sentinel: m.sentinel}
	}
	return all
}

func (g *group) Master() string {
	if _, has := g.manager.(*sentinels); has {
		return masterName
	}
	return ""
}

func (g *group) Check(ctx context.Context) error {
	for _, m := range g.members {
		// The first failure may be that of a connection that a sentinel has closed.
		if m.Check(ctx) != nil {
			if err := m.Check(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

func (g *group) Reset(ctx context.Context, _ string) error {
	g.follower.stop()
	if g.faults > 0 {
		return errors.New("the run ended with a fault in force")
	}
	for _, s := range g.shards {
		err := errors.Join(s.primary.run(ctx, "FLUSHALL", "SCRIPT FLUSH"), s.replica.run(ctx, "SCRIPT FLUSH"))
		if err == nil {
			err = await(ctx, s.replicates, s.caughtUp())
		}
		if err != nil {
			return err
		}
	}
	return g.Sync(ctx)
}

func (g *group) Close() error {
	g.follower.stop()
	g.network.close()
	return g.servers.Close()
}
