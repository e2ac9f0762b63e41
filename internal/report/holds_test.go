package report

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/result"
)

// carelessLock is a history of a lock that answers at random, and of clients that may crash or fall silent.
func carelessLock(r *rand.Rand) *history.History {
	h := &history.History{Header: history.Header{TTL: time.Duration(r.IntN(12)) * ms, Nodes: []int{1, 1, 3}[r.IntN(3)]}}
	type client struct {
		calling     history.Op
		holds, gone bool
	}
	clients, now, states := make([]client, 2+r.IntN(2)), time.Duration(0), r.IntN(3) == 0
	for range 6 + r.IntN(14) {
		i := r.IntN(len(clients))
		now += time.Duration(r.IntN(4)) * ms
		c, e := &clients[i], history.Event{Time: now, Process: string(rune('A' + i)), Type: history.Invoke}
		switch roll := r.IntN(12); {
		case c.gone:
			continue
		case c.calling != 0:
			e.F, e.Type = c.calling, []history.Type{history.OK, history.OK, history.Fail, history.Info}[roll%4]
			if e.Type == history.OK && e.F != history.Release && states {
				e.HasUntil, e.Until = true, now+time.Duration(r.IntN(12)-2)*ms
			}
			c.holds = e.F == history.Acquire && e.Type == history.OK || e.F == history.Extend && e.Type != history.Fail
			c.calling = 0
		case !c.holds:
			e.F, c.calling = history.Acquire, history.Acquire
		case roll == 0:
			e.F, e.Type, c.holds = history.Lost, history.Info, false
		case roll == 1:
			e.F, e.Type, c.gone = history.Crash, history.Info, true
		case roll == 2:
			c.gone = true
			continue
		default:
			c.calling = []history.Op{history.Release, history.Release, history.Extend}[roll%3]
			e.F = c.calling
		}
		h.Events = append(h.Events, e)
	}
	return h
}

func shadesAnOverlap(t *testing.T, s *story) bool {
	drawn, err := fragment("timeline", s.picture(pageWidth))
	require.NoError(t, err)
	return strings.Contains(string(drawn), `class="overlap"`)
}

func TestThePictureShowsTwoHoldersExactlyWhenTheCheckerFindsThem(t *testing.T) {
	seen := map[bool]int{}
	for seed := range uint64(600) {
		h := carelessLock(rand.New(rand.NewPCG(seed, 0)))
		var text strings.Builder
		require.NoError(t, history.Write(&text, h))
		tr, findings := newTrace(h), checker.Check(t.Context(), h, checker.Budget{}).Findings
		found := slices.ContainsFunc(findings, func(f checker.Finding) bool { return f.Anomaly == checker.DoubleHolder })
		seen[found]++
		for _, f := range findings {
			if twice := f.Anomaly == checker.DoubleHolder; twice || !found {
				require.Equal(t, twice, shadesAnOverlap(t, tr.story(&f)), "%s\n%s", f.Summary, &text)
			}
		}
		if !found {
			require.False(t, shadesAnOverlap(t, tr.story(nil)), &text)
		}
	}
	assert.Greater(t, min(seen[true], seen[false]), 100, "one answer is too rare")
}

func TestASilentHolderIsNotDrawnBesideTheNext(t *testing.T) {
	h, err := history.ReadFile("../../checker/testdata/abandoned-hold.jsonl")
	require.NoError(t, err)
	assert.Empty(t, checker.Check(t.Context(), h, checker.Budget{}).Findings)
	text := page(t, result.Result{Verdict: checker.Pass, Runs: 1, History: h})
	assert.Contains(t, text, "its lease runs out")
	assert.NotContains(t, text, `class="overlap"`)
}
