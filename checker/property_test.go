package checker

import (
	"context"
	"flag"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lockrig/lockrig/history"
)

// TestMain fixes rapid's seed, so that the suite is the same on every run.
// -rapid.seed=0 draws a fresh one, and -rapid.checks=N runs more cases.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "100", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

func judged(h *history.History) Result { return Check(context.Background(), h, Budget{}) }

func violated(r Result) bool { return r.Verdict(Violation) == Fail }

// arbitraryLocking is a history of well-behaved clients and a lock that answers at random.
func arbitraryLocking(r *rand.Rand, events int) *history.History {
	h := &history.History{Header: history.Header{TTL: time.Duration(r.IntN(12)) * ms, Nodes: []int{1, 1, 1, 3}[r.IntN(4)]}}
	type client struct {
		calling history.Op
		holds   bool
	}
	clients, keys, now := make([]client, 2+r.IntN(4)), 1+r.IntN(5)/4, time.Duration(0)
	statesDeadlines := r.IntN(4) == 0
	for range events {
		i := r.IntN(len(clients))
		now += time.Duration(1+r.IntN(3)) * ms
		c, e := &clients[i], history.Event{Time: now, Process: strconv.Itoa(i), Key: strconv.Itoa(i % keys), Type: history.Invoke}
		switch {
		case c.calling != 0:
			e.F, e.Type = c.calling, []history.Type{history.OK, history.OK, history.OK, history.Fail, history.Info}[r.IntN(5)]
			if e.Type == history.OK && e.F != history.Release && statesDeadlines {
				e.HasUntil, e.Until = true, now+time.Duration(r.IntN(12)-2)*ms
			}
			c.calling, c.holds = 0, e.F != history.Release && (c.holds || e.Type == history.OK)
		case !c.holds:
			e.F, c.calling = history.Acquire, history.Acquire
		case r.IntN(10) == 0:
			e.F, e.Type, c.holds = history.Lost, history.Info, false
		default:
			e.F = []history.Op{history.Release, history.Release, history.Extend, history.Acquire}[r.IntN(4)]
			c.calling = e.F
		}
		h.Events = append(h.Events, e)
	}
	return h
}

// agree checks that the checker and an oracle agree, and that both answers come up often.
func agree(t *testing.T, draw func(*rand.Rand) *history.History, legal, accepted func(*history.History) bool) {
	answers := map[bool]int{}
	rapid.Check(t, func(t *rapid.T) {
		r := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		for range 3 {
			h := draw(r)
			want := legal(h)
			if answers[want]++; accepted(h) != want {
				t.Fatalf("the oracle says legal=%v, the checker %+v, of\n%s", want, judged(h), written(h))
			}
		}
	})
	require.Greater(t, min(answers[true], answers[false])*10, answers[true]+answers[false], "one answer is too rare: %v", answers)
}

func written(h *history.History) string {
	var text strings.Builder
	if err := history.Write(&text, h); err != nil {
		return err.Error()
	}
	return text.String()
}

func leasesAccepted(h *history.History) bool {
	r := judged(h)
	return !violated(r) && !slices.ContainsFunc(r.Doubts, func(d string) bool { return strings.Contains(d, "budget") })
}

func TestLeaseModelAgreesWithBruteForce(t *testing.T) {
	agree(t, func(r *rand.Rand) *history.History { return arbitraryLocking(r, 8+r.IntN(12)) }, bruteForceLeases, leasesAccepted)
}

func TestReducedLeaseModelAgreesWithUnreduced(t *testing.T) {
	unreduced := func(h *history.History) bool { return unreducedLeases(h, 0) == porcupine.Ok }
	t.Run("arbitrary", func(t *testing.T) {
		agree(t, func(r *rand.Rand) *history.History { return arbitraryLocking(r, 10+r.IntN(50)) }, unreduced, leasesAccepted)
	})
	// Long enough for several windows, with replies so late that the order has to be searched for.
	t.Run("long waits", func(t *testing.T) {
		agree(t, func(r *rand.Rand) *history.History {
			h := crowd{seed: r.Uint64(), clients: 4, calls: 90, waits: true, unknown: 0.05, late: 0.3}.history()
			h.Header.TTL += time.Duration(r.IntN(250)) * ms // a longer promise than the server kept
			return h
		}, unreduced, leasesAccepted)
	})
}

