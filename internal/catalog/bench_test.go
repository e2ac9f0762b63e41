package catalog

import (
	"context"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lockrig/lockrig/internal/engine/server"
	"github.com/lockrig/lockrig/internal/engine/server/servertest"
	"github.com/lockrig/lockrig/lock"
)

// BenchmarkReferenceBesideLibraries times one uncontended acquire and release on a real server.
func BenchmarkReferenceBesideLibraries(b *testing.B) {
	addrs := launch(b, 1)
	compare(b, entrant(b, "reference", "reference", addrs),
		entrant(b, "redislock", "redislock", addrs), entrant(b, "redsync", "redsync", addrs))
}

// BenchmarkRedlockFiveNodesBesideOne is the price of a quorum when the servers share the client's cores.
func BenchmarkRedlockFiveNodesBesideOne(b *testing.B) {
	addrs := launch(b, 5)
	compare(b, entrant(b, "one", "redlock", addrs[:1]),
		entrant(b, "five", "redlock", addrs), entrant(b, "redsync-five", "redsync", addrs))
}

func launch(b *testing.B, nodes int) (addrs []string) {
	for range nodes {
		s, err := server.Launch(b.Context(), servertest.RealRedis(b))
		require.NoError(b, err)
		b.Cleanup(func() { require.NoError(b, s.Close()) })
		addrs = append(addrs, s.Addr())
	}
	return addrs
}

type contestant struct {
	label  string
	locker lock.Locker
	times  []time.Duration
}

func entrant(b *testing.B, label, name string, addrs []string) *contestant {
	l, found := Find(name)
	require.True(b, found)
	return &contestant{label: label, locker: open(b, l, addrs)}
}

// compare lets the locks take turns in random order, so that noise falls on
// all alike, and reports each one's median and its ratio to the first's.
func compare(b *testing.B, all ...*contestant) {
	ctx := context.Background()
	for b.Loop() {
		for _, i := range rand.Perm(len(all)) {
			c := all[i]
			start := time.Now()
			lease, err := c.locker.TryAcquire(ctx, c.label)
			require.NoError(b, err)
			require.NoError(b, lease.Release(ctx))
			c.times = append(c.times, time.Since(start))
		}
	}
	b.ReportMetric(0, "ns/op")
	for i, c := range all {
		b.ReportMetric(c.medianMicros(), c.label+"-µs")
		if i > 0 {
			b.ReportMetric(c.medianMicros()/all[0].medianMicros(), c.label+"/"+all[0].label)
		}
	}
}

func (c *contestant) medianMicros() float64 {
	slices.Sort(c.times)
	return float64(c.times[len(c.times)/2]) / float64(time.Microsecond)
}
