package checker

import (
	"encoding/json"
	"io"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lockrig/lockrig/history"
)

func TestVisualizeDrawsOnlyTheCounterexample(t *testing.T) {
	const name = "</script><b>A"
	for lines, operations := range map[string]int{
		"C acquire 0-1 ok; C release 2-3 ok; A acquire 10-11 ok; B acquire 20-21 ok": 2,
		"A acquire 0-1 ok; B acquire 110-111 ok; A release 150-151 no":               4,
		"C buy 0-1 ok; A buy 2-3 ok; B buy 4-5 ok":                                   2,
	} {
		h := story{header: history.Header{Stock: new(int64(2))}, lines: strings.ReplaceAll(lines, "A ", name+" ")}.history()
		var page strings.Builder
		drawn, err := Visualize(&page, h, judged(h).Findings[0])
		require.NoError(t, err)
		require.True(t, drawn)
		assert.NotContains(t, page.String(), name)

		var data struct {
			Partitions []struct {
				History               []struct{ Description string }
				PartialLinearizations [][]struct{ StateDescription string }
			}
		}
		require.NoError(t, json.Unmarshal([]byte(regexp.MustCompile(`const data = (.*)`).FindStringSubmatch(page.String())[1]), &data))
		require.Len(t, data.Partitions[0].History, operations)
		assert.Contains(t, data.Partitions[0].History[0].Description, name)
		for _, steps := range data.Partitions[0].PartialLinearizations {
			assert.Less(t, len(steps), operations)
			for _, step := range steps {
				assert.NotContains(t, step.StateDescription, "<", "the page shows a state as HTML")
			}
		}
	}
}

func TestVisualizeLeavesOtherFindings(t *testing.T) {
	h := story{lines: "A acquire 0-1 ok fence=2; B acquire 110-111 ok fence=1"}.history()
	var page strings.Builder
	drawn, err := Visualize(&page, h, judged(h).Findings[0])
	require.NoError(t, err)
	assert.False(t, drawn)
	assert.Empty(t, page.String())
}

// scramble damages a history in ways that no harness would.
func scramble(r *rand.Rand, h *history.History) {
	h.Header.KeysPerNode, h.Header.SignalsLoss, h.Header.FencedStore = r.IntN(3), r.IntN(2) == 0, r.IntN(2) == 0
	for range r.IntN(40) {
		e, other := &h.Events[r.IntN(len(h.Events))], h.Events[r.IntN(len(h.Events))]
		switch r.IntN(8) {
		case 0:
			e.F = history.Op(1 + r.IntN(int(history.Heal)))
		case 1:
			e.Type = history.Type(1 + r.IntN(4))
		case 2:
			e.Process = other.Process
		case 3:
			e.Lease, e.Order = other.Lease, "order"
		case 4:
			e.Key = "other"
		case 5:
			e.Detail = other.Detail
		case 6:
			e.TTL, e.Fence, e.HasFence = time.Duration(r.Int64()>>r.IntN(64)), r.Int64N(3), true
		default:
			other.Time = e.Time
			*e = other
		}
	}
}

// A panic inside porcupine cannot be recovered, so none may be possible.
func TestEveryFindingOfAnyHistoryHoldsUp(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := simulate(drawSetting(t))
		scramble(w.Rand, &w.History)
		for _, h := range []*history.History{&w.History, arbitraryLocking(w.Rand, 60), arbitrarySale(w.Rand)} {
			j := run(t.Context(), h, Budget{}, stages...)
			for _, v := range j.findings {
				requireWellFormed(t, h, v.Finding)
				if v.proof != nil {
					result, info := porcupine.CheckOperationsVerbose(v.proof.model, v.proof.operations, 0)
					require.Equal(t, porcupine.Illegal, result, "%+v\n%s", v.Finding, written(h))
					require.NoError(t, porcupine.Visualize(v.proof.model, info, io.Discard))
				}
			}
		}
	})
}
