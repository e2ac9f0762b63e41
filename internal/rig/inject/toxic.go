package inject

import (
	"cmp"
	"time"

	"github.com/lockrig/lockrig/nemesis"
)

// A Toxic is a link fault in one direction, with its spans worked out.
type Toxic struct {
	Kind          nemesis.Kind
	Downstream    bool
	Delay, Jitter time.Duration
	// Bytes is the size of a slice, the limit on data, or the bandwidth a second.
	Bytes int
}

const defaultSlice = 8

// Toxics turns a link fault into its toxics.
func Toxics(f nemesis.Fault, ttl time.Duration) []Toxic {
	if f.Do == nemesis.Partition {
		return []Toxic{{Kind: nemesis.BlackHole}, {Kind: nemesis.BlackHole, Downstream: true}}
	}
	t := Toxic{Kind: f.Do, Downstream: f.Stream == nemesis.Downstream, Delay: f.Delay.Of(ttl), Jitter: f.Jitter.Of(ttl), Bytes: f.Bytes}
	switch f.Do {
	case nemesis.Slice:
		t.Bytes = cmp.Or(t.Bytes, defaultSlice)
	case nemesis.Bandwidth:
		// toxiproxy counts in whole kilobytes a second.
		t.Bytes = max(t.Bytes/1000, 1) * 1000
	}
	return []Toxic{t}
}

// Toxiproxy gives the toxic's type and attributes as toxiproxy spells them.
// LinkDown has none: there the proxy itself stops.
func (t Toxic) Toxiproxy() (string, map[string]any) {
	switch t.Kind {
	case nemesis.Latency:
		return "latency", map[string]any{"latency": t.Delay.Milliseconds(), "jitter": t.Jitter.Milliseconds()}
	case nemesis.BlackHole:
		return "timeout", map[string]any{"timeout": 0}
	case nemesis.Reset:
		return "reset_peer", map[string]any{"timeout": t.Delay.Milliseconds()}
	case nemesis.Slice:
		return "slicer", map[string]any{"average_size": t.Bytes, "size_variation": 0, "delay": t.Delay.Microseconds()}
	case nemesis.Bandwidth:
		return "bandwidth", map[string]any{"rate": t.Bytes / 1000}
	case nemesis.SlowClose:
		return "slow_close", map[string]any{"delay": t.Delay.Milliseconds()}
	case nemesis.LimitData:
		return "limit_data", map[string]any{"bytes": t.Bytes}
	}
	return "", nil
}
