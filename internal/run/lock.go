package run

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lockrig/lockrig/internal/catalog"
	"github.com/lockrig/lockrig/internal/subject/child"
	"github.com/lockrig/lockrig/internal/suggest"
	"github.com/lockrig/lockrig/lock"
)

// A Lock is a lock under test: Go code in this program, or an adapter.
type Lock struct {
	// Name finds a Go lock in a simulator's worker, and Label is what results call the lock.
	// An adapter has neither until its control run.
	Name, Label string
	// Nodes is how many servers it runs on unless told otherwise.
	Nodes int
	// OneNode says that it cannot use more.
	OneNode bool
	// Listed says that a scenario can name it.
	Listed bool
	// Exec is an adapter's command.
	Exec string

	factory lock.Factory
	pool    *child.Pool

	mu       sync.Mutex
	controls map[controlKey]*Control
	// startup is how long the first process of an adapter took to start.
	startup atomic.Int64
}

type controlKey struct {
	engine Engine
	nodes  int
	ttl    time.Duration
}

// BuiltIn finds a lock of the catalog.
func BuiltIn(name string) (*Lock, error) {
	entry, ok := catalog.Find(name)
	if !ok {
		return nil, suggest.Unknown("lock", name, catalog.Names())
	}
	l := InProcess(entry.Name, entry.Factory)
	l.Nodes, l.OneNode, l.Listed = entry.Nodes, !entry.Quorum, true
	if entry.Version != "" {
		l.Label += " " + entry.Version
	}
	return l, nil
}

// InProcess is a Go lock. A simulator's workers have to find the same factory by name.
func InProcess(name string, factory lock.Factory) *Lock {
	return &Lock{Name: name, Label: name, Nodes: 1, factory: factory}
}

// Adapter is the lock that a command wraps. It has to be closed.
func Adapter(command string) *Lock {
	return &Lock{Nodes: 1, Exec: command, pool: child.NewPool(command)}
}

// Close ends an adapter's processes.
func (l *Lock) Close() {
	if l.pool != nil {
		l.pool.Close()
	}
}

// StartsSlowly reports whether the lock's processes are heavy, as a JVM is, so that few should run at once.
func (l *Lock) StartsSlowly() bool { return time.Duration(l.startup.Load()) > time.Second }

func (l *Lock) start(ctx context.Context, env lock.Env) (lock.Locker, error) {
	if l.pool == nil {
		return l.factory(env)
	}
	addrs := make([]string, len(env.Nodes))
	for i, node := range env.Nodes {
		addrs[i] = node.Addr
	}
	began := time.Now()
	client, err := l.pool.Start(ctx, addrs, env.TTL)
	if err != nil {
		return nil, err
	}
	l.startup.CompareAndSwap(0, int64(time.Since(began)))
	return client, nil
}
