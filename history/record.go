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
	clock   clock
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

// duration also takes a text with its unit, such as "1.5s", from an application's own field.
func (r *record) duration(f field, unit time.Duration, mapped bool) time.Duration {
	if !r.has(f) {
		return 0
	}
	d, err := duration(r.raw[f], unit)
	if err == errNotNumber && mapped {
		if spelt, notOne := time.ParseDuration(r.text(f)); notOne == nil {
			return spelt
		}
	}
	r.reject(f, err)
	return d
}

func (r *record) time(f field) time.Duration {
	if !r.has(f) {
		return 0
	}
	t, err := r.clock.read(r.raw[f])
	r.reject(f, err)
	return t
}

// deadline has the whole range of a Duration, since a lock may state any.
func (r *record) deadline() time.Duration {
	if r.has(fieldUntil) && r.clock.unit == 0 {
		if n, err := integer(r.raw[fieldUntil]); err == nil {
			return time.Duration(n)
		}
	}
	return r.time(fieldUntil)
}

func (r *record) reject(f field, cause error) {
	if cause != nil && r.err == nil {
		r.err = fmt.Errorf("%s: %s %w", fieldNames[f], excerpt(r.raw[f]), cause)
	}
}

// excerpt makes a piece of the input short and safe for a terminal.
func excerpt(raw []byte) string { return plain.Excerpt(string(raw), 40) }
