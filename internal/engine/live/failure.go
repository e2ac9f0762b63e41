package live

import (
	"bytes"
	"errors"
	"fmt"
	"syscall"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/engine/server"
	"github.com/lockrig/lockrig/internal/rig/tap"
)

// What follows a failure of the rig itself would be blamed on the lock, so each one ends the run.

// fail ends the run with a set-up error. The first one counts.
func (e *engine) fail(err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.failure == nil && e.ctx.Err() == nil {
		e.failure = err
		e.abort(err)
	}
}

// explainSocketLimit adds the remedy to an error that says that descriptors or ports ran out.
func explainSocketLimit(err error) error {
	if !isSocketLimit(err) {
		return err
	}
	return fmt.Errorf("lockrig ran out of sockets (see ulimit -n): %w", err)
}

func isSocketLimit(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) || errors.Is(err, syscall.EADDRNOTAVAIL)
}

func (e *engine) noteSocketLimit(err error) {
	if isSocketLimit(err) {
		e.fail(err)
	}
}

// A fullDetector looks at the first thing that a server says, which is how one that is full turns a connection away.
type fullDetector struct {
	tap.Conn
	engine *engine
	link   *link
	heard  bool
}

func (d *fullDetector) Write(b []byte) {
	if !d.heard && bytes.HasPrefix(b, []byte("-"+server.FullReply)) {
		d.engine.fail(fmt.Errorf("cannot use Redis at %s: %w", d.link.server.Addr(), server.ErrFull))
	}
	d.heard = true
	d.Conn.Write(b)
}

// diagnose finds out why a connection that no fault has touched broke, before
// its client hears of it. Refusal is the error if it could not be made at all.
//
// The witness would tell of a dead server too, but the store has none, nor has a node that denies it.
func (e *engine) diagnose(k *link, refusal error) {
	if k.faulted.Load() || e.ctx.Err() != nil {
		return
	}
	err := e.node(k.node).Check(e.ctx)
	switch {
	case k.faulted.Load():
	case isSocketLimit(err), errors.Is(err, server.ErrFull):
		e.fail(err)
	case err != nil && k.node == history.Store:
		e.fail(fmt.Errorf("the store was lost in mid-run: %w", err))
	case err != nil:
		e.loop.Do(func() { e.lost[k.node](err) })
	case refusal != nil:
		e.fail(fmt.Errorf("a link to %s failed, though no fault was aimed at it: %w", k.server.Addr(), refusal))
	}
}
