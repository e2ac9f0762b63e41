package report

import (
	"fmt"
	"time"

	"github.com/lockrig/lockrig/internal/plain"
	"github.com/lockrig/lockrig/internal/result"
)

// grantsIn is what a pass of a recording rests on.
func grantsIn(s *result.Seen) string {
	grants := count(s.Grants, "grant") + " of " + count(s.Locks, "lock")
	switch {
	case s.Sales == 0:
		return grants
	case s.Grants == 0:
		return count(s.Sales, "sale")
	}
	return grants + " and " + count(s.Sales, "sale")
}

// seenFacts say what a recording had in it, and where to find each finding there.
func seenFacts(r result.Result) []field {
	s := r.Seen
	if s == nil || r.Application {
		return nil
	}
	saw := grantsIn(s)
	if s.Grants+s.Refusals > 0 {
		saw += " and " + count(s.Refusals, "refusal")
	}
	if s.Clients > 0 {
		saw += ", among " + count(s.Clients, "client")
	}
	if s.Commands > 0 {
		saw += ", among " + count(s.Commands, "command")
	}
	facts := []field{labelled("Saw", saw+", in "+plain.Duration(s.To-s.From)+after(" from ", dateOf(s.From)))}
	// Less than this comes from how finely the times are written.
	if s.Skew >= time.Millisecond {
		facts = append(facts, labelled("Skew",
			fmt.Sprintf("two processes' times may be %s apart, so only an overlap beyond that counts", plain.Duration(s.Skew))))
	}
	for _, g := range groupsOf(r) {
		if f := g.first(); isTold(r, g) && dateOf(f.At) != "" {
			facts = append(facts, labelled("When", titleOf(f)+" at "+dateOf(f.At)))
		}
	}
	return facts
}

// dateOf is empty for a time that is too early to be Unix time.
func dateOf(t time.Duration) string {
	date := time.Unix(0, int64(t)).UTC()
	if date.Year() < 2015 {
		return ""
	}
	return date.Format("2006-01-02T15:04:05.999999Z")
}
