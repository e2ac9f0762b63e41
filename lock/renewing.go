package lock

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// NewRenewing is [New] with leases that extend themselves three times a TTL
// until they are released, so that a short TTL can guard long work. The end of
// the acquire's context does not stop that.
//
// A lease is also a [Watcher]. It signals a loss when Redis refuses a renewal,
// and at Until if no renewal has been answered by then.
func NewRenewing(client redis.UniversalClient, ttl time.Duration) (*Mutex, error) {
	m, err := newMutex(ttl, client)
	if err != nil {
		return nil, err
	}
	m.grant = watch
	return m, nil
}

type renewingLease struct {
	*lease
	stop context.CancelFunc
	lost chan struct{}
	// outcome is spent by the release or by the loss, whichever comes first.
	outcome sync.Once
}

// watch starts two goroutines, because the one that renews can be stuck in a
// request at the moment when the holder has to be told.
func watch(l *lease) Lease {
	ctx, stop := context.WithCancel(context.Background())
	r := &renewingLease{lease: l, stop: stop, lost: make(chan struct{})}
	period := jitter(l.ttl/3, 10)
	go r.renew(ctx, period)
	go r.awaitDeadline(ctx)
	return r
}

func (r *renewingLease) renew(ctx context.Context, period time.Duration) {
	// Renewals are timed by what is left of the lease, so that lag does not add up.
	due := func() time.Duration { return time.Until(r.ends()) - (r.ttl - period) }
	retry := period / 4
	for pause := due(); sleep(ctx, pause) == nil; {
		attempt, cancel := context.WithTimeout(ctx, period)
		err := r.Extend(attempt)
		cancel()
		pause = due()
		if err != nil {
			pause = retry
		}
	}
}

func (r *renewingLease) awaitDeadline(ctx context.Context) {
	for sleep(ctx, time.Until(r.ends())) == nil {
		if r.ranOut() {
			r.signalLoss()
		}
	}
}

// ranOut looks at the clock under the lease's mutex, so that no renewal can succeed afterwards.
func (r *renewingLease) ranOut() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return passed(r.until)
}

func (r *renewingLease) signalLoss() {
	r.stop()
	r.outcome.Do(func() { close(r.lost) })
}

func (r *renewingLease) Lost() <-chan struct{} { return r.lost }

func (r *renewingLease) Extend(ctx context.Context) error {
	err := r.lease.Extend(ctx)
	if errors.Is(err, ErrNotHeld) {
		r.signalLoss()
	}
	return err
}

// Release stops the renewals first, so that the key expires even if the release fails.
func (r *renewingLease) Release(ctx context.Context) error {
	if r.ranOut() {
		r.signalLoss()
	}
	r.outcome.Do(func() {})
	r.stop()
	return r.lease.Release(ctx)
}
