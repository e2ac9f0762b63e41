package search

import (
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/internal/scenario"
	"github.com/lockrig/lockrig/internal/suggest"
	"github.com/lockrig/lockrig/nemesis"
)

// A Shard is the Index-th of Count parts of a search, from one. The zero value is the whole.
type Shard struct{ Index, Count int }

// ParseShard reads "i/n".
func ParseShard(text string) (Shard, error) {
	index, count, _ := strings.Cut(strings.ReplaceAll(text, " ", ""), "/")
	i, _ := strconv.Atoi(index)
	n, _ := strconv.Atoi(count)
	if i < 1 || i > n {
		return Shard{}, fmt.Errorf("%q is not i/n with i from 1 to n, such as 2/4", text)
	}
	return Shard{i, n}, nil
}

func (s Shard) String() string {
	if s.Count == 0 {
		return ""
	}
	return fmt.Sprintf("%d/%d", s.Index, s.Count)
}

// has goes by what a case is, and not by its place: live, the recordings of two shards may differ by a command.
func (s Shard) has(sc scenario.Scenario) bool {
	return s.Count == 0 || int64(crc32.ChecksumIEEE(fmt.Append(nil, sc.Workload.Script, sc.Faults)))%int64(s.Count) == int64(s.Index-1)
}

// nth spreads the shard's own 0, 1, 2 ... over numbers that no other shard has.
func (s Shard) nth(i int) int64 { return int64(i)*int64(max(s.Count, 1)) + int64(max(s.Index-1, 0)) }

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
