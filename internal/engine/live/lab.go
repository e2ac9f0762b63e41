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
// each run that is going on a site of its own.
type Lab struct {
	config Config
	// proxies carry the lock's links, and local those to servers that are always ours.
	proxies, local *proxy.Proxies
	// first is the first server, which answers for all of them.
	first server.Server

	mu      sync.Mutex
	idle    []*site
	servers []server.Server
	runs    int
	// death is that of a server of ours. Something else is at work on this machine then, so no further run starts.
	death error
}

// A site is the servers of one run.
type site struct {
	nodes []server.Server
	store server.Server
}

// Open starts or reaches the first server, so that a wrong set-up shows at once.
func Open(ctx context.Context, config Config) (*Lab, error) {
	lab := &Lab{config: config, local: proxy.Embedded()}
	lab.proxies = lab.local
	if config.Toxiproxy != "" {
		remote, err := proxy.Remote(ctx, config.Toxiproxy)
		if err != nil {
			return nil, err
		}
		lab.proxies = remote
	}
	s := &site{}
	if config.Program == "" {
		lab.config.Program = server.Installed(ctx)
	}
	err := lab.furnish(ctx, s, max(len(config.Redis), 1), false)
	if err == nil && (len(config.Redis) > 0 || config.Toxiproxy != "") {
		err = lab.vet(ctx, s.nodes)
	}
	if err != nil {
		return nil, errors.Join(explainStarvation(err), lab.Close())
	}
	lab.first, lab.idle = s.nodes[0], []*site{s}
	return lab, nil
}

// ServerName is the product and version of the lock's servers.
func (lab *Lab) ServerName() string { return lab.first.Name() }

// Refuses says why the lab's servers cannot take a kind of fault, or returns nil.
func (lab *Lab) Refuses(kind nemesis.Kind) error {
	switch {
	case kind.Target() == nemesis.OnServer && !lab.first.Can(server.Faults):
		return errors.New("servers that lockrig did not start get no server faults")
	case kind == nemesis.Failover && !lab.first.Can(server.Failover):
		return errors.New("a replica needs a real redis-server or valkey-server")
	}
	return nil
}

// Close stops the servers that the lab started, and undoes what it did to others.
func (lab *Lab) Close() error {
	err := errors.Join(lab.proxies.Close(), lab.local.Close())
	lab.mu.Lock()
	defer lab.mu.Unlock()
	for _, s := range slices.Backward(lab.servers) {
		err = errors.Join(err, s.Close())
	}
	return err
}

// furnish gives a site the servers that it lacks.
func (lab *Lab) furnish(ctx context.Context, s *site, nodes int, store bool) (err error) {
	keep := func(started server.Server, err error) (server.Server, error) {
		if err != nil {
			return nil, err
		}
		lab.mu.Lock()
		defer lab.mu.Unlock()
		lab.servers = append(lab.servers, started)
		return started, nil
	}
	for len(s.nodes) < nodes {
		var node server.Server
		if urls := lab.config.Redis; len(urls) > 0 {
			node, err = keep(server.Attach(ctx, urls[len(s.nodes)]))
		} else {
			node, err = keep(server.Launch(ctx, lab.config.Program))
		}
		if err != nil {
			return err
		}
		s.nodes = append(s.nodes, node)
	}
	if store && s.store == nil {
		s.store, err = keep(server.Launch(ctx, lab.config.Program))
	}
	return err
}

// take gives a free site and a prefix that no other run has, here or on a shared server.
func (lab *Lab) take() (*site, string) {
	lab.mu.Lock()
	defer lab.mu.Unlock()
	lab.runs++
	prefix := "r" + strconv.Itoa(lab.runs) + ":"
	if len(lab.config.Redis) > 0 {
		prefix = sharedPrefix()
	}
	if last := len(lab.idle) - 1; last >= 0 {
		s := lab.idle[last]
		lab.idle = lab.idle[:last]
		return s, prefix
	}
	return &site{}, prefix
}

