package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"github.com/lockrig/lockrig/internal/engine/proxy"
	"github.com/lockrig/lockrig/internal/engine/server"
	"github.com/lockrig/lockrig/internal/engine/topology"
	"github.com/lockrig/lockrig/internal/rig"
	"github.com/lockrig/lockrig/internal/rig/loop"
	"github.com/lockrig/lockrig/internal/scenario"
	"github.com/lockrig/lockrig/internal/subject"
	"github.com/lockrig/lockrig/nemesis"
)

// Config says which servers to use.
type Config struct {
	// Program is the server to start, as for [server.Launch].
	Program string
	// Redis are the URLs of running servers to use instead, and Toxiproxy that of a running toxiproxy.
	Redis     []string
	Toxiproxy string
}

// A Pool keeps servers between runs. It is safe for concurrent use, and gives
// each run that is going on servers of its own.
type Pool struct {
	config Config
	// proxies carry the lock's links, and local those to servers that are always ours.
	proxies, local *proxy.Proxies
	// first is the first server, which answers for all of them.
	first server.Server
	// entry is set if the user gave a sentinel or a cluster node.
	entry *server.Entry
	// groups has a token for each run on a topology.
	groups chan struct{}
	room   room

	mu    sync.Mutex
	idle  map[nemesis.Topology][]*serverSet
	nodes []topology.Node
	runs  int
	// death is that of a server of ours. Something else is at work on this machine then, so no further run starts.
	death error
}

// A serverSet is the servers of one run.
type serverSet struct {
	topology nemesis.Topology
	nodes    []topology.Node
	store    topology.Node
}

// mostGroups bounds the topologies that run at once, each of which is up to six processes.
const mostGroups = 8

// Open starts or reaches the first server, so that a wrong set-up shows at once.
func Open(ctx context.Context, config Config) (*Pool, error) {
	pool := &Pool{config: config, local: proxy.Embedded(), groups: make(chan struct{}, mostGroups)}
	pool.proxies, pool.room.spare = pool.local, map[string]int64{}
	if config.Toxiproxy != "" {
		remote, err := proxy.Remote(ctx, config.Toxiproxy)
		if err != nil {
			return nil, err
		}
		pool.proxies = remote
	}
	s := &serverSet{}
	if config.Program == "" {
		pool.config.Program = server.Installed(ctx)
	}
	err := pool.identify(ctx)
	if s.topology = pool.Topology(); err == nil {
		err = pool.startServers(ctx, s, max(len(config.Redis), 1), false)
	}
	if err == nil && pool.entry == nil && (len(config.Redis) > 0 || config.Toxiproxy != "") {
		err = pool.preflight(ctx, s.nodes)
	}
	if err != nil {
		return nil, errors.Join(explainSocketLimit(err), pool.Close())
	}
	pool.first, pool.idle = firstServer(s.nodes[0]), map[nemesis.Topology][]*serverSet{s.topology: {s}}
	return pool, nil
}

func (pool *Pool) identify(ctx context.Context) error {
	if len(pool.config.Redis) != 1 {
		return nil
	}
	entry, err := server.Identify(ctx, pool.config.Redis[0])
	if err == nil && entry.Mode != "standalone" {
		pool.entry = entry
	}
	return err
}

// Topology is that of the servers that the user gave.
func (pool *Pool) Topology() nemesis.Topology {
	if pool.entry == nil {
		return ""
	}
	return nemesis.Topology(pool.entry.Mode)
}

// Offers says why runs cannot have a topology, or returns nil.
func (pool *Pool) Offers(t nemesis.Topology) error {
	switch given := len(pool.config.Redis) > 0; {
	case t == pool.Topology():
		return nil
	case given:
		return fmt.Errorf("the run needs the topology %s, and --redis gives %s servers: leave it out, and lockrig starts its own", t,
			cmp.Or(pool.Topology(), "standalone"))
	case !pool.first.Can(server.Failover):
		return fmt.Errorf("the topology %s needs real servers: install Redis 7 or Valkey (apt install redis-server, or brew install redis), "+
			"so that redis-server or valkey-server is on PATH, or name one with --server", t)
	}
	return nil
}

// ServerName is the product and version of the lock's servers.
func (pool *Pool) ServerName() string { return pool.first.Name() }

// Refuses says why the pool's servers cannot take a kind of fault, or returns nil.
func (pool *Pool) Refuses(kind nemesis.Kind) error {
	switch {
	case kind.Target() == nemesis.OnServer && !pool.first.Can(server.Faults):
		return errors.New("servers that lockrig did not start get no server faults")
	case kind.Traits().Needs == nemesis.NeedsReplica && !pool.first.Can(server.Failover):
		return errors.New("a replica needs a real redis-server or valkey-server")
	}
	return nil
}

// Close stops the servers that the pool started, and undoes what it did to others.
func (pool *Pool) Close() error {
	err := errors.Join(pool.proxies.Close(), pool.local.Close())
	pool.mu.Lock()
	defer pool.mu.Unlock()
	for _, s := range slices.Backward(pool.nodes) {
		err = errors.Join(err, s.Close())
	}
	return err
}

// startServers gives a set the servers that it lacks, and sees that they have room for a run.
func (pool *Pool) startServers(ctx context.Context, s *serverSet, nodes int, store bool) (err error) {
	keep := func(started topology.Node, err error) (topology.Node, error) {
		if err != nil {
			return nil, err
		}
		pool.mu.Lock()
		defer pool.mu.Unlock()
		pool.nodes = append(pool.nodes, started)
		return started, nil
	}
	for len(s.nodes) < nodes {
		node, err := keep(pool.startNode(ctx, s.topology, len(s.nodes)))
		if err != nil {
			return err
		}
		s.nodes = append(s.nodes, node)
	}
	for _, node := range s.nodes[:nodes] {
		if err := pool.room.check(ctx, node); err != nil {
			return err
		}
	}
	if store && s.store == nil {
		s.store, err = keep(standalone(server.Launch(ctx, pool.config.Program)))
	}
	return err
}

