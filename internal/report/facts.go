package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/plain"
	"github.com/lockrig/lockrig/internal/result"
)

// A fact is one labelled line of a summary.
type fact struct{ Label, Text string }

// A doubt is one reason why a result is inconclusive. The lines after the first quote the lock.
type doubt struct {
	Reason string
	Quoted []string
}

// doubtsLead reports whether the doubts come before the findings. They take nothing from harm that was seen.
func doubtsLead(r result.Result) bool { return r.Verdict != checker.Fail }

func doubtsOf(r result.Result) []doubt {
	var doubts []doubt
	for _, text := range r.Doubts {
		if lines := plain.Lines(strings.TrimSpace(text)); len(lines) > 0 {
			doubts = append(doubts, doubt{lines[0], lines[1:]})
		}
	}
	return doubts
}

// factsOf says what was tested, and gives the figures of a result.
func factsOf(r result.Result) []fact {
	facts := []fact{{"Tested", testedIn(r)}}
	if len(r.Missed) > 0 && r.Engine == "live" {
		facts = append(facts, fact{"Missed", "a live run depends on timing, so one miss does not show that the bug is gone: run it again, on a quiet machine"})
	}
	if r.Tried != nil {
		facts = append(facts, fact{"Tried", triedIn(r)})
	} else if r.History != nil {
		facts = append(facts, fact{"Faults", tally(firedIn(r.History))})
	}
	if r.Stats != nil {
		facts = append(facts, fact{"Calls", callCounts(r.Stats)}, fact{"Store", saleWords(r.Stats)})
	}
	facts = append(facts, seenFacts(r)...)
	for _, note := range r.Notes {
		facts = append(facts, fact{"Note", note})
	}
	facts = slices.DeleteFunc(facts, func(f fact) bool { return f.Text == "" })
	for i := range facts {
		facts[i].Text = plain.Text(facts[i].Text)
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
	return join("; ", join(", ", what, serversIn(r), after("scenario ", r.Scenario), seed), join(", ", after("lockrig"+glue, r.Version), date))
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
	if !t.SweepComplete {
		parts = append(parts, "it ended before every single fault was tried")
	}
	return join("; ", parts...)
}

// runsOn adds up an engine's stages over its leases.
func runsOn(t *result.Tried, engine string) string {
	var names nameSet
	runs := map[string]int{}
	for _, stage := range t.Stages {
		if stage.Engine == engine && stage.Runs > 0 {
			names.add(stage.Name)
			runs[stage.Name] += stage.Runs
		}
	}
	stages := make([]string, len(names.names))
	for i, name := range names.names {
		stages[i] = number(runs[name]) + glue + name
	}
	return strings.Join(stages, ", ")
}

// firedIn counts a history's faults by kind. One that hit several nodes is counted for each.
func firedIn(h *history.History) map[string]int {
	fired := map[string]int{}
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
	text := fmt.Sprintf("%s in %s: %s, %s", number(s.Calls), plain.Duration(s.Elapsed), count(s.Grants, "grant"), count(s.Refusals, "refusal"))
	// A rate and percentiles of a handful of calls mean nothing.
	if s.Calls >= 100 && s.P99 > 0 {
		text += fmt.Sprintf("; %s a second; acquire p50 %s, p99 %s", number(int(s.Throughput)), plain.Duration(s.P50), plain.Duration(s.P99))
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
