package child

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/lockrig/lockrig/internal/subject/wire"
	"github.com/lockrig/lockrig/lock"
)

// A lease is one grant that an adapter reported.
type lease struct {
	thread *Thread // which was granted it, and makes its calls
	id     string
	lost   chan struct{} // nil unless the adapter signals losses

	mu    sync.Mutex
	until time.Time
	fence int64
}

// A fencedLease is a lease whose grant came with a token.
type fencedLease struct{ *lease }

func (l *lease) Release(ctx context.Context) error {
	_, err := l.thread.call(ctx, wire.Request{Op: wire.OpRelease, Lease: l.id}, 0, lock.ErrNotHeld)
	return err
}

func (l *lease) Extend(ctx context.Context) error {
	if !l.thread.client.Can(wire.CanExtend) {
		return fmt.Errorf("the adapter cannot extend: %w", errors.ErrUnsupported)
	}
	answer, err := l.thread.call(ctx, wire.Request{Op: wire.OpExtend, Lease: l.id}, 0, lock.ErrNotHeld)
	if err == nil {
		l.update(answer)
	}
	return err
}

// update takes in what a grant or an extension stated. An old deadline does not outlast an extension.
func (l *lease) update(answer message) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.until = answer.until
	if answer.Fence != nil {
		l.fence = *answer.Fence
	}
}

func (l *lease) Until() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.until
}

func (l *lease) Lost() <-chan struct{} { return l.lost }

func (l fencedLease) Fence() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.fence
}
