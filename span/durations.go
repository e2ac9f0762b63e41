package span

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

const mostDurations = 100

// Durations reads a list such as "1s,5s", whose items may be ranges such as
// "100ms..2s". A range gives its ends and the round values between: 1, 2, 5, 10 and so on.
func Durations(text string) ([]time.Duration, error) {
	var all []time.Duration
	for item := range strings.SplitSeq(text, ",") {
		first, last, isRange := strings.Cut(item, "..")
		if !isRange {
			last = first
		}
		low, err := Duration(first)
		if err != nil {
			return nil, err
		}
		high, err := Duration(last)
		switch {
		case err != nil:
			return nil, err
		case low == 0:
			return nil, errors.New("must be above zero")
		case high < low:
			return nil, fmt.Errorf("the range %q runs backwards", item)
		}
		all = append(all, low, high)
		for decade := time.Millisecond; decade < high; decade *= 10 {
			for _, round := range []time.Duration{decade, 2 * decade, 5 * decade} {
				if low < round && round < high {
					all = append(all, round)
				}
			}
		}
	}
	slices.Sort(all)
	if all = slices.Compact(all); len(all) > mostDurations {
		return nil, fmt.Errorf("more than %d values", mostDurations)
	}
	return all, nil
}
