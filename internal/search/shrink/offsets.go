package shrink

import (
	"slices"
	"time"

	"github.com/lockrig/lockrig/internal/scenario"
	"github.com/lockrig/lockrig/span"
)

// offsets are those that a client's clock is brought down to, smallest first.
var offsets = []span.Span{span.TTLs(0.4), span.TTLs(1.1), {TTLs: 1.1, Fixed: time.Second}, {TTLs: 1.1, Fixed: 5 * time.Second}}

// smallerOffsets finds out how wrong a clock has to be.
func smallerOffsets(s scenario.Scenario) (all []scenario.Scenario) {
	for i, f := range s.Faults {
		for _, offset := range offsets {
			c := s
			c.Faults = slices.Clone(s.Faults)
			switch {
			case offset.Of(s.TTL) < f.Ahead.Of(s.TTL):
				c.Faults[i].Ahead = offset
			case offset.Of(s.TTL) < f.Behind.Of(s.TTL):
				c.Faults[i].Behind = offset
			default:
				continue
			}
			all = append(all, c)
		}
	}
	return all
}
