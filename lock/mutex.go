package lock

import (
	"context"
	"errors"
	"fmt"
	"math/rand"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/redis/go-redis/v9"
)

// A Mutex is a [Locker] and a [Waiter] on Redis, safe for concurrent use. It is
// not reentrant and not fair. A lock's name is its Redis key. Every lease is an
// [Extender] and a [Deadliner].
//
// Give it clients with ContextTimeoutEnabled. It is safe without, but a request
// into a dead link then lasts as long as the client's own timeouts.
type Mutex struct {
	nodes []redis.UniversalClient
	ttl   time.Duration
	// reserved is an ending of keys that are not locks, if there are any.
	reserved string
	// claim asks one node for the lease's key.
	claim func(*lease, context.Context, redis.UniversalClient) error
	// renew asks one node to give the key a whole TTL again.
	renew func(*lease, context.Context, redis.UniversalClient) error
	// grant gives a lease that has been won its public form.
	grant func(*lease) Lease
	// wall is the clock on which a lease states its deadline, if that is not time.Now.
	wall func() time.Time
}

const (
	shortestTTL = 10 * time.Millisecond
	// mostFailures is how many errors in a row end a wait, so that a wrong
	// password does not look like a busy lock.
	mostFailures = 3
)

var (
	errTooLate  = errors.New("lock: the lease ran out before the grant arrived")
	errReserved = errors.New("lock: the name is reserved")
)

func newMutex(ttl time.Duration, nodes ...redis.UniversalClient) (*Mutex, error) {
	if ttl < shortestTTL {
		return nil, fmt.Errorf("lock: a TTL of %v is shorter than %v", ttl, shortestTTL)
	}
	if len(nodes) == 0 {
		return nil, errors.New("lock: no Redis client")
	}
	return &Mutex{
		nodes: nodes,
		ttl:   ttl.Truncate(time.Millisecond),
		claim: (*lease).setIfFree,
		renew: (*lease).expireIfOwner,
		grant: func(l *lease) Lease { return l },
	}, nil
}

// TryAcquire asks once, and returns [ErrBusy] if the lock is taken. After any
// error it removes what it may have set, even if ctx has ended.
func (m *Mutex) TryAcquire(ctx context.Context, name string) (Lease, error) {
	if err := ended(ctx); err != nil {
		return nil, err
	}
	if other, found := strings.CutSuffix(name, m.reserved); found && m.reserved != "" {
		return nil, fmt.Errorf("%w: %q is where the lock %q counts its fencing tokens", errReserved, name, other)
	}
	// A token serves one attempt, so that a late clean-up cannot match a later grant.
	token := uuid.NewString()
	l := &lease{Mutex: m, name: name, token: token}
	// Redis may start the TTL at any moment after this one.
	start := time.Now()
	votes := m.ask(ctx, m.deadline(start), l.claimOn)
	err := m.granted(votes)
	l.until = m.deadline(start)
	if err == nil && passed(l.until) {
		err = errTooLate
	}
	if cause := ended(ctx); cause != nil && !errors.Is(err, ErrBusy) {
		err = cause
	}
	if err == nil {
		return m.grant(l), nil
	}
	l.end()
	if votes.no < len(m.nodes) {
		l.cleanUp(ctx, votes.cancelled)
	}
	return nil, err
}

// Acquire tries until it is granted the lock, with a jittered back-off. If ctx
// ends, the error is ctx's, and [ErrBusy] too if that was between two tries. It
// also gives up after three errors in a row.
func (m *Mutex) Acquire(ctx context.Context, name string) (Lease, error) {
	longest := min(m.ttl/10, 500*time.Millisecond)
	failures := 0
	for pause := longest / 16; ; pause = min(2*pause, longest) {
		lease, err := m.TryAcquire(ctx, name)
		if err == nil {
			return lease, nil
		}
		if failures++; errors.Is(err, ErrBusy) {
			failures = 0
		}
		if failures == mostFailures || errors.Is(err, ended(ctx)) || errors.Is(err, errReserved) {
			return nil, err
		}
		if cause := sleep(ctx, jitter(pause, 2)); cause != nil {
			return nil, fmt.Errorf("%w: %w", err, cause)
		}
	}
}

// deadline is how long a holder can count on a TTL that it asked for at start.
func (m *Mutex) deadline(start time.Time) time.Time {
	drift := m.ttl / 100
	resolution := time.Millisecond
	return start.Add(m.ttl - drift - resolution)
}

// overtime is the longest that a call goes on after its context has ended, to leave no key behind.
func (m *Mutex) overtime() time.Duration { return min(m.ttl/2, 500*time.Millisecond) }

// detach is a context for tidying up, which ignores ctx's end and lasts for the overtime from start.
func (m *Mutex) detach(ctx context.Context, start time.Time) (context.Context, context.CancelFunc) {
	return context.WithDeadline(context.WithoutCancel(ctx), start.Add(m.overtime()))
}

// prolong is ctx, except that it leaves time for a request however soon ctx ends.
func (m *Mutex) prolong(ctx context.Context) (context.Context, context.CancelFunc) {
	if ctx.Done() == nil {
		return ctx, func() {}
	}
	deadline, ok := ctx.Deadline()
	if ctx.Err() != nil || ok && time.Until(deadline) < m.overtime() {
		return m.detach(ctx, time.Now())
	}
	if !ok {
		deadline = time.Now().Add(m.ttl)
	}
	longer, cancel := context.WithDeadline(context.WithoutCancel(ctx), deadline)
	// The other half of the overtime is ask's.
	stop := context.AfterFunc(ctx, func() {
		_ = sleep(longer, m.overtime()/2)
		cancel()
	})
	return longer, func() {
		stop()
		cancel()
	}
}

func passed(t time.Time) bool { return !time.Now().Before(t) }

// ended is ctx.Err, without the race between a deadline and its timer.
func ended(ctx context.Context) error {
	if deadline, ok := ctx.Deadline(); ok && passed(deadline) {
		return context.DeadlineExceeded
	}
	return ctx.Err()
}

func sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
	case <-timer.C:
	}
	return ended(ctx)
}

// jitter shortens d by up to one part in parts. It draws on math/rand rather
// than math/rand/v2, which a simulator cannot seed.
func jitter(d time.Duration, parts int64) time.Duration {
	return d - time.Duration(rand.Int63n(int64(d)/parts))
}
