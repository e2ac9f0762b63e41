package nemesis

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/lockrig/lockrig/span"
)

// A Storm is faults drawn at random from the run's seed.
type Storm struct {
	// Faults is how many, spread evenly Over that much time from the start.
	Faults int       `yaml:"faults"`
	Over   span.Span `yaml:"over"`
	// Kinds are those to draw from; none means Weather.
	Kinds []Kind `yaml:"kinds,omitempty,flow"`
}

// Weather lists the kinds that toxiproxy supplies and that a lock can notice.
func Weather() []Kind {
	return []Kind{Latency, BlackHole, Reset, Slice, Bandwidth, LinkDown, Partition}
}

// Draw gives the storm's faults. Spans stay relative to the lease, so a saved
// plan reads well and scales with it.
func (s Storm) Draw(seed int64, clients []string, nodes int) []Fault {
	rng := dice{rand.New(rand.NewPCG(uint64(seed), 0x73746f726d))}
	kinds := s.Kinds
	if len(kinds) == 0 {
		kinds = Weather()
	}
	faults := make([]Fault, s.Faults)
	for i := range faults {
		f := Fault{Do: kinds[rng.IntN(len(kinds))], Optional: true}
		share := rng.Float64()
		f.At = span.Span{
			Fixed: time.Duration(share * float64(s.Over.Fixed)).Round(time.Microsecond),
			TTLs:  math.Round(share*s.Over.TTLs*1000) / 1000,
		}
		if f.Do.Target() != OnServer {
			f.Client = clients[rng.IntN(len(clients))]
		}
		if nodes > 1 && f.Do.Target() != OnClient && (f.Do.Target() == OnServer || rng.IntN(3) > 0) {
			f.Node = []Node{Node(1 + rng.IntN(nodes))}
		}
		if f.Do.Lasts() {
			f.For = rng.leases(0.1, 1.6)
		}
		if f.Do.Traits().takes&withStream != 0 && rng.IntN(2) == 0 {
			f.Stream = Downstream
		}
		if draw := f.Do.Traits().draw; draw != nil {
			draw(&f, rng)
		}
		faults[i] = f
	}
	return faults
}

type dice struct{ *rand.Rand }

func (d dice) leases(low, high float64) span.Span {
	return span.TTLs(math.Round((low+(high-low)*d.Float64())*100) / 100)
}
