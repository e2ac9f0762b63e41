package checker

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lockrig/lockrig/history"
)

var kinds = map[string]history.Header{
	"reentrant":            {Reentrant: true},
	"semaphore":            {Permits: 2},
	"read-write":           {ReadWrite: true},
	"reentrant-read-write": {ReadWrite: true, Reentrant: true},
}

// A house is a server that keeps a lock of any kind, and clients whose calls take effect at some step between invoke and reply.
type house struct {
	header         history.Header
	clients, calls int
	// careless is the chance that a grant is made with no look at the holders, and unknown that a reply is lost.
	careless, unknown float64
	seed              uint64
}

type tenant struct {
	client int
	lease  string
	shared bool
	until  time.Duration
}

// keepsOut is the rule of each kind, for the house and the oracle. It shares no code with the checker.
func keepsOut(h history.Header, in []tenant, t tenant) bool {
	rivals := 0
	for _, other := range in {
		switch {
		case h.Permits > 1:
			if other.lease != t.lease {
				rivals++
			}
		case other.client != t.client && (!other.shared || !t.shared):
			return true
		}
	}
	return h.Permits > 1 && rivals >= h.Permits
}

func (c house) history() *history.History {
	type caller struct {
		held  []tenant
		call  history.Event
		about tenant
		phase int
	}
	rng, h := rand.New(rand.NewPCG(c.seed, 1)), &history.History{Header: c.header}
	callers := make([]caller, c.clients)
	var in []tenant
	for now, calls, busy := ms, 0, 0; calls < c.calls || busy > 0; now += ms {
		who := rng.IntN(c.clients)
		k := &callers[who]
		in = slices.DeleteFunc(in, func(t tenant) bool { return t.until < now })
		switch k.phase {
		case 0:
			if calls == c.calls {
				now -= ms
				continue
			}
			calls, busy = calls+1, busy+1
			k.call.F, k.about = history.Acquire, tenant{client: who, lease: strconv.Itoa(calls), shared: c.header.ReadWrite && rng.IntN(3) > 0}
			if n, nests := len(k.held), c.header.Reentrant || c.header.Permits > 1; n > 0 && (!nests || n > 2 || rng.IntN(3) > 0) {
				if k.call.F, k.about = history.Extend, k.held[n-1]; rng.IntN(4) > 0 {
					k.call.F, k.held = history.Release, k.held[:n-1]
				}
			}
			k.call = history.Event{Time: now, Process: strconv.Itoa(who), Type: history.Invoke, F: k.call.F, Lease: k.about.lease, Shared: k.about.shared}
			h.Events = append(h.Events, k.call)
		case 1:
			there := slices.IndexFunc(in, func(t tenant) bool { return t.lease == k.about.lease })
			k.call.Type, k.about.until = history.OK, now+c.header.TTL
			switch {
			case k.call.F == history.Acquire && (rng.Float64() < c.careless || !keepsOut(c.header, in, k.about)):
				in = append(in, k.about)
			case there < 0:
				k.call.Type = history.Fail
			case k.call.F == history.Extend:
				in[there] = k.about
			default:
				in = slices.Delete(in, there, there+1)
			}
		default:
			if k.call.Time, busy = now, busy-1; rng.Float64() < c.unknown {
				k.call.Type = history.Info
			}
			if k.call.F == history.Acquire && k.call.Type == history.OK {
				k.held = append(k.held, k.about)
			}
			h.Events = append(h.Events, k.call)
		}
		k.phase = (k.phase + 1) % 3
	}
	return h
}

// bruteForceKind tries every millisecond for every grant and extend.
func bruteForceKind(h *history.History) (legal bool) {
	type placed struct {
		tenant
		start time.Duration
	}
	calls := plainCalls(h)
	end := func(i int, moment time.Duration) time.Duration {
		c, end := calls[i], moment+h.Header.TTL-ms
		if h.Header.SeveralHolders() {
			end = c.call + h.Header.TTL - ms
		}
		for _, later := range calls[i+1:] {
			refused := later.F == history.Extend && later.Type == history.Fail && later.Process == c.Process
			if later.Lease == c.Lease && (refused || later.F == history.Release) || refused && h.Header.Reentrant {
				end = min(end, later.call)
			}
		}
		if h.Header.SeveralHolders() && end <= c.ret {
			return moment // it needs only a moment with room
		}
		return max(end, moment)
	}
	fits := func(all []placed) bool {
		return !slices.ContainsFunc(all, func(p placed) bool {
			var in []tenant
			for _, q := range all {
				running := (q.start < p.start || q.start == p.start && p.until > p.start) && q.until > p.start
				if running && !slices.ContainsFunc(in, func(t tenant) bool { return t.lease == q.lease }) {
					in = append(in, q.tenant)
				}
			}
			return keepsOut(h.Header, in, p.tenant)
		})
	}
	var try func(i int, earlier []placed) bool
	try = func(i int, earlier []placed) bool {
		if i == len(calls) {
			return true
		}
		c := calls[i]
		if c.Type != history.OK || c.F == history.Release && h.Header.SeveralHolders() {
			return try(i+1, earlier)
		}
		for moment := c.ret; moment >= c.call; moment -= ms {
			p := placed{tenant{number(c.Process), c.Lease, c.Shared, end(i, moment)}, moment}
			if c.F == history.Release {
				p.until = moment
			}
			if all := append(earlier, p); fits(all) && try(i+1, all) {
				return true
			}
		}
		return false
	}
	return try(0, nil)
}

func TestEachKindAgreesWithBruteForce(t *testing.T) {
	for name, header := range kinds {
		illegal := 0
		const histories = 400
		for seed := range uint64(histories) {
			header.TTL = time.Duration(8+seed%5*6) * ms
			h := house{header: header, clients: 3, calls: 6, careless: 0.7, unknown: 0.1, seed: seed}.history()
			legal := bruteForceKind(h)
			require.Equal(t, !legal, violated(judged(h)), "%s, seed %d: %+v", name, seed, h.Events)
			if !legal {
				illegal++
			}
		}
		require.Greater(t, illegal, histories/10, name)
		require.Less(t, illegal, histories*9/10, name)
	}
}

func TestACorrectLockOfEachKindIsNeverAccused(t *testing.T) {
	for name, header := range kinds {
		for seed := range uint64(150) {
			header.TTL = time.Duration(10+seed%7*20) * ms
			r := judged(house{header: header, clients: 2 + int(seed%6), calls: 200, unknown: 0.1, seed: seed}.history())
			require.False(t, violated(r), "%s, seed %d: %+v", name, seed, r)
			require.Empty(t, r.Doubts)
		}
	}
}

func BenchmarkKinds(b *testing.B) {
	for name, header := range kinds {
		for _, clients := range []int{5, 100, 1000} {
			for _, careless := range []float64{0, 0.01} {
				header.TTL, header.Permits = time.Duration(20*clients)*ms, min(header.Permits, 1)*max(clients/4, 2)
				if header.Permits > 2 {
					careless *= 30 // one holder too many hides among the many whose calls are in flight
				}
				b.Run(fmt.Sprintf("%s/clients=%d/invalid=%v", name, clients, careless > 0), func(b *testing.B) {
					h := house{header: header, clients: clients, calls: 100_000, careless: careless, unknown: 0.05}.history()
					for b.Loop() {
						spent := measure(func() { crowd{invalid: careless > 0}.requireVerdict(b, judged(h)) })
						b.ReportMetric(spent.cpu.Seconds(), "cpu-s")
						b.ReportMetric(spent.mib, "peak-MiB")
					}
				})
			}
		}
	}
}
