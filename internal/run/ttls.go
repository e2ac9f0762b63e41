package run

import (
	"time"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/result"
	"github.com/lockrig/lockrig/internal/timeline"
	"github.com/lockrig/lockrig/workload"
)

// tally adds one run to a row, summing stalls in MeanStall.
func tally(row *result.TTLRow, ttl time.Duration, h *history.History) {
	row.TTL = ttl
	if row.Runs++; h == nil {
		return
	}
	row.TTL = h.Header.TTL // An adapter may have rounded it.
	stats := timeline.ReadAll(h).Stats(workload.Probe)
	row.Holds += stats.Holds
	row.Overlaps += stats.Overtaken
	row.Crashes += len(stats.Waits)
	for _, wait := range stats.Waits {
		row.MeanStall += wait
		row.MaxStall = max(row.MaxStall, wait)
	}
}
