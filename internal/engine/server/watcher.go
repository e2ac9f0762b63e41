package server

import (
	"context"
	"errors"
	"fmt"

	"github.com/lockrig/lockrig/internal/redis/resp"
	"github.com/lockrig/lockrig/internal/rig/witness"
)

// A watcher keeps a real server's witness across restarts. Its server's lock guards it.
type watcher struct {
	db      int
	observe func(witness.Observation) // nil while nobody watches
	lost    func(error)
	monitor *witness.Monitor // nil while detached
	checked bool
}

// set changes who watches, and leaves the witness detached.
func (w *watcher) set(observe func(witness.Observation), lost func(error)) {
	w.detach()
	w.observe, w.lost = observe, lost
}

// attach starts the witness, if somebody watches and it is not running. A blind
// server is left with nobody watching.
func (w *watcher) attach(ctx context.Context, c *client) error {
	if w.observe == nil || w.alive() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err := w.checkOrder(ctx, c)
	if err == nil {
		err = w.startMonitor(ctx, c)
	}
	if blind := (*BlindError)(nil); errors.As(err, &blind) {
		if full := findFull(ctx, c); full != nil {
			return fmt.Errorf("attaching the witness: %w", full)
		}
		w.set(nil, nil)
	} else if err != nil {
		return fmt.Errorf("attaching the witness: %w", err)
	}
	return err
}

// findFull tells a witness that was turned away for lack of room from one that was denied a command.
func findFull(ctx context.Context, c *client) error {
	fresh := newClient(c.dial)
	defer fresh.close()
	return fresh.ping(ctx)
}

func (w *watcher) checkOrder(ctx context.Context, c *client) error {
	if w.checked {
		return nil
	}
	conn, err := c.dial(ctx)
	if err != nil {
		return err
	}
	err = witness.CheckOrder(ctx, conn, w.db, c.probeKey(ctx), func(args ...string) (resp.Value, error) { return c.do(ctx, args...) })
	w.checked = err == nil
	return err
}

func (w *watcher) startMonitor(ctx context.Context, c *client) error {
	conn, err := c.dial(ctx)
	if err != nil {
		return err
	}
	w.monitor, err = witness.StartMonitor(ctx, conn, w.db, w.observe, w.lost)
	return err
}

func (w *watcher) alive() bool {
	if w.monitor == nil {
		return false
	}
	select {
	case <-w.monitor.Done():
		return false
	default:
		return true
	}
}

func (w *watcher) sync(ctx context.Context) error {
	if w.monitor == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return w.monitor.Sync(ctx)
}

// abandon gives up the witness, and tells whoever watches why.
func (w *watcher) abandon(cause error) {
	if w.monitor != nil {
		w.monitor.Abandon(cause)
	}
}

func (w *watcher) detach() {
	if w.monitor != nil {
		w.monitor.Close()
		w.monitor = nil
	}
}
