// Package checker judges a history. It is pure: it uses no network and knows
// no particular lock.
package checker

import (
	"encoding/json"
	"time"
)

// A Result is all that a history shows.
type Result struct {
	// Findings are the gravest first, then in order of time, with one of each Kind.
	Findings []Finding
	// Doubts say why the absence of findings proves nothing: no grant and no
	// sale, a fault that did not fire, a lost witness, a spent budget.
	Doubts []string
	// Spent says that the check ran out of its time or memory budget, so that
	// it may have missed findings. One of the Doubts says which.
	Spent bool
	// Stalled says that a violation was set aside, because the history records
	// stalls that may have faked it. One of the Doubts says so.
	Stalled bool
}

// A Finding is one thing that went wrong.
type Finding struct {
	Anomaly  Anomaly  `json:"anomaly"`
	Severity Severity `json:"severity"`
	// Summary says what happened, in a sentence that names the clients.
	Summary string `json:"summary"`
	// Cause says why and Fix what to do about it, as lower-case phrases that
	// name no client, key or time. Where the history does not show why, Cause
	// says only what happened, and there is no Fix.
	Cause string `json:"cause"`
	Fix   string `json:"fix,omitempty"`
	// Hint, if there is one, is a sentence on what may have been left undeclared.
	Hint string `json:"hint,omitempty"`
	// CauseID names the cause in kebab case, and stays when Cause is reworded.
	CauseID string `json:"cause_id"`
	// Avoidable is set on every warning, and on nothing else.
	Avoidable Avoidability `json:"avoidable,omitempty"`
	// Command is the Redis command that did the harm, if the history shows one,
	// and Script is the source of the script that it ran.
	Command string `json:"command,omitempty"`
	Script  string `json:"script,omitempty"`
	// SentBy is the call that sent Command, such as "B's refused acquire".
	SentBy string `json:"sent_by,omitempty"`
	// Key is the lock's name, and Clients are those involved, the one harmed first.
	Key     string   `json:"key,omitempty"`
	Clients []string `json:"clients,omitempty"`
	// At is when the anomaly was complete.
	At time.Duration `json:"time"`
	// Count is how often the history shows it. The rest describes the first time.
	Count int `json:"count"`
	// CountCapped says that the checker stopped counting, so that there may be more.
	CountCapped bool `json:"count_capped,omitempty"`
	// Evidence indexes the fewest events of the history that show it, in order.
	Evidence []int `json:"evidence,omitempty"`
	// Culprit indexes the event that caused it, or is -1.
	Culprit int `json:"-"`
	// Timed says that it rests on something failing to happen in time, which a
	// stalled machine can fake: in real time it counts only if it repeats.
	Timed bool `json:"-"`
}

// A Kind is what repeats of one finding have in common, in one history or in many.
type Kind struct {
	Anomaly   Anomaly
	Severity  Severity
	CauseID   string
	Avoidable Avoidability
}

// Kind is the value to group and compare findings by.
func (f Finding) Kind() Kind { return Kind{f.Anomaly, f.Severity, f.CauseID, f.Avoidable} }

// Avoidability says whether a lock can be written that does not show a warning
// under the same faults. In JSON it is true or false, and the zero value is left out.
type Avoidability uint8

// The answers.
const (
	Unavoidable Avoidability = iota + 1
	Avoidable
)

// MarshalJSON implements json.Marshaler.
func (a Avoidability) MarshalJSON() ([]byte, error) { return json.Marshal(a == Avoidable) }

// UnmarshalJSON implements json.Unmarshaler.
func (a *Avoidability) UnmarshalJSON(text []byte) error {
	var avoidable *bool
	if err := json.Unmarshal(text, &avoidable); err != nil || avoidable == nil {
		return err
	}
	if *a = Unavoidable; *avoidable {
		*a = Avoidable
	}
	return nil
}

// An Anomaly is what happened.
type Anomaly string

// The anomalies.
const (
	DoubleHolder     Anomaly = "double-holder"
	WrongOwnerDelete Anomaly = "wrong-owner-delete"
	WrongOwnerExtend Anomaly = "wrong-owner-extend"
	FalseSuccess     Anomaly = "false-success"
	Oversold         Anomaly = "oversold"
	Duplicate        Anomaly = "duplicate"
	StaleFence       Anomaly = "stale-fence"
	NeverFreed       Anomaly = "never-freed"
	Unavailable      Anomaly = "unavailable"
	SilentLoss       Anomaly = "silent-loss"
	DroppedLease     Anomaly = "dropped-lease"
	Orphan           Anomaly = "orphan"
	LateGrant        Anomaly = "late-grant"
	SlowHandoff      Anomaly = "slow-handoff"
	Crash            Anomaly = "crash"
	// UnsafePattern is a way of locking that can break. Only an audit of a capture reports it.
	UnsafePattern Anomaly = "unsafe-pattern"
	// ExpiredLease is a lease that ran out while rivals asked, with no overlap to be seen. Only an audit reports it.
	ExpiredLease Anomaly = "expired-lease"
	// UnlockedSale is a sale by an application that had not been granted its lock.
	UnlockedSale Anomaly = "unlocked-sale"
	// NotSerializable is a run of an application that no order of its calls, one at a time, explains.
	NotSerializable Anomaly = "not-serializable"
	// FailedCheck is a run after which the application's own check failed.
	FailedCheck Anomaly = "failed-check"
	// PartialCall is harm from a call that a fault broke in the middle, which is no matter of locking.
	PartialCall Anomaly = "partial-call"
)

// Anomalies lists every anomaly.
func Anomalies() []Anomaly {
	return []Anomaly{
		DoubleHolder, WrongOwnerDelete, WrongOwnerExtend, FalseSuccess, Oversold, Duplicate, NotSerializable, FailedCheck, StaleFence,
		NeverFreed, Unavailable, SilentLoss, DroppedLease, Orphan, LateGrant, SlowHandoff, Crash, UnsafePattern, ExpiredLease,
		UnlockedSale, PartialCall,
	}
}

// A Severity says whose fault a finding is.
type Severity string

const (
	// Violation means that the implementation broke its promise.
	Violation Severity = "violation"
	// Limit is real harm that every lock of this design allows.
	Limit Severity = "limit"
	// Warning is a stall or a misleading result, with no harm to safety.
	Warning Severity = "warning"
)

// AtLeast reports whether s is as grave as other, or graver.
func (s Severity) AtLeast(other Severity) bool {
	return s == other || s == Violation || other == Warning
}

// A Verdict is the answer in one word.
type Verdict string

// The verdicts.
const (
	Pass         Verdict = "pass"
	Fail         Verdict = "fail"
	Inconclusive Verdict = "inconclusive"
)

// Verdict fails on a finding at least as grave as failOn. Such a finding outranks any doubt.
func (r Result) Verdict(failOn Severity) Verdict {
	for _, f := range r.Findings {
		if f.Severity.AtLeast(failOn) {
			return Fail
		}
	}
	if len(r.Doubts) > 0 {
		return Inconclusive
	}
	return Pass
}