func arbitrarySale(r *rand.Rand) *history.History {
	stock, amount := int64(r.IntN(8)), int64(1+r.IntN(4)/3)
	h := &history.History{Header: history.Header{Stock: &stock, Amount: amount}}
	calling, left := make([]history.Op, 2+r.IntN(4)), stock
	for now := range time.Duration(4 + r.IntN(20)) {
		i := r.IntN(len(calling))
		e := history.Event{Time: now * ms, Process: strconv.Itoa(i), F: calling[i], Type: history.OK}
		switch roll := r.IntN(10); {
		case e.F == 0:
			e.F, e.Type = []history.Op{history.Buy, history.Buy, history.Stock}[r.IntN(3)], history.Invoke
		case e.F == history.Stock:
			e.Value = left + []int64{0, 0, 0, 0, amount, -amount}[r.IntN(6)]
		case roll < 2:
			e.Type = history.Info
		case roll < 3:
			e.Type, e.Error = history.Fail, "busy"
		case roll < 4 || left < amount && roll < 8:
			e.Type, e.Error = history.Fail, "sold-out"
		default:
			left -= amount
		}
		if calling[i] = 0; e.Type == history.Invoke {
			calling[i] = e.F
		}
		h.Events = append(h.Events, e)
	}
	return h
}

func TestReducedSaleModelAgreesWithUnreduced(t *testing.T) {
	agree(t, arbitrarySale, unreducedSale, func(h *history.History) bool {
		r := judged(h)
		return len(r.Findings) == 0 && !slices.Contains(r.Doubts, doubtUnaccounted)
	})
}

func drawSetting(t *rapid.T) setting {
	flag := func(name string) bool { return rapid.Bool().Draw(t, name) }
	return setting{
		seed:    rapid.Uint64().Draw(t, "seed"),
		nodes:   rapid.SampledFrom([]int{1, 1, 3, 5}).Draw(t, "nodes"),
		clients: rapid.IntRange(2, 5).Draw(t, "clients"),
		rounds:  rapid.IntRange(3, 6).Draw(t, "rounds"),
		trouble: rapid.SampledFrom([]float64{0.01, 0.05, 0.2}).Draw(t, "trouble"),
		witness: flag("witness"), laggingWitness: flag("lagging witness"), waits: flag("waits"), states: flag("states"),
		renews: flag("renews"), restarts: flag("restarts"), sells: flag("sells"), coarse: flag("coarse"),
	}
}

func TestCorrectLockIsNeverAccused(t *testing.T) {
	seen := map[string]bool{}
	rapid.Check(t, func(t *rapid.T) {
		h := &simulate(drawSetting(t)).History
		before := slices.Clone(h.Events)
		r := judged(h)
		for _, f := range r.Findings {
			seen[string(f.Anomaly)+"/"+string(f.Severity)] = true
			// The world records neither its delays nor its commands, so nothing excuses a renewal that they stop.
			if f.Severity == Violation && (f.Anomaly != DroppedLease || !f.Timed) {
				t.Fatalf("%+v\n%s", f, written(h))
			}
			requireWellFormed(t, h, f)
		}
		require.NotContains(t, strings.Join(r.Doubts, ";"), "budget")
		require.True(t, slices.Equal(before, h.Events), "the history changed")
		require.Equal(t, r, judged(h))
	})
	for _, harm := range []string{"double-holder/limit", "oversold/limit", "orphan/warning", "late-grant/warning"} {
		require.True(t, seen[harm], "the worlds are too gentle to show %s", harm)
	}
}

func TestPlantedFaultIsFound(t *testing.T) {
	planted := 0
	rapid.Check(t, func(t *rapid.T) {
		s := drawSetting(t)
		s.restarts, s.laggingWitness = false, false // either can hide it
		s.plant = rapid.SampledFrom([]Anomaly{DoubleHolder, WrongOwnerDelete, WrongOwnerExtend}).Draw(t, "plant")
		w := simulate(s)
		if !w.planted {
			return
		}
		planted++
		if r := judged(&w.History); !strings.Contains(labels(r, Violation), string(s.plant)) {
			t.Fatalf("%+v\n%s", r, written(&w.History))
		}
	})
	require.Greater(t, planted, 10)
}

func requireWellFormed(t require.TestingT, h *history.History, f Finding) {
	require.NotEmpty(t, f.Summary)
	require.NotContains(t, f.Summary, "%!")
	require.NotEmpty(t, f.Cause)
	require.NotEmpty(t, f.CauseID)
	require.Equal(t, f.Severity == Warning, f.Avoidable != 0)
	require.NotEmpty(t, f.Clients)
	require.Positive(t, f.Count)
	require.NotEmpty(t, f.Evidence)
	require.IsIncreasing(t, append(append([]int{-1}, f.Evidence...), len(h.Events)))
	if f.Culprit != -1 {
		require.Contains(t, f.Evidence, f.Culprit)
	}
	holders := map[string]bool{}
	for _, i := range f.Evidence {
		if e := h.Events[i]; e.F == history.Acquire && e.Type == history.OK {
			holders[e.Process] = true
		}
	}
	require.LessOrEqual(t, len(holders), 4)
}
