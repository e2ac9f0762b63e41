package lock

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// A lease is one attempt at a name and, if that wins, the grant.
type lease struct {
	*Mutex
	name, token string
	fence       int64

	mu    sync.Mutex
	until time.Time
	// over says that the attempt failed or that the holder has let go.
	over bool
}

// Until is the TTL counted from before the latest successful request, less a
// hundredth for clock drift and the millisecond to which Redis keeps time.
func (l *lease) Until() time.Time {
	if l.wall != nil {
		return l.wall().Add(time.Until(l.ends()))
	}
	return l.ends()
}

// ends is Until on the monotonic clock, which is the only one that the lock relies on.
func (l *lease) ends() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.until
}

// Extend succeeds only if Redis agrees before Until, so that a hold has no gaps.
func (l *lease) Extend(ctx context.Context) error {
	if l.isOver() || passed(l.ends()) {
		return ErrNotHeld
	}
	start := time.Now()
	votes := l.ask(ctx, l.ends(), func(ctx context.Context, node redis.UniversalClient) error { return l.renew(l, ctx, node) })
	err := l.held(votes)

	l.mu.Lock()
	defer l.mu.Unlock()
	if l.over || passed(l.until) {
		return ErrNotHeld
	}
	if errors.Is(err, ErrNotHeld) {
		l.until = start
	}
	if err != nil {
		return err
	}
	if extended := l.deadline(start); extended.After(l.until) {
		l.until = extended
	}
	return nil
}

// Release works even if ctx has ended or is about to, as often in a deferred
// call. It also returns ErrNotHeld when go-redis repeats a release whose reply was lost.
func (l *lease) Release(ctx context.Context) error {
	l.end()
	ctx, cancel := l.prolong(ctx)
	defer cancel()
	votes := l.ask(ctx, time.Now().Add(l.ttl), l.deleteIfOwner)
	return l.held(votes)
}

// cleanUp undoes a failed attempt on every node, since a node that did not
// answer may have set the key. If this fails too, the key expires.
func (l *lease) cleanUp(ctx context.Context, cancelled time.Time) {
	ctx, cancel := l.detach(ctx, cmp.Or(cancelled, time.Now()))
	defer cancel()
	l.ask(ctx, time.Now().Add(l.ttl), l.deleteIfOwner)
}

// claimOn claims the key on one node. A node so slow that the release overtook
// the claim gets the release again.
func (l *lease) claimOn(ctx context.Context, node redis.UniversalClient) error {
	err := l.claim(l, ctx, node)
	if err == nil && l.isOver() {
		ctx, cancel := l.detach(ctx, time.Now())
		defer cancel()
		_ = l.deleteIfOwner(ctx, node)
	}
	return err
}

func (l *lease) end() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.over = true
}

func (l *lease) isOver() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.over
}
