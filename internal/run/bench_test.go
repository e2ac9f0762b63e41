//go:build unix

package run_test

import (
	"fmt"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lockrig/lockrig/internal/engine/live"
	"github.com/lockrig/lockrig/internal/result"
	"github.com/lockrig/lockrig/internal/run"
)

// cpu is what this process and its ended children have used.
func cpu(b *testing.B) (total time.Duration) {
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var usage syscall.Rusage
		require.NoError(b, syscall.Getrusage(who, &usage))
		total += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	return total
}

// BenchmarkSimulator counts everything: starting the workers, the control run, the run and its check.
func BenchmarkSimulator(b *testing.B) {
	for _, name := range []string{"reference", "redlock"} {
		b.Run(name, func(b *testing.B) {
			// Five clients each acquire and release a lock ten times: 100 calls, less a release for each refusal.
			req := request(b, run.Sim, "lock: "+name+"\nttl: 30s\nworkload: {contention: {clients: 5, rounds: 11, names: 16, work: 0s..1s, rest: 0s..2s}}")
			runner, before := run.New(live.Config{}), cpu(b)
			first, err := runner.Run(b.Context(), req)
			require.NoError(b, err)
			stats := first.Stats
			require.GreaterOrEqual(b, stats.Calls, 100)
			req.Keep = result.KeepNothing
			for b.Loop() {
				req.Scenario.Seed++
				_, err := runner.Run(b.Context(), req)
				require.NoError(b, err)
			}
			require.NoError(b, runner.Close())
			b.ReportMetric(float64(b.N)/(cpu(b)-before).Seconds(), "runs/CPU-s")
			b.ReportMetric(float64(stats.Calls), "calls/run")
			b.ReportMetric(float64(b.N)*float64(stats.Elapsed)/float64(b.Elapsed()), "×real-time")
		})
	}
}

// BenchmarkFlashSale gives what ten times the buyers cost on the live engine, in one run.
func BenchmarkFlashSale(b *testing.B) {
	runner := newRunner(b, "")
	sale := func(buyers int) (seconds, bytes float64) {
		req := request(b, run.Live, fmt.Sprintf("ttl: 5s\nworkload: {sale: {buyers: %d, stock: 100, work: 1ms}}", buyers))
		var before, after runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&before)
		began := time.Now()
		res, err := runner.Run(b.Context(), req)
		seconds = time.Since(began).Seconds()
		require.NoError(b, err)
		runtime.GC()
		runtime.ReadMemStats(&after)
		require.Equal(b, 100, res.Stats.Sold)
		return seconds, float64(after.HeapAlloc - before.HeapAlloc)
	}
	for b.Loop() {
		smallTime, smallMemory := sale(10_000)
		largeTime, largeMemory := sale(100_000)
		b.ReportMetric(smallTime, "s/10k")
		b.ReportMetric(smallMemory/(1<<20), "MiB/10k")
		b.ReportMetric(largeTime/smallTime, "×time")
		b.ReportMetric(largeMemory/smallMemory, "×memory")
	}
}
