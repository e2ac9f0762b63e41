package checker

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAStalledMachineIsNotAStuckLock(t *testing.T) {
	const stuck = "A acquire 0-1 ok; A release 2-3 ok; heal 1000; P acquire 3000-3001 no;"
	for stalls, want := range map[string]Verdict{
		"":                Fail,
		"stall 1100-1200": Fail,
		"stall 0-1000":    Fail,
		"stall 1100-2900": Inconclusive,
		"stall 1100-4000": Inconclusive,
		"stall 1100-1300; stall 1400-1600; stall 2000-2200":       Inconclusive,
		"stall 1100-2900; B acquire 10-11 ok; C acquire 20-21 ok": Fail,
	} {
		r := Check(t.Context(), story{lines: stuck + stalls}.history(), Budget{})
		assert.Equal(t, want, r.Verdict(Violation), stalls)
		assert.Equal(t, r.Stalled, len(r.Doubts) > 0, stalls)
	}
}

func TestOnlyAWarningSaysWhetherItIsAvoidable(t *testing.T) {
	for a, want := range map[Avoidability]any{0: nil, Avoidable: true, Unavoidable: false} {
		text, err := json.Marshal(Finding{Avoidable: a})
		require.NoError(t, err)
		var fields map[string]any
		var back Finding
		require.NoError(t, json.Unmarshal(text, &fields))
		require.NoError(t, json.Unmarshal(text, &back))
		assert.Equal(t, want, fields["avoidable"])
		assert.Equal(t, a, back.Avoidable)
	}
}
