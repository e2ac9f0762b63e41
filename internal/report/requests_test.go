package report

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/result"
)

// application judges a run that verify saved.
func application(t *testing.T, file string) (result.Result, *story) {
	t.Helper()
	h, err := history.ReadFile("testdata/" + file)
	require.NoError(t, err)
	r := judged(t, h)
	r.Application, r.Seen = true, &result.Seen{}
	require.NotEmpty(t, r.Findings)
	return r, newTrace(h).story(&r.Findings[0].Finding)
}

func laneLabels(sc *scene) (labels []string) {
	for _, l := range sc.lanes {
		labels = append(labels, sc.labelWithin(l, keyWidth))
	}
	return labels
}

func TestTwoKeysLookLikeTwo(t *testing.T) {
	r, s := application(t, "two-keys.jsonl")
	sc := s.scene()
	assert.Equal(t, []string{"A", "B", "lock:withdraw:1124267949", "lock:deposit:1124267949", "state"}, laneLabels(sc))
	for _, it := range sc.items {
		switch it.kind {
		case ownershipItem:
			o := sc.ownerships[it.index]
			assert.Equal(t, o.key, sc.lanes[it.lane].key)
			assert.Equal(t, sc.detail(o.last).Forwarded.Microseconds(), it.to.Microseconds(), "a key is drawn until its release arrives")
		case commandItem:
			assert.Equal(t, sc.Events[it.index].Key, sc.lanes[sc.serverLane(it.index)].key)
		default:
		}
	}
	assert.Regexp(t, `\n  state +balance 100.*•.*balance 30\n`, text(t, r, Style{}))
	inEveryFormat(t, r, func(t *testing.T, out string) {
		assert.Regexp(t, `calls withdraw on copy 1.*calls deposit on copy 2`, out)
		assert.Regexp(t, `This run.*balance 30.*One at a time: deposit, withdraw.*balance 35`, out)
		assert.NotContains(t, out, "0 grants")
	})
}

func TestAKeyOfTheProbesHasNoLane(t *testing.T) {
	r, _ := application(t, "worker.jsonl")
	h := r.History
	at := slices.IndexFunc(h.Events, func(e history.Event) bool { return e.Process == "probe" })
	h.Events = slices.Insert(h.Events, at+1, history.Event{
		Time: h.Events[at].Time, Process: history.Nemesis, Type: history.Info, F: history.KeyChange, Key: "lock:audit",
		Detail: &history.Detail{Client: "copy 1", Copy: 1, Node: 1, Sent: h.Events[at].Time, RedisKey: "lock:audit", Change: history.Created},
	})
	assert.NotContains(t, text(t, judged(t, h), Style{}), "lock:audit")
}

func TestBackgroundWorkIsItsCopys(t *testing.T) {
	r, s := application(t, "worker.jsonl")
	sc := s.scene()
	assert.Equal(t, []string{"A", "B", "copy 1", "copy 2", "lock:1173001630", "state"}, laneLabels(sc))
	assert.Regexp(t, `(?s)A +calls charge.*copy 1 +takes work from invoices with BRPOPLPUSH.*copy 2 +takes work from invoices`,
		text(t, r, Style{}))
	ends := func(lane int) item {
		return sc.items[slices.IndexFunc(sc.items, func(it item) bool { return it.kind == callItem && it.lane == lane })]
	}
	assert.Less(t, ends(3).to, ends(2).to/2, "copy 2 was done while copy 1 was held")
}

func TestARenewerOutlivesTheReleaseOfAPollsLock(t *testing.T) {
	r, _ := application(t, "renewer.jsonl")
	assert.Regexp(t, `(?s)copy 2 +sends its EVAL on the lock +◄ fault.*copy 2 +renews the lock +◄ cause; never-freed`, text(t, r, Style{}))
}

func TestWhatACopyTook(t *testing.T) {
	for want, d := range map[string]history.Detail{
		"takes A's message from jobs with BLPOP, as W1": {Text: "BLPOP jobs", Client: "A"},
		"takes work from db, as W1":                     {Text: "db"},
		"starts its work, as W1":                        {Text: "SET lock"},
	} {
		tr := trace{
			History:    &history.History{Events: []history.Event{{Process: "W1", Type: history.Invoke, Detail: &d}}},
			ownerships: []ownership{{key: "lock"}},
		}
		assert.Equal(t, want, tr.workWords(0, strings.Clone))
	}
}

func TestAnOrderFitsIfItHasEveryCallThatWasDone(t *testing.T) {
	calls := []madeCall{{name: "pay"}, {name: "pay", done: true}, {name: "refund", done: true}}
	for order, want := range map[string]bool{
		"pay refund": true, "refund pay pay": true, "pay pay": false, "pay refund refund": false, "": false,
	} {
		run := history.SerialRun{Calls: strings.Fields(order), Answers: make([]history.Answer, len(strings.Fields(order)))}
		_, fits := answersIn(run, calls)
		assert.Equal(t, want, fits, order)
	}
}

func TestAStoryOfTwoNamesSaysWhichIsMeant(t *testing.T) {
	r := recorder{History: history.History{Header: history.Header{Engine: "sim", KeysPerNode: 1}}}
	first := r.acquire("A")
	second := r.acquire("B")
	for i := first + 2; i < len(r.Events); i++ {
		if r.Events[i].Key = "seats"; r.Events[i].F == history.KeyChange {
			r.Events[i].Detail.RedisKey = "seats"
		}
	}
	f := checker.Finding{
		Anomaly: checker.FalseSuccess, Severity: checker.Violation, Key: "seats", At: r.now, Evidence: []int{first, second}, Culprit: none,
	}
	assert.Regexp(t, `(?s)A  acquires \(tickets\).*B  acquires \(seats\).*\n  seats +·+B=+\n  tickets +·+A=+\n`,
		text(t, failed(result.Finding{Finding: f, History: &r.History}), Style{}))
}

func TestALostKeyIsNotDrawnAfterTheFaultThatTookIt(t *testing.T) {
	r := recorder{History: history.History{Header: history.Header{KeysPerNode: 1}}}
	r.acquire("A")
	fault := r.harness(history.Fault, history.Invoke, history.Detail{Node: 1, Fault: "restart", LosesData: true})
	r.now += 50 * ms
	r.change(history.Detail{Node: 1}, history.Forgotten)
	assert.Equal(t, r.Events[fault].Time, newTrace(&r.History).ownerships[0].to)
}