func (pool *Pool) startNode(ctx context.Context, t nemesis.Topology, index int) (topology.Node, error) {
	switch urls := pool.config.Redis; {
	case pool.entry != nil:
		return topology.Attach(ctx, pool.entry)
	case len(urls) > 0:
		return standalone(server.Attach(ctx, urls[index]))
	case t != "":
		return topology.Start(ctx, pool.config.Program, t)
	}
	return standalone(server.Launch(ctx, pool.config.Program))
}

func standalone(s server.Server, err error) (topology.Node, error) {
	return topology.Standalone(s), err
}

// take gives a free set of servers and a prefix that no other run has, here or on a shared server.
func (pool *Pool) take(t nemesis.Topology) (*serverSet, string) {
	pool.mu.Lock()
	defer pool.mu.Unlock()
	pool.runs++
	prefix := "r" + strconv.Itoa(pool.runs) + ":"
	if len(pool.config.Redis) > 0 {
		prefix = sharedPrefix()
	}
	if last := len(pool.idle[t]) - 1; last >= 0 {
		s := pool.idle[t][last]
		pool.idle[t] = pool.idle[t][:last]
		return s, prefix
	}
	return &serverSet{topology: t}, prefix
}

// Run carries out a job as [rig.Run] does, under a prefix of the pool's choosing.
func (pool *Pool) Run(ctx context.Context, under subject.Subject, job rig.Job) (*rig.Recording, error) {
	pool.mu.Lock()
	death := pool.death
	pool.mu.Unlock()
	if death != nil {
		return nil, death
	}
	recording, err := pool.run(ctx, under, job)
	return recording, explainSocketLimit(err)
}

func (pool *Pool) run(ctx context.Context, under subject.Subject, job rig.Job) (*rig.Recording, error) {
	if job.Scenario.Topology != "" {
		select {
		case pool.groups <- struct{}{}:
			defer func() { <-pool.groups }()
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	var s *serverSet
	s, job.Prefix = pool.take(job.Scenario.Topology)
	if err := pool.startServers(ctx, s, job.Scenario.Nodes, job.Scenario.Workload.UsesStore()); err != nil {
		return nil, err
	}
	recording, err := pool.runAt(ctx, s, under, job)
	pool.noteDeaths(context.WithoutCancel(ctx), s)
	if pool.entry != nil && err == nil {
		// After a failover of its own, a user's topology was not watched where the lock was.
		err = s.nodes[0].Check(ctx)
	}
	if resetErr := s.reset(context.WithoutCancel(ctx), job); resetErr != nil {
		// The run has said so if a server was lost. The set is left out from here on.
		if err == nil && len(pool.config.Redis) > 0 {
			err = fmt.Errorf("cannot remove the keys under %s: %w", job.Prefix, resetErr)
		}
		if s.topology != "" {
			_ = s.nodes[0].Close()
		}
		return recording, err
	}
	pool.mu.Lock()
	defer pool.mu.Unlock()
	pool.idle[s.topology] = append(pool.idle[s.topology], s)
	return recording, err
}

// noteDeaths goes before a reset, which would start a dead server again.
func (pool *Pool) noteDeaths(ctx context.Context, s *serverSet) {
	for _, node := range append(slices.Clip(s.nodes), s.store) {
		if node == nil || !firstServer(node).Can(server.Faults) {
			continue
		}
		if err := node.Check(ctx); err != nil {
			pool.mu.Lock()
			pool.death = fmt.Errorf("a server was lost: %w", explainSocketLimit(err))
			pool.mu.Unlock()
		}
	}
}

func (pool *Pool) runAt(ctx context.Context, s *serverSet, under subject.Subject, job rig.Job) (*rig.Recording, error) {
	if err := pool.prepare(ctx, s, job.Scenario); err != nil {
		return nil, err
	}
	l := loop.Start(nil)
	defer l.Stop()
	e := &engine{loop: l, pool: pool, servers: s, lost: map[int]func(error){}}
	var end context.CancelFunc
	e.ctx, end = context.WithCancel(context.WithoutCancel(ctx))
	ctx, e.abort = context.WithCancelCause(ctx)
	defer e.abort(nil)
	recording, err := rig.Run(ctx, l, e, under, job)
	end()
	if closeErr := l.Await(e.close); closeErr != nil {
		return nil, closeErr
	}
	return recording, err
}

// prepare sets up what some server faults need to be there from the start.
func (pool *Pool) prepare(ctx context.Context, s *serverSet, sc scenario.Scenario) error {
	persisted, replicated := map[int]bool{}, map[int]bool{}
	for _, f := range sc.Plan() {
		for _, n := range f.Nodes(sc.Nodes) {
			var err error
			switch {
			case f.Do == nemesis.RestartAOF && !persisted[n]:
				persisted[n], err = true, firstServer(s.nodes[n-1]).Persist(ctx)
			case f.Do == nemesis.Failover && !replicated[n]:
				replicated[n], err = true, firstServer(s.nodes[n-1]).Replicate(ctx, pool.local)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *serverSet) reset(ctx context.Context, job rig.Job) error {
	var err error
	for _, node := range s.nodes[:job.Scenario.Nodes] {
		err = errors.Join(err, node.Reset(ctx, job.Prefix))
	}
	if job.Scenario.Workload.UsesStore() {
		err = errors.Join(err, s.store.Reset(ctx, job.Prefix))
	}
	return err
}
