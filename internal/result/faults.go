package result

import (
	"math"
	"slices"
	"sort"
	"time"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/nemesis"
)

// A firing is one fault of the plan, over all the nodes that it hit.
type firing struct {
	traits   nemesis.Traits
	client   string
	from, to time.Duration
	idle     bool
}

// countFaults counts, by kind, the faults that had their effect, and apart from them the planned ones that never fired.
func countFaults(h *history.History) (effective map[string]int, unfired int) {
	firings := map[int]*firing{}
	// losses are the times at which a server lost a key, and traffic has each client's commands, in order of their end.
	var losses []time.Duration
	traffic := map[string][]*history.Event{}
	for i := range h.Events {
		switch e, d := &h.Events[i], h.Events[i].Detail; {
		case e.F == history.KeyChange && (d.Change == history.Forgotten || d.Change == history.Shortened):
			losses = append(losses, e.Time)
		case e.F == history.Command:
			traffic[d.Client] = append(traffic[d.Client], e)
		case e.F != history.Fault:
		case e.Type == history.Fail:
			unfired++
		case firings[d.Number] == nil:
			firings[d.Number] = &firing{traits: nemesis.Kind(d.Fault).Traits(), client: d.Client, from: e.Time, to: math.MaxInt64}
		case e.Type == history.OK:
			firings[d.Number].to, firings[d.Number].idle = e.Time, e.Error != ""
		}
	}
	effective = map[string]int{}
	for _, f := range firings {
		switch {
		case f.idle:
		case f.traits.LosesData && !f.traits.Kind.OnTopology() && h.Header.KeysPerNode > 0 && !f.spansOneOf(losses):
		case f.traits.Target == nemesis.OnLink && f.client != "" && !f.met(traffic[f.client]):
		default:
			effective[string(f.traits.Kind)]++
		}
	}
	return effective, unfired
}

func (f *firing) spansOneOf(times []time.Duration) bool {
	first, _ := slices.BinarySearch(times, f.from)
	return first < len(times) && times[first] <= f.to
}

// inFlight is how many later commands are looked at for one that was sent in time.
const inFlight = 32

// met reports whether a command was on the link while the fault was.
func (f *firing) met(commands []*history.Event) bool {
	later := commands[sort.Search(len(commands), func(i int) bool { return commands[i].Time >= f.from }):]
	return slices.ContainsFunc(later[:min(len(later), inFlight)], func(e *history.Event) bool { return e.Detail.Sent <= f.to })
}
