package span

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"time"
)

// A Spread is a distribution of spans: "100ms" always; "50ms..200ms" evenly;
// "exp 100ms" with that mean; "lognormal 100ms..2s" with that median and 99th percentile.
type Spread struct {
	Shape     string
	Low, High Span
}

const (
	exponential = "exp"
	lognormal   = "lognormal"
	// z99 is the 99th percentile of the standard normal distribution.
	z99 = 2.3263
)

// Exactly is the spread that always gives s.
func Exactly(s Span) Spread { return Spread{Low: s, High: s} }

// Between is the even spread from low to high.
func Between(low, high Span) Spread { return Spread{Low: low, High: high} }

// IsZero reports whether the spread was left out.
func (s Spread) IsZero() bool { return s == Spread{} }

// Draw picks one length under a lease of ttl.
func (s Spread) Draw(rng *rand.Rand, ttl time.Duration) time.Duration {
	low, high := float64(s.Low.Of(ttl)), float64(s.High.Of(ttl))
	var d float64
	switch s.Shape {
	case exponential:
		d = low * rng.ExpFloat64()
	case lognormal:
		d = low * math.Pow(high/low, rng.NormFloat64()/z99)
	default:
		d = low + (high-low)*rng.Float64()
	}
	return time.Duration(min(d, max(float64(longest), high)))
}

func (s Spread) String() string {
	text := s.Low.String()
	if s.High != s.Low {
		text += ".." + s.High.String()
	}
	return strings.TrimSpace(s.Shape + " " + text)
}

// ParseSpread reads a spread.
func ParseSpread(text string) (Spread, error) {
	var s Spread
	rest := strings.ToLower(strings.TrimSpace(text))
	for _, shape := range []string{exponential, lognormal} {
		if after, ok := strings.CutPrefix(rest, shape); ok {
			s.Shape, rest = shape, after
		}
	}
	low, high, isRange := strings.Cut(rest, "..")
	if !isRange {
		high = low
	}
	var err error
	if s.Low, err = Parse(low); err != nil {
		return s, err
	}
	if s.High, err = Parse(high); err != nil {
		return s, err
	}
	switch {
	case s.Shape == exponential && isRange:
		return s, fmt.Errorf("%q: exp takes one mean, as in \"exp 100ms\"", text)
	case s.Shape == lognormal && (!isRange || s.Low.IsZero() || s.High.IsZero()):
		return s, fmt.Errorf("%q: lognormal takes a median and a 99th percentile, as in \"lognormal 100ms..2s\"", text)
	case s.High != s.Low && s.High.Fixed <= s.Low.Fixed && s.High.TTLs <= s.Low.TTLs:
		return s, fmt.Errorf("%q: the range runs backwards", text)
	}
	return s, nil
}

// MarshalText writes what ParseSpread reads.
func (s Spread) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText is ParseSpread.
func (s *Spread) UnmarshalText(text []byte) (err error) {
	*s, err = ParseSpread(string(text))
	return err
}