// Run carries out a job as [rig.Run] does, under a prefix of the lab's choosing.
func (lab *Lab) Run(ctx context.Context, start rig.Starter, job rig.Job) (*rig.Outcome, error) {
	lab.mu.Lock()
	death := lab.death
	lab.mu.Unlock()
	if death != nil {
		return nil, death
	}
	outcome, err := lab.run(ctx, start, job)
	return outcome, explainStarvation(err)
}

func (lab *Lab) run(ctx context.Context, start rig.Starter, job rig.Job) (*rig.Outcome, error) {
	var s *site
	s, job.Prefix = lab.take()
	if err := lab.furnish(ctx, s, job.Scenario.Nodes, job.Scenario.Workload.UsesStore()); err != nil {
		return nil, err
	}
	outcome, err := lab.runAt(ctx, s, start, job)
	lab.noteDeaths(context.WithoutCancel(ctx), s)
	if resetErr := s.reset(context.WithoutCancel(ctx), job); resetErr != nil {
		// The run has said so if a server was lost. The site is left out from here on.
		if err == nil && len(lab.config.Redis) > 0 {
			err = fmt.Errorf("cannot remove the keys under %s: %w", job.Prefix, resetErr)
		}
		return outcome, err
	}
	lab.mu.Lock()
	defer lab.mu.Unlock()
	lab.idle = append(lab.idle, s)
	return outcome, err
}

// noteDeaths goes before a reset, which would start a dead server again.
func (lab *Lab) noteDeaths(ctx context.Context, s *site) {
	for _, node := range append(slices.Clip(s.nodes), s.store) {
		if node == nil || !node.Can(server.Faults) {
			continue
		}
		if err := node.Check(ctx); err != nil {
			lab.mu.Lock()
			lab.death = fmt.Errorf("a server was lost: %w", explainStarvation(err))
			lab.mu.Unlock()
		}
	}
}

func (lab *Lab) runAt(ctx context.Context, s *site, start rig.Starter, job rig.Job) (*rig.Outcome, error) {
	if err := lab.prepare(ctx, s, job.Scenario); err != nil {
		return nil, err
	}
	l := loop.Start(nil)
	defer l.Stop()
	e := &engine{loop: l, lab: lab, site: s, links: map[linkName]*link{}, lost: map[int]func(error){}}
	var end context.CancelFunc
	e.ctx, end = context.WithCancel(context.WithoutCancel(ctx))
	ctx, e.abort = context.WithCancelCause(ctx)
	defer e.abort(nil)
	stalls := watchStalls(e.ctx, l, s.nodes[:job.Scenario.Nodes], job.Scenario.TTL)
	outcome, err := rig.Run(ctx, l, e, start, job)
	if end(); outcome != nil {
		outcome.Stalls = stalls()
	}
	if closeErr := l.Await(e.close); closeErr != nil {
		return nil, closeErr
	}
	return outcome, err
}

// prepare sets up what some server faults need to be there from the start.
func (lab *Lab) prepare(ctx context.Context, s *site, sc scenario.Scenario) error {
	persisted, replicated := map[int]bool{}, map[int]bool{}
	for _, f := range sc.Plan() {
		for _, n := range f.Nodes(sc.Nodes) {
			var err error
			switch {
			case f.Do == nemesis.RestartAOF && !persisted[n]:
				persisted[n], err = true, s.nodes[n-1].Persist(ctx)
			case f.Do == nemesis.Failover && !replicated[n]:
				replicated[n], err = true, s.nodes[n-1].Replicate(ctx, lab.local)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *site) reset(ctx context.Context, job rig.Job) error {
	var err error
	for _, node := range s.nodes[:job.Scenario.Nodes] {
		err = errors.Join(err, node.Reset(ctx, job.Prefix))
	}
	if job.Scenario.Workload.UsesStore() {
		err = errors.Join(err, s.store.Reset(ctx, job.Prefix))
	}
	return err
}
