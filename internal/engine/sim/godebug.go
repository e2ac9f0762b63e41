package sim

import (
	"runtime/metrics"
	"slices"
)

// seedable adds to a GODEBUG the setting that lets each run seed math/rand's
// global generator. A Go that has dropped the setting refuses to start with it,
// and has no metric for it either. There, a lock that draws on that generator
// still runs, and is reported as not pinned.
func seedable(godebug string, known []metrics.Description) string {
	if slices.ContainsFunc(known,
		func(d metrics.Description) bool { return d.Name == "/godebug/non-default-behavior/randseednop:events" }) {
		return godebug + ",randseednop=0"
	}
	return godebug
}
