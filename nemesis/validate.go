package nemesis

import (
	"cmp"
	"encoding"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/suggest"
)

// Validate reports a fault that contradicts itself or lacks what its kind needs.
func (f Fault) Validate() error {
	if f.Do == "" {
		return errors.New(`a fault needs "do"`)
	}
	t := f.Do.Traits()
	if t.Kind == "" {
		return suggest.Unknown("fault", f.Do, Kinds())
	}
	if complaint := cmp.Or(f.misplaced(t), f.wrongParameter(t)); complaint != "" {
		return fmt.Errorf("%s %s", f.Do, complaint)
	}
	// A fault that was written in Go has not been through UnmarshalText.
	return errors.Join(known(f.Call), known(f.Until), known(f.Stream))
}

func known[S ~string, P interface {
	*S
	encoding.TextUnmarshaler
}](word S) error {
	if word == "" {
		return nil
	}
	return P(new(S)).UnmarshalText([]byte(word))
}

func (f Fault) misplaced(t Traits) string {
	onStore, onCommand := slices.Contains(f.Node, history.Store), t.Target == OnCommand || t.DuringCall
	switch {
	case f.Client == "" && (t.Target == OnCommand || t.Target == OnClient || f.Do == IsolatePrimary || f.Call != ""):
		return `needs a "client"`
	case f.Client == "" && f.Until != "" && f.Until != Expired:
		return `needs a "client" to tell who is the rival`
	case onCommand && f.Call == Work:
		return "needs a command, and work sends none"
	case t.DuringCall && (f.Call == Renew || f.Call.AtStore()):
		return "needs an acquire, an extend or a release"
	case f.Call == "" && (f.Nth != 0 || f.Command != 0):
		return `needs a "call" to go with "nth" or "command"`
	case f.Like != "" && (f.Call == "" || f.Call == Work || f.Command == Last):
		return `takes "like" only with a "call" that sends commands, and not with the last`
	case f.Call != "" && !f.At.IsZero():
		return `takes "call" or "at", not both`
	case f.Call == Work && f.Command != 0:
		return `takes no "command" at work`
	case t.Ending == AtOnce && (f.Until != "" || !f.For.IsZero()):
		return `is over at once, so it takes no "until" or "for"`
	case slices.ContainsFunc(f.Node, func(n Node) bool { return n < 1 && n != history.Store }):
		return "names a node below 1"
	case t.Target == OnServer && onStore:
		return "cannot hit the store: only the link to it is ever faulted"
	case onCommand && f.Call != "" && len(f.Node) > 0 && onStore != f.Call.AtStore():
		return "names a node that this call never reaches"
	}
	return ""
}

func (f Fault) wrongParameter(t Traits) string {
	for _, p := range []struct {
		which            parameters
		given            bool
		missing, surplus string
	}{
		{withDelay, !f.Delay.IsZero(), `needs a "delay"`, `takes no "delay"; "for" says how long a fault lasts`},
		{withBytes, f.Bytes != 0, `needs "bytes"`, `takes no "bytes"`},
		{withJitter, !f.Jitter.IsZero(), `needs a "jitter"`, `takes no "jitter"`},
		{withStream, f.Stream != "", `needs a "stream"`, `takes no "stream"`},
		{withBy, !f.By.IsZero(), `needs "by"`, `takes no "by"`},
		{withError, f.Error != "", `needs an "error"`, `takes no "error"`},
		{withOffset, !f.Ahead.IsZero() || !f.Behind.IsZero(), `needs "ahead" or "behind"`, `takes no "ahead" or "behind"`},
	} {
		switch {
		case !p.given && t.requires&p.which != 0:
			return p.missing
		case p.given && (t.requires|t.takes)&p.which == 0:
			return p.surplus
		}
	}
	if !f.Ahead.IsZero() && !f.Behind.IsZero() {
		return `takes "ahead" or "behind", not both`
	}
	if strings.ContainsAny(f.Error, "\r\n") {
		return `needs an "error" of one line`
	}
	return ""
}
