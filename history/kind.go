package history

import (
	"errors"
	"fmt"

	"github.com/lockrig/lockrig/internal/logs"
)

// SeveralHolders reports whether the lock may rightly have more than one holder at a time.
func (h Header) SeveralHolders() bool { return h.Permits > 1 || h.ReadWrite }

// The values of the field mode.
const (
	modeShared    = "shared"
	modeExclusive = "exclusive"
)

const maxPermits = 1 << 30

// kindLine is the lock's kind, as a header has it.
type kindLine struct {
	Permits   *int `json:"permits,omitzero"`
	Reentrant bool `json:"reentrant,omitzero"`
	ReadWrite bool `json:"read_write,omitzero"`
}

func kindOf(h Header) kindLine {
	k := kindLine{Reentrant: h.Reentrant, ReadWrite: h.ReadWrite}
	if h.Permits != 0 {
		k.Permits = &h.Permits
	}
	return k
}

func (k kindLine) validate() error {
	if k.Permits != nil && (*k.Permits < 1 || *k.Permits > maxPermits) {
		return fmt.Errorf("permits must be between 1 and %d, not %d: leave it out for a lock with one holder", maxPermits, *k.Permits)
	}
	return nil
}

// declare takes in the kind of one log. Logs of one system need not each repeat it.
func (b *builder) declare(line headerLine) error {
	h := &b.header
	if line.Permits != nil {
		if h.Permits != 0 && h.Permits != *line.Permits {
			return errors.New("this header's permits differ from an earlier one's: are these logs of one system?")
		}
		h.Permits = *line.Permits
	}
	h.Reentrant, h.ReadWrite = h.Reentrant || line.Reentrant, h.ReadWrite || line.ReadWrite
	b.knowsModes = b.knowsModes || line.Version > 1
	return nil
}

// readMode takes a shared acquire to declare a read-write lock. Format 1 left
// the field to its writer, so there any other value is the writer's own.
func (b *builder) readMode(e *Event) {
	r := &b.record
	if !r.Has(logs.Mode) || !e.F.IsLockCall() && e.F != 0 {
		return
	}
	// An application's own field may use its own words.
	mapped := b.mapping.Replaces(logs.Mode)
	switch mode := logs.Keyword(r.Text(logs.Mode)); {
	case mode == modeShared, mapped && mode == "read":
		e.Shared, b.header.ReadWrite = true, true
	case mode == modeExclusive, mode == "", mapped && mode == "write":
	case b.knowsModes || b.header.SeveralHolders() || b.options.Permits > 1 || mapped:
		r.Reject(logs.Mode, errors.New("is not shared or exclusive"))
	}
}

// OfApplication reports whether the history is of an application's calls, and not of a lock's.
func (h Header) OfApplication() bool { return h.Copies > 0 }
