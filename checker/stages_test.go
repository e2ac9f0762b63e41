package checker

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lockrig/lockrig/internal/timeline"
)

func TestEachStageFindsItsOwnAnomalyAloneAndLeavesTheTimelineAsItWas(t *testing.T) {
	h := story{header: witnessed, lines: `
		A acquire 0-2 ok fence=2; key created 1 by=A.acquire.A1; B acquire 30-32 ok fence=1; key overwritten 31 by=B.acquire.B1
		key expired 131; C acquire 140-142 ok fence=3; B release 150-151 no; C crash 160`}.history()
	for want, stage := range map[string]func(*judge){
		"wrong-owner-delete/violation": (*judge).checkOwners,
		"false-success/violation":      (*judge).checkSuccesses,
		"double-holder/violation":      (*judge).checkPromises,
		"double-holder/limit":          (*judge).checkHolds,
		"stale-fence/violation":        (*judge).checkFences,
		"crash/warning":                (*judge).checkCrashes,
	} {
		j, fresh := run(t.Context(), h, Budget{}, stage), timeline.ReadAll(h)
		assert.Equal(t, want, labels(j.result(), Warning))
		assert.Equal(t, fresh.Leases, j.Leases, want)
		assert.Equal(t, fresh.Promises, j.Promises, want)
	}
}
