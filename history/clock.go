package history

import (
	"bytes"
	"cmp"
	"errors"
	"strings"
	"time"
)

// Units has the units that times may be counted in, by name.
var Units = map[string]time.Duration{
	"s": time.Second, "ms": time.Millisecond, "us": time.Microsecond, "µs": time.Microsecond, "ns": time.Nanosecond,
}

var (
	errNotTime = errors.New("is neither a number nor an RFC 3339 time, such as 2026-01-02T15:04:05.123Z")
	errNoZone  = errors.New("has no time zone: state it with --time-zone, as in --time-zone UTC")
	errNoUnit  = errors.New("is not a whole number (the unit is nanoseconds): state another with --time-unit s, ms or us")
)

// A clock reads the times of one log.
type clock struct {
	// unit is zero if none was stated, and numbers are then nanoseconds.
	unit time.Duration
	zone *time.Location
	// tick is the finest step that a time was written to, or zero while all are plain nanoseconds.
	tick time.Duration
	// dated says that a time was written as a date.
	dated bool
}

func (c *clock) read(raw []byte) (time.Duration, error) {
	if len(raw) > len(`"2006-01-02"`) && raw[0] == '"' && raw[5] == '-' {
		return c.date(string(unquote(raw)))
	}
	n, err := c.number(raw)
	switch {
	case err == errNotNumber:
		return 0, errNotTime
	case err == errNotWhole:
		return 0, errNoUnit
	case err == nil && (n > maxTime || n < -maxTime):
		return 0, errRange
	}
	return time.Duration(n), err
}

func (c *clock) number(raw []byte) (int64, error) {
	if c.unit <= time.Nanosecond {
		return integer(raw)
	}
	if !bytes.ContainsAny(raw, "eE") {
		c.writtenTo(c.unit, string(raw))
	}
	n, err := duration(raw, c.unit)
	return int64(n), err
}

// date also takes what logging libraries make of RFC 3339: a space for the T, and an offset without its colon.
func (c *clock) date(text string) (time.Duration, error) {
	const local = "2006-01-02T15:04:05"
	text = strings.ToUpper(text[:min(len(text), 10)] + strings.Replace(text[min(len(text), 10):], " ", "T", 1))
	t, err := time.Parse(time.RFC3339, text)
	for _, layout := range [...]string{local + "Z0700", local + "Z07"} {
		if err != nil {
			t, err = time.Parse(layout, text)
		}
	}
	if err != nil {
		if t, err = time.ParseInLocation(local, text, cmp.Or(c.zone, time.UTC)); err != nil {
			return 0, errNotTime
		}
		if c.zone == nil {
			return 0, errNoZone
		}
	}
	since := t.Sub(time.Unix(0, 0))
	if since.Abs() > maxTime {
		return 0, errRange
	}
	c.dated = true
	c.writtenTo(time.Second, text)
	return since, nil
}

// writtenTo notes the step of a time's last digit.
func (c *clock) writtenTo(unit time.Duration, text string) {
	if point := strings.IndexAny(text, ".,"); point >= 0 {
		for i := point + 1; i < len(text) && '0' <= text[i] && text[i] <= '9'; i++ {
			unit = max(unit/10, 1)
		}
	}
	c.tick = min(cmp.Or(c.tick, unit), unit)
}
