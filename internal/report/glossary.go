package report

import (
	"slices"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/internal/result"
)

// meanings say what each anomaly is, as a clause.
var meanings = map[checker.Anomaly]string{
	checker.DoubleHolder:     "two clients held the lock at once",
	checker.WrongOwnerDelete: "a client removed the lock of another holder",
	checker.WrongOwnerExtend: "a client changed the time left on the lock of another holder",
	checker.FalseSuccess:     "a call reported a success that the server had not given",
	checker.Oversold:         "more was sold than was in stock",
	checker.Duplicate:        "an order was processed twice",
	checker.StaleFence:       "a fencing token did not rise",
	checker.NeverFreed:       "the lock stayed taken although nobody held it",
	checker.Unavailable:      "a free lock could not be had",
	checker.SilentLoss:       "the lock's signal of a loss was missing or false",
	checker.DroppedLease:     "a lock that renews itself let its lease run out",
	checker.Orphan:           "a key that nobody held kept others waiting until it expired",
	checker.LateGrant:        "the lock was granted after its lease had run out",
	checker.SlowHandoff:      "a waiter was slow to take a free lock",
	checker.UnsafePattern:    "the lock is used in a way that can break, whether or not it did here",
	checker.UnlockedSale:     "an application sold without holding its lock",
	checker.Crash:            "the lock hung, panicked or ended its process",
}

var terms = []fact{
	{"pass", "nothing that counts as a failure was found in the runs that were tried. That is evidence, and not a proof"},
	{"violation", "a bug: the lock broke its promise. No fault makes a correct lock do this"},
	{"limit", "real harm that every lock of this design allows, as when work outlasts the lease or a server forgets the key. Apply the remedy, or accept the risk"},
	{"warning", "a delay, a misleading answer or a risky way of locking that did no harm here. It is avoidable if a better lock would not show it under the same faults"},
	{"lease", "the time for which a lock is granted, also called its TTL. After it the server frees the lock, whether or not the holder is done"},
}

// glossaryOf explains the verdicts' words, and the anomalies that the results name.
func glossaryOf(results []result.Result) []fact {
	glossary := slices.Clone(terms)
	for _, r := range results {
		for _, f := range r.Findings {
			if term := (fact{string(f.Anomaly), meanings[f.Anomaly]}); term.Text != "" && !slices.Contains(glossary, term) {
				glossary = append(glossary, term)
			}
		}
	}
	return glossary
}
