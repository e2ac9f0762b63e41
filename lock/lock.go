// Package lock is the contract that a lock under test meets, and correct Redis
// locks that are fit for production. It imports nothing of the harness.
package lock

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/redis/go-redis/v9"
)

var (
	// ErrBusy is a refusal: the caller was not granted the lock.
	ErrBusy = errors.New("lock: busy")
	// ErrNotHeld says that the lease had already ended.
	ErrNotHeld = errors.New("lock: not held")
)

// A Locker grants leases on names. One that is also an [io.Closer] is closed
// at the end of a run.
type Locker interface {
	// TryAcquire asks once. Any error but [ErrBusy] means that the outcome is unknown.
	// After a grant the harness leaves ctx alive, since some locks tie the lease to it.
	TryAcquire(ctx context.Context, name string) (Lease, error)
}

// A Waiter is a [Locker] that can wait for its turn.
type Waiter interface {
	// Acquire waits until it is granted the lock or ctx ends. Ctx bounds only
	// the wait: the harness cancels it when Acquire returns.
	Acquire(ctx context.Context, name string) (Lease, error)
}

// A Lease is one grant. It may also be an [Extender], a [Deadliner], a
// [Fencer] or a [Watcher].
type Lease interface {
	// Release gives the lock up, or returns [ErrNotHeld].
	Release(ctx context.Context) error
}

// An Extender is a [Lease] that its holder can prolong.
type Extender interface {
	// Extend sets the lease back to a full TTL, or returns [ErrNotHeld].
	Extend(ctx context.Context) error
}

// A Deadliner is a [Lease] that states how long it is good for.
type Deadliner interface {
	// Until is the time before which nobody else is granted the lock. The zero
	// time states nothing.
	Until() time.Time
}

// A Fencer is a [Lease] with a fencing token.
type Fencer interface {
	// Fence is higher than the token of every earlier grant of the name.
	Fence() int64
}

// A Watcher is a [Lease] that tells its holder of a loss.
type Watcher interface {
	// Lost is closed when the holder can no longer count on the lease. A
	// release does not close it.
	Lost() <-chan struct{}
}

// A Factory makes one client's Locker. The harness calls it once for each
// client of each run.
type Factory func(Env) (Locker, error)

// Env is what the harness gives a lock under test.
type Env struct {
	// TTL is the lease to ask for.
	TTL time.Duration
	// Nodes are independent Redis servers. There is at least one, unless Sentinel
	// or Cluster is set.
	Nodes []Node
	// Sentinel is ready for [redis.NewFailoverClient], and nil on any other topology.
	Sentinel *redis.FailoverOptions
	// Cluster is ready for [redis.NewClusterClient], and nil on any other topology.
	Cluster *redis.ClusterOptions
	// Now is the client's wall clock, which a fault may offset or step. A lock that
	// opts in reads the wall clock from it, and states its deadlines on it.
	Now func() time.Time
}

// A Node is one Redis server, as one client reaches it.
type Node struct {
	// Addr is host:port. In the simulator only Dial can reach it.
	Addr string
	// Dial connects to the node, whatever address it is given.
	Dial func(ctx context.Context, network, addr string) (net.Conn, error)
	// Options are ready for [redis.NewClient]. They keep its default retries and
	// timeouts, and turn ContextTimeoutEnabled on.
	Options *redis.Options
}

// Client returns a new go-redis client of the node. The harness closes its
// connections at the end of the run.
func (n Node) Client() *redis.Client {
	options := *n.Options
	return redis.NewClient(&options)
}
