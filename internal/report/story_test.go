package report

import (
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/result"
)

func narration(t testing.TB, h *history.History) string {
	t.Helper()
	return written(t, func(w io.Writer) error { return Narrate(w, h, Style{}) })
}

func TestStory(t *testing.T) {
	assert.Equal(t, `  A deleted B's key.

   0.0000  A  acquires
   1.0001  A  has checked with GET, and sends its DEL  ◄ fault: request held
   1.1002  B  is refused (200 times, until 21.0201)
  30.0000  A  its key expires
  30.0020  B  acquires
  30.0021  A  the held DEL arrives and deletes B's key ◄ cause; wrong-owner-delete

  Why     the owner check and the delete are two commands
  Fix     do both in one script
  Replay  lockrig run release-race
`, written(t, func(w io.Writer) error { return Story(w, releaseRace("A", "B"), Style{}) }))
}

func TestAFindingWithoutAHistory(t *testing.T) {
	r := failed(result.Finding{Finding: checker.Finding{Anomaly: checker.Crash, Severity: checker.Violation, Summary: "The lock panicked", Cause: "a nil map"}})
	assert.Contains(t, text(t, r, Style{}), "  The lock panicked.\n\n  Why     a nil map\n")
	assert.Contains(t, page(t, r), "The lock panicked.")
}

func TestTimesHaveTheDigitsThatTellStepsApart(t *testing.T) {
	for want, times := range map[string][]time.Duration{
		"30.000":   {time.Second, 31 * time.Second},
		"0.0002":   {0, 200 * us},
		"5.000002": {0, 5 * time.Second, 5*time.Second + 2*us},
		"0.000":    {0, 3 * time.Nanosecond},
	} {
		assert.Equal(t, want, clockFor(times).read(times[len(times)-1]))
	}
}

func TestALateWitnessDoesNotReorderTheStory(t *testing.T) {
	r := recorder{History: history.History{Header: history.Header{TTL: time.Second, KeysPerNode: 1}}}
	r.acquire("A")
	r.now += time.Second
	r.call("B", history.Acquire, history.Invoke)
	set := r.land(r.send("B", "acquire", 1, "SET"), "OK")
	r.call("B", history.Acquire, history.OK)
	r.change(history.Detail{Node: 1}, history.Expired)
	r.change(set, history.Created)
	assert.Regexp(t, `(?s)A  its key expires.*B  acquires`, narration(t, &r.History))
}

func TestStepsOfOneInstantAreDrawnApart(t *testing.T) {
	h := turns(4, 1)
	for i := range h.Events {
		h.Events[i].Time = time.Second
	}
	badges := newTrace(h).story(nil).picture(pageWidth).Badges
	for i := 1; i < len(badges); i++ {
		assert.Greater(t, float64(badges[i].X-badges[i-1].X)*pageWidth, 30.0)
	}
	assert.Len(t, badges, 6)
	assert.Equal(t, time.Second, h.Events[len(h.Events)-1].Time, "the caller's history is left alone")
}

func TestAScriptThatSetsTheTTLLastIsNotSaidToLackOne(t *testing.T) {
	for _, setsTTL := range []bool{false, true} {
		r := recorder{History: history.History{Header: history.Header{TTL: time.Second, KeysPerNode: 1}}}
		r.add(history.Event{Process: "A", Type: history.Invoke, F: history.Acquire, Key: "tickets"})
		script := r.land(r.send("A", "acquire", 1, "EVALSHA"), "1")
		r.change(script, history.Created)
		r.Events[len(r.Events)-1].TTL = 0
		if setsTTL {
			r.change(script, history.Retimed)
		}
		story := narration(t, &r.History)
		assert.Contains(t, story, "creates the key")
		assert.Equal(t, !setsTTL, strings.Contains(story, "with no TTL"), story)
	}
}

func TestRenewalsFoldAndMoveTheDeadline(t *testing.T) {
	r := recorder{History: history.History{Header: history.Header{TTL: time.Second, KeysPerNode: 1, Renews: true}}}
	r.acquire("A")
	for range 9 {
		r.now += 300 * ms
		r.change(r.land(r.send("A", callRenew, 1, "EVALSHA"), "1"), history.Retimed)
	}
	r.release("A")
	for i := range r.Events {
		r.Events[i].Lease = "A1"
	}
	assert.Contains(t, narration(t, &r.History), "A  renews its lease (9 times")
	lanes := written(t, func(w io.Writer) error { return Lanes(w, &r.History, nil, Style{}) })
	assert.Contains(t, lanes, string(holding.symbol))
	assert.NotContains(t, lanes, string(overdue.symbol))
}

func TestWithoutAWitnessTheDeadlineIsTold(t *testing.T) {
	r := recorder{History: history.History{Header: history.Header{TTL: time.Second}}}
	for _, client := range []string{"A", "B"} {
		r.call(client, history.Acquire, history.Invoke)
		r.call(client, history.Acquire, history.OK)
		r.now += 2 * time.Second
	}
	r.call("A", history.Release, history.Invoke)
	out := text(t, judged(t, &r.History), Style{})
	assert.Regexp(t, `1\.000  A  its lease runs out\n.*B  acquires +◄ double-holder`, out)
	assert.Regexp(t, "A  .*━┅", out)
}

func TestALongRunIsToldInPart(t *testing.T) {
	out := narration(t, flashSale(3000))
	assert.LessOrEqual(t, strings.Count(out, "\n"), runSteps+1)
	assert.Contains(t, out, "writes the stock: 99 left")
	assert.Regexp(t, `part of a history of [\d,]+ events`, out)
}

// A saved history can hold anything: events lost, repeated or bare, and findings that point nowhere.
func TestADamagedHistoryIsStillDrawn(t *testing.T) {
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		source := []*history.History{releaseRace("A", "B").History, flashSale(100)}[seed%2]
		h := &history.History{Header: source.Header}
		h.Header.Nodes = random.IntN(4)
		for range random.IntN(40) {
			e := source.Events[(len(source.Events)-25+random.IntN(50))%len(source.Events)]
			e.Time = time.Duration(len(h.Events)/2) * ms
			if random.IntN(4) == 0 {
				e.F, e.Type = history.Op(1+random.IntN(int(history.End))), history.Type(1+random.IntN(4))
			}
			h.Events = append(h.Events, e)
		}
		f := releaseRace("A", "B")
		f.History, f.Evidence, f.Culprit = h, []int{random.IntN(20), random.IntN(50)}, random.IntN(50)-1
		for _, finding := range []*checker.Finding{&f.Finding, nil} {
			s := newTrace(h).story(finding)
			newPrinter(Style{}).lanes(s)
			drawn, err := fragment("timeline", s.picture(pageWidth))
			assert.NoError(t, err)
			assert.NotRegexp(t, `NaN|Inf|="-\d+\.\d+%`, drawn, "seed %d", seed)
		}
	}
}
