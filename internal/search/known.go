package search

import (
	"slices"
	"strings"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/internal/suggest"
	"github.com/lockrig/lockrig/nemesis"
)

// noTrigger is the trigger of a finding that needs no fault.
const noTrigger = "none"

// trigger names a set of faults by their kinds and places.
func trigger(faults []nemesis.Fault) string {
	if len(faults) == 0 {
		return noTrigger
	}
	names := make([]string, len(faults))
	for i, f := range faults {
		names[i] = f.Trigger()
	}
	slices.Sort(names)
	return strings.Join(slices.Compact(names), "+")
}

// A Known finding is one that the user accepts: an anomaly, under one trigger or under any.
type Known struct {
	anomaly checker.Anomaly
	faults  []string
}

// ParseKnown reads "ANOMALY" or "ANOMALY:TRIGGER".
func ParseKnown(text string) (k Known, err error) {
	anomaly, faults, hasTrigger := strings.Cut(text, ":")
	if k.anomaly, err = suggest.OneOf("anomaly", anomaly, checker.Anomalies()...); err != nil || !hasTrigger {
		return k, err
	}
	for name := range strings.SplitSeq(faults, "+") {
		var f nemesis.Fault
		kind, call, placed := strings.Cut(name, "@")
		if strings.TrimSpace(name) == noTrigger {
			f.Do = noTrigger
		} else if err = f.Do.UnmarshalText([]byte(kind)); err == nil && placed {
			err = f.Call.UnmarshalText([]byte(call))
		}
		if err != nil {
			return k, err
		}
		k.faults = append(k.faults, f.Trigger())
	}
	return k, nil
}

// Accepts reports whether any of the known findings covers an anomaly under these faults.
func Accepts(known []Known, anomaly checker.Anomaly, faults []nemesis.Fault) bool {
	return slices.ContainsFunc(known, func(k Known) bool { return k.covers(anomaly, trigger(faults)) })
}

// covers reports whether the finding is this one, perhaps with further faults beside.
func (k Known) covers(anomaly checker.Anomaly, trigger string) bool {
	faults := strings.Split(trigger, "+")
	return k.anomaly == anomaly && !slices.ContainsFunc(k.faults, func(f string) bool { return !slices.Contains(faults, f) })
}

// addsTo reports whether a trigger has all the faults of another.
func addsTo(trigger, other string) bool {
	return other == noTrigger || Known{faults: strings.Split(other, "+")}.covers("", trigger)
}
