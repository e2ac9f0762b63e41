package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/lockrig/lockrig/internal/rig/witness"
)

const (
	eventsOption = "notify-keyspace-events"
	// restoreChannel is followed by the value to restore.
	restoreChannel = "lockrig:restore-events:"
)

// eventsSetting turns keyspace events on in a user's server, and back afterwards.
//
// Several lockrigs may share the server, so the last to leave restores it. Each
// stays subscribed to a channel that is named after the original value. That
// tells a newcomer the value and a leaver whether anybody remains, needs no key,
// and lapses by itself when a lockrig dies.
type eventsSetting struct {
	client *client
	// probe stands in for CONFIG GET where the setting cannot be read or set.
	probe eventsProbe

	owed       bool // whether there is something to restore
	original   string
	enabled    string   // the value that stands in its place
	membership net.Conn // nil where pub/sub is denied
}

func eventsAreOn(flags string) bool {
	return strings.Contains(flags, "K") && strings.Contains(flags, "A")
}

func (e *eventsSetting) get(ctx context.Context) (string, error) {
	reply, err := e.client.do(ctx, "CONFIG", "GET", eventsOption)
	if reply.IsError() {
		return "", witness.Denied("CONFIG GET", reply.Text)
	}
	return fields(reply)[eventsOption], err
}

// check fails if the events are off. It alone may run beside the other methods.
func (e *eventsSetting) check(ctx context.Context) error {
	if e.probe.inUse() {
		return e.probe.check(ctx)
	}
	flags, err := e.get(ctx)
	if err == nil && !eventsAreOn(flags) {
		return errEventsOff
	}
	return err
}

// enable turns the events on or, where CONFIG is denied, finds out whether they are.
func (e *eventsSetting) enable(ctx context.Context) error {
	err := e.configure(ctx)
	if denied, ok := errors.AsType[*BlindError](err); ok {
		if e.probe.start(ctx) == nil {
			return nil
		}
		denied.Reason += ", and keyspace events are not on (set " + eventsOption + " to KA)"
	}
	return err
}

// configure reads the flags before the channels, and joins before it sets the
// flags. So whoever sees flags that another lockrig set sees its channel too.
func (e *eventsSetting) configure(ctx context.Context) error {
	flags, err := e.get(ctx)
	if err != nil {
		return err
	}
	if eventsAreOn(flags) {
		if e.owed && e.stands(flags) {
			return nil
		}
		e.leave(ctx)
		if original, shared := e.othersOriginal(ctx); shared {
			e.join(ctx, original, flags)
		}
		return nil
	}
	e.join(ctx, flags, "")
	reply, err := e.client.do(ctx, "CONFIG", "SET", eventsOption, flags+"KA")
	if reply.IsError() {
		e.leave(ctx)
		return witness.Denied("CONFIG SET", reply.Text)
	}
	if err == nil {
		e.enabled, err = e.get(ctx) // as the server spells it
	}
	return err
}

// stands reports whether flags are still what was enabled, as far as that could be read back.
func (e *eventsSetting) stands(flags string) bool { return flags == e.enabled || e.enabled == "" }

func (e *eventsSetting) othersOriginal(ctx context.Context) (original string, found bool) {
	channels, err := e.client.do(ctx, "PUBSUB", "CHANNELS", restoreChannel+"*")
	if err != nil || len(channels.Items) == 0 {
		return "", false
	}
	return strings.CutPrefix(channels.Items[0].Text, restoreChannel)
}

// join works without the subscription too: another lockrig may then lose its witness for one run.
func (e *eventsSetting) join(ctx context.Context, original, enabled string) {
	e.leave(ctx)
	e.owed, e.original, e.enabled = true, original, enabled
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	if conn, err := e.client.dial(ctx); err == nil {
		e.membership = conn
		_, _ = roundTrip(ctx, conn, "SUBSCRIBE", restoreChannel+original)
	}
}

func (e *eventsSetting) leave(ctx context.Context) {
	e.owed = false
	if e.membership == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	// Unlike a hang-up, this has taken effect when it returns.
	_, _ = roundTrip(ctx, e.membership, "UNSUBSCRIBE")
	_ = e.membership.Close()
	e.membership = nil
}

// restore leaves the flags alone if another lockrig still needs them, or if
// somebody else has changed them since.
func (e *eventsSetting) restore(ctx context.Context) error {
	if !e.owed {
		return nil
	}
	e.leave(ctx)
	if _, shared := e.othersOriginal(ctx); shared {
		return nil
	}
	flags, err := e.get(ctx)
	if err == nil && e.stands(flags) {
		_, err = e.client.do(ctx, "CONFIG", "SET", eventsOption, e.original)
	}
	if err != nil {
		return fmt.Errorf("could not set %s back to %q: %v", eventsOption, e.original, err)
	}
	return nil
}
