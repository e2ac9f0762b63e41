package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/plain"
	"github.com/lockrig/lockrig/internal/result"
)

// doubtsOf says why a result is inconclusive. The lines after a doubt's first quote the lock.
func doubtsOf(r result.Result) (doubts []field) {
	for _, text := range r.Doubts {
		if lines := plain.Lines(strings.TrimSpace(text)); len(lines) > 0 {
			doubts = append(doubts, field{Label: "Doubt", Text: lines[0], Lines: lines[1:]})
		}
	}
	return doubts
}

// factsOf says what was tested, and gives the figures of a result.
func factsOf(r result.Result) []field {
	facts := []field{labelled("Tested", testedIn(r))}
	if len(r.Missed) > 0 && r.Engine == "live" {
		facts = append(facts, labelled("Missed",
			"a live run depends on timing, so one miss does not show that the bug is gone: run it again, on a quiet machine"))
	}
	if r.Tried != nil {
		facts = append(facts, labelled("Tried", triedIn(r)))
	} else {
		facts = append(facts, labelled("Faults", tally(firedIn(r))))
	}
	if r.Stats != nil {
		facts = append(facts, labelled("Calls", callCounts(r.Stats)), labelled("Store", saleWords(r.Stats)))
	}
	facts = append(facts, seenFacts(r)...)
	for _, note := range r.Notes {
		facts = append(facts, labelled("Note", note))
	}
	return facts
}

// testedIn names the lock, its lease, the server, lockrig's version and the date.
func testedIn(r result.Result) string {
	var seed, date string
	if r.Seed != 0 {
		seed = fmt.Sprintf("seed %d", r.Seed)
	}
	if !r.Date.IsZero() {
		date = r.Date.UTC().Format("2006-01-02" + glue + "15:04" + glue + "UTC")
	}
	what := join(" ", shorten(r.Lock, messageWidth), leasesIn(r))
	return join("; ", join(", ", what, serversIn(r), after("scenario ", r.Scenario), seed),
		join(", ", after("lockrig"+glue, r.Version), date))
}

func leasesIn(r result.Result) string {
	if len(r.TTLs) > 1 {
		return ""
	}
	ttls := []time.Duration{r.TTL}
	if r.Tried != nil {
		for _, stage := range r.Tried.Stages {
			ttls = append(ttls, stage.TTL)
		}
	} else if r.History != nil {
		ttls = []time.Duration{cmp.Or(r.History.Header.TTL, r.TTL)}
	}
	var leases nameSet
	for _, ttl := range slices.Sorted(slices.Values(ttls)) {
		if ttl > 0 {
			leases.add(plain.Duration(ttl))
		}
	}
	if len(leases.names) > 1 {
		return "with leases of " + listed(leases.names)
	}
	return after("with a lease of ", listed(leases.names))
}

func serversIn(r result.Result) string {
	var places nameSet
	for _, engine := range enginesOf(r) {
		if engine == "sim" {
			places.add("in the simulator")
		} else {
			places.add(after("on ", r.Server))
		}
	}
	return cmp.Or(listed(places.names), after("on ", r.Server))
}

func enginesOf(r result.Result) []string {
	var engines nameSet
	if r.Tried != nil {
		for _, stage := range r.Tried.Stages {
			engines.add(stage.Engine)
		}
	}
	engines.add(r.Engine)
	return engines.names
}

func triedIn(r result.Result) string {
	t := r.Tried
	tried := count(r.Runs, "run") + " in " + plain.Duration(t.Elapsed) + after(" of shard ", t.Shard)
	if len(t.Faults) > 0 {
		tried += ", with " + count(len(t.Faults), "kind") + " of fault"
	}
	parts := []string{tried}
	for _, engine := range enginesOf(r) {
		parts = append(parts, after(cmp.Or(map[string]string{"sim": "simulated"}[engine], engine)+": ", runsOn(t, engine)))
	}
	staged := 0
	for _, stage := range t.Stages {
		staged += stage.Runs
	}
	if rest := r.Runs - staged; rest > 0 {
		parts = append(parts, number(rest)+" to shorten and confirm what was found")
	}
	if !t.SweepComplete {
		parts = append(parts, "it ended before every single fault was tried")
	}
	return join("; ", parts...)
}

// stageWords say what the runs of a stage are, where its name does not.
var stageWords = map[string]string{
	"scripts": "with no fault", "single faults": "with one fault", "pairs": "with two faults", "random runs": "with random faults",
	"timers": "in real time", "plain calls": "with no fault", "held turns": "with a held request or reply", "refusals": "with a refusal",
	"failed turns": "with a failed request", "lost keys": "with a lost key", "expired leases": "with an expired lease",
	"crashes": "with a crash", "late work": "kept open for late work", "crowds": "in a crowd",
	"stories": "of generated scripts", "further stories": "of generated scripts",
}

// runsOn adds up an engine's stages over its leases.
func runsOn(t *result.Tried, engine string) string {
	var names nameSet
	runs := map[string]int{}
	for _, stage := range t.Stages {
		if stage.Engine == engine && stage.Runs > 0 {
			words := cmp.Or(stageWords[stage.Name], stage.Name)
			names.add(words)
			runs[words] += stage.Runs
		}
	}
	stages := make([]string, len(names.names))
	for i, name := range names.names {
		stages[i] = strings.ReplaceAll(number(runs[name])+" "+name, " ", glue)
	}
	return strings.Join(stages, ", ")
}

// firedIn counts the faults by kind. In one history, a fault that hit several nodes is counted for each.
func firedIn(r result.Result) map[string]int {
	if r.Tried != nil {
		return r.Tried.Faults
	}
	fired, h := map[string]int{}, cmp.Or(r.History, &history.History{})
	for i := range h.Events {
		if e := &h.Events[i]; e.F == history.Fault && e.Type == history.Invoke && e.Detail != nil {
			fired[name(e.Detail.Fault)]++
		}
	}
	return fired
}

func commonestFirst(counts map[string]int) []string {
	return slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b))
	})
}

func tally(counts map[string]int) string {
	var entries []string
	for _, kind := range commonestFirst(counts) {
		entries = append(entries, kind+glue+"×"+number(counts[kind]))
	}
	return strings.Join(entries, ", ")
}

func callCounts(s *result.Stats) string {
	if s.Calls == 0 {
		return ""
	}
	text := fmt.Sprintf("%s in %s", number(s.Calls), plain.Duration(s.Elapsed))
	if s.Grants+s.Refusals > 0 {
		text += fmt.Sprintf(": %s, %s", count(s.Grants, "grant"), count(s.Refusals, "refusal"))
	}
	// A rate and percentiles of a handful of calls mean nothing.
	if s.Calls >= 100 && s.P99 > 0 {
		text += fmt.Sprintf("; %s a second; acquire p50 %s, p99 %s", number(int(s.Throughput)), plain.Duration(s.P50),
			plain.Duration(s.P99))
	}
	return text
}

func saleWords(s *result.Stats) string {
	if s.Buys == 0 {
		return ""
	}
	var reached, left string
	sold := " completed"
	if s.ReachedStore > 0 {
		reached = fmt.Sprintf("%s reached the store (at most %s at a time)", number(s.ReachedStore), number(s.PeakInStore))
	}
	if s.Left != nil {
		left, sold = number(int(*s.Left))+" left", " sold"
	}
	return join(", ", count(s.Buys, "request"), reached, number(s.Sold)+sold, left)
}
