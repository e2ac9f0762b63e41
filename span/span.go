// Package span holds lengths of time as scenarios write them: in units of the
// clock or of the lease, and fixed or drawn at random.
package span

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Limits on one span, far above any use, that keep sums from overflowing.
const (
	longest  = 24 * time.Hour
	mostTTLs = 10_000
)

// A Span is "250ms", "1.5ttl" or a sum such as "3ttl+1s".
type Span struct {
	Fixed time.Duration
	TTLs  float64
}

// TTLs is a span of n leases.
func TTLs(n float64) Span { return Span{TTLs: n} }

// Of is the span's length under a lease of ttl.
func (s Span) Of(ttl time.Duration) time.Duration {
	return s.Fixed + time.Duration(s.TTLs*float64(ttl))
}

// IsZero reports whether the span is empty, or was left out.
func (s Span) IsZero() bool { return s == Span{} }

func (s Span) String() string {
	leases := strconv.FormatFloat(s.TTLs, 'f', -1, 64) + "ttl"
	switch {
	case s.TTLs == 0:
		return s.Fixed.String()
	case s.Fixed == 0:
		return leases
	}
	return leases + "+" + s.Fixed.String()
}

// Parse reads a span.
func Parse(text string) (Span, error) {
	var s Span
	for term := range strings.SplitSeq(strings.ToLower(strings.ReplaceAll(text, " ", "")), "+") {
		if number, ok := strings.CutSuffix(term, "ttl"); ok {
			n, err := strconv.ParseFloat(number, 64)
			if s.TTLs += n; err != nil || !(n >= 0 && s.TTLs <= mostTTLs) {
				return s, fmt.Errorf("%.40q is not a number of leases from 0ttl to %dttl", text, mostTTLs)
			}
			continue
		}
		d, err := Duration(term)
		if err != nil {
			return s, err
		}
		s.Fixed = min(s.Fixed+d, longest)
	}
	return s, nil
}

// Duration reads a length of time in units of the clock.
func Duration(text string) (time.Duration, error) {
	text = strings.ToLower(strings.ReplaceAll(text, " ", ""))
	d, err := time.ParseDuration(text)
	if err == nil && d >= 0 && d <= longest {
		return d, nil
	}
	if err == nil {
		return 0, fmt.Errorf("duration %s is outside 0s to 24h", text)
	}
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		return 0, fmt.Errorf("duration %[1]s has no unit: write %[1]sms or %[1]ss", text)
	}
	return 0, fmt.Errorf("%.40q is not a duration such as 250ms or 5s", text)
}

// MarshalText writes what Parse reads.
func (s Span) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText is Parse.
func (s *Span) UnmarshalText(text []byte) (err error) {
	*s, err = Parse(string(text))
	return err
}
