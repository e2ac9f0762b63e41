package history

import (
	"bytes"
	"fmt"
	"strconv"
	"time"

	"github.com/lockrig/lockrig/internal/plain"
)

// A record reads the fields of one object after another.
type record struct {
	*object
	// err is the first field that could not be read.
	err     error
	strings *stringTable
}

// choice is the place of a field's keyword among names, or zero.
func (r *record) choice(f field, names []string) int {
	if r.raw[f].Kind() != '"' {
		return 0
	}
	word := unquote(r.raw[f])
	if i := exactly(names, word); i != 0 {
		return i
	}
	return exactly(names, []byte(keyword(string(word))))
}

func (r *record) has(f field) bool { return r.raw[f] != nil }

// text is a field as a name, so that 1, 1.0 and "1" are the same. A list, such
// as one of Jepsen's errors, is its compact JSON.
func (r *record) text(f field) string {
	raw := r.raw[f]
	if raw == nil {
		return ""
	}
	switch raw.Kind() {
	case '"':
		return r.strings.intern(unquote(raw))
	case '0':
		if !bytes.ContainsAny(raw, ".eE") {
			break
		}
		if n, remainder, err := scaled(raw, 1); err == nil && remainder == 0 {
			return strconv.FormatInt(n, 10)
		}
	default:
		if compact := raw.Clone(); compact.Compact() == nil {
			raw = compact
		}
	}
	return r.strings.intern(raw)
}

// integer is zero for a missing field. It leaves a failure in r.err.
func (r *record) integer(f field) int64 {
	if !r.has(f) {
		return 0
	}
	n, err := integer(r.raw[f])
	r.reject(f, err)
	return n
}

func (r *record) ttl() time.Duration {
	if !r.has(fieldTTL) {
		return 0
	}
	ttl, err := milliseconds(r.raw[fieldTTL])
	r.reject(fieldTTL, err)
	return ttl
}

func (r *record) reject(f field, cause error) {
	if cause == nil || r.err != nil {
		return
	}
	unit := ""
	if f == fieldTime || f == fieldUntil {
		unit = " (the unit is nanoseconds)"
	}
	r.err = fmt.Errorf("%s: %s %w%s", fieldNames[f], excerpt(r.raw[f]), cause, unit)
}

// excerpt makes a piece of the input short and safe for a terminal.
func excerpt(raw []byte) string { return plain.Excerpt(string(raw), 40) }
