package live

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"github.com/lockrig/lockrig/internal/engine/proxy"
	"github.com/lockrig/lockrig/internal/engine/server"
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

// A Lab keeps servers between runs. It is safe for concurrent use, and gives
// each run that is going on servers of its own.
type Lab struct {
	config Config
	// proxies carry the lock's links, and local those to servers that are always ours.
	proxies, local *proxy.Proxies
	// first is the first server, which answers for all of them.
	first server.Server

	mu      sync.Mutex
	idle    []*serverSet
	servers []server.Server
	runs    int
	// death is that of a server of ours. Something else is at work on this machine then, so no further run starts.
	death error
}

// A serverSet is the servers of one run.
type serverSet struct {
	nodes []server.Server
	store server.Server
}

// Open starts or reaches the first server, so that a wrong set-up shows at once.
func Open(ctx context.Context, config Config) (*Lab, error) {
	pool := &Lab{config: config, local: proxy.Embedded()}
	pool.proxies = pool.local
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
	err := pool.startServers(ctx, s, max(len(config.Redis), 1), false)
	if err == nil && (len(config.Redis) > 0 || config.Toxiproxy != "") {
		err = pool.preflight(ctx, s.nodes)
	}
	if err != nil {
		return nil, errors.Join(explainSocketLimit(err), pool.Close())
	}
	pool.first, pool.idle = s.nodes[0], []*serverSet{s}
	return pool, nil
}

// ServerName is the product and version of the lock's servers.
func (pool *Lab) ServerName() string { return pool.first.Name() }

// Refuses says why the pool's servers cannot take a kind of fault, or returns nil.
func (pool *Lab) Refuses(kind nemesis.Kind) error {
	switch {
	case kind.Target() == nemesis.OnServer && !pool.first.Can(server.Faults):
		return errors.New("servers that lockrig did not start get no server faults")
	case kind.Traits().Needs == nemesis.NeedsReplica && !pool.first.Can(server.Failover):
		return errors.New("a replica needs a real redis-server or valkey-server")
	}
	return nil
}

// Close stops the servers that the pool started, and undoes what it did to others.
func (pool *Lab) Close() error {
	err := errors.Join(pool.proxies.Close(), pool.local.Close())
	pool.mu.Lock()
	defer pool.mu.Unlock()
	for _, s := range slices.Backward(pool.servers) {
		err = errors.Join(err, s.Close())
	}
	return err
}

// startServers gives a set the servers that it lacks.
func (pool *Lab) startServers(ctx context.Context, s *serverSet, nodes int, store bool) (err error) {
	keep := func(started server.Server, err error) (server.Server, error) {
		if err != nil {
			return nil, err
		}
		pool.mu.Lock()
		defer pool.mu.Unlock()
		pool.servers = append(pool.servers, started)
		return started, nil
	}
	for len(s.nodes) < nodes {
		var node server.Server
		if urls := pool.config.Redis; len(urls) > 0 {
			node, err = keep(server.Attach(ctx, urls[len(s.nodes)]))
		} else {
			node, err = keep(server.Launch(ctx, pool.config.Program))
		}
		if err != nil {
			return err
		}
		s.nodes = append(s.nodes, node)
	}
	if store && s.store == nil {
		s.store, err = keep(server.Launch(ctx, pool.config.Program))
	}
	return err
}

// take gives a free set of servers and a prefix that no other run has, here or on a shared server.
func (pool *Lab) take() (*serverSet, string) {
	pool.mu.Lock()
	defer pool.mu.Unlock()
	pool.runs++
	prefix := "r" + strconv.Itoa(pool.runs) + ":"
	if len(pool.config.Redis) > 0 {
		prefix = sharedPrefix()
	}
	if last := len(pool.idle) - 1; last >= 0 {
		s := pool.idle[last]
		pool.idle = pool.idle[:last]
		return s, prefix
	}
	return &serverSet{}, prefix
}

// Run carries out a job as [rig.Run] does, under a prefix of the pool's choosing.
func (pool *Lab) Run(ctx context.Context, under subject.Subject, job rig.Job) (*rig.Recording, error) {
	pool.mu.Lock()
	death := pool.death
	pool.mu.Unlock()
	if death != nil {
		return nil, death
	}
	recording, err := pool.run(ctx, under, job)
	return recording, explainSocketLimit(err)
}

func (pool *Lab) run(ctx context.Context, under subject.Subject, job rig.Job) (*rig.Recording, error) {
	var s *serverSet
	s, job.Prefix = pool.take()
	if err := pool.startServers(ctx, s, job.Scenario.Nodes, job.Scenario.Workload.UsesStore()); err != nil {
		return nil, err
	}
	recording, err := pool.runAt(ctx, s, under, job)
	pool.noteDeaths(context.WithoutCancel(ctx), s)
	if resetErr := s.reset(context.WithoutCancel(ctx), job); resetErr != nil {
		// The run has said so if a server was lost. The set is left out from here on.
		if err == nil && len(pool.config.Redis) > 0 {
			err = fmt.Errorf("cannot remove the keys under %s: %w", job.Prefix, resetErr)
		}
		return recording, err
	}
	pool.mu.Lock()
	defer pool.mu.Unlock()
	pool.idle = append(pool.idle, s)
	return recording, err
}

// noteDeaths goes before a reset, which would start a dead server again.
func (pool *Lab) noteDeaths(ctx context.Context, s *serverSet) {
	for _, node := range append(slices.Clip(s.nodes), s.store) {
		if node == nil || !node.Can(server.Faults) {
			continue
		}
		if err := node.Check(ctx); err != nil {
			pool.mu.Lock()
			pool.death = fmt.Errorf("a server was lost: %w", explainSocketLimit(err))
			pool.mu.Unlock()
		}
	}
}

func (pool *Lab) runAt(ctx context.Context, s *serverSet, under subject.Subject, job rig.Job) (*rig.Recording, error) {
	if err := pool.prepare(ctx, s, job.Scenario); err != nil {
		return nil, err
	}
	l := loop.Start(nil)
	defer l.Stop()
	e := &engine{loop: l, pool: pool, servers: s, links: map[linkName]*link{}, lost: map[int]func(error){}}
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
func (pool *Lab) prepare(ctx context.Context, s *serverSet, sc scenario.Scenario) error {
	persisted, replicated := map[int]bool{}, map[int]bool{}
	for _, f := range sc.Plan() {
		for _, n := range f.Nodes(sc.Nodes) {
			var err error
			switch {
			case f.Do == nemesis.RestartAOF && !persisted[n]:
				persisted[n], err = true, s.nodes[n-1].Persist(ctx)
			case f.Do == nemesis.Failover && !replicated[n]:
				replicated[n], err = true, s.nodes[n-1].Replicate(ctx, pool.local)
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
