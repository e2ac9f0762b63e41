// Package audit finds the locks in a capture of Redis's MONITOR, and judges how they are used.
//
// A capture is read into ops by key, and keys are grouped into families. Each
// family is replayed as if it were a lock, and is one if it behaves so. Holds
// that overlap, or touch another's key, become a history for the checker.
package audit

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/result"
)

// mostEvents bounds the history of the harm. The first harm settles the verdict.
const mostEvents = 50_000

// Options are what the user knows of the keys. A pattern is a key's name, in which * stands for any text.
type Options struct {
	// Locks are judged as locks whatever they look like, and Ignore never.
	Locks, Ignore []string
}

// Judge audits a capture.
func Judge(ctx context.Context, c *Capture, options Options) (result.Result, error) {
	families, err := c.families(options)
	if err != nil {
		return result.Result{}, err
	}
	locks, seen := []result.Family{}, &result.Seen{Commands: c.commands, From: c.first, To: c.last}
	var unsafe []checker.Finding
	var doubtful []*family
	var unread []string
	w, ofLocks := c.newScribe(), make([]bool, len(c.requests))
	for _, f := range families {
		if ctx.Err() != nil {
			return result.Result{}, context.Cause(ctx)
		}
		s := c.study(f)
		switch nature := s.nature(); {
		case nature != aLock && f.declared:
			unread = append(unread, f.label()+" was named with --lock, but was not judged: it is never taken in the capture, or is a counter, a set or a list")
			continue
		case nature == notALock:
			continue
		case nature == unclear:
			doubtful = append(doubtful, f)
			continue
		}
		s.attribute()
		for _, k := range f.keys {
			for id := k.first; id != none; id = c.ops[id].next {
				ofLocks[c.ops[id].request] = true
			}
		}
		lock := s.describe()
		for _, finding := range s.findings() {
			unsafe, lock.Unsafe = append(unsafe, finding), append(lock.Unsafe, finding.CauseID)
		}
		locks = append(locks, lock)
		seen.Grants, seen.Refusals, seen.Locks = seen.Grants+lock.Grants, seen.Refusals+lock.Refusals, seen.Locks+lock.Keys
		s.writeHarm(w)
	}
	r := w.check(ctx)
	for _, f := range unsafe {
		r.Findings = append(r.Findings, result.Finding{Finding: f})
	}
	slices.SortStableFunc(locks, func(a, b result.Family) int {
		return cmp.Or(count(len(b.Unsafe) > 0)-count(len(a.Unsafe) > 0), b.Grants-a.Grants)
	})
	// A lock's scripts keep counters and queues beside it, under names like its own.
	doubtful = slices.DeleteFunc(doubtful, func(f *family) bool {
		first := f.keys[0].first
		return len(locks) > 0 && first == none || first != none && ofLocks[c.ops[first].request]
	})
	r.Locks, r.Seen, r.Notes, r.NotCovered = locks, seen, c.notes, gaps(doubtful)
	if r.Doubts = append(r.Doubts, unread...); seen.Grants == 0 && unread == nil {
		r.Doubts = append(r.Doubts, "no lock was seen to be granted, so nothing was shown: record while the lock is in use, or name its keys with --lock")
	}
	r.Decide(checker.Limit)
	return r, nil
}

// writeHarm stops at mostEvents. It leaves out only later holds, which takes findings away and adds none.
func (s *study) writeHarm(w *scribe) {
	if s.sharedHolds > 0 {
		return
	}
	for _, h := range s.holds {
		if h.harmed && len(w.events) <= mostEvents {
			w.hold(h, s.roles)
		}
	}
}

// check keeps the findings that rest on no reply and on no client's belief beyond its next request.
func (w *scribe) check(ctx context.Context) result.Result {
	if len(w.events) == 0 {
		return result.Result{Runs: 1}
	}
	h := w.history()
	checked := checker.Check(ctx, h, checker.Budget{})
	checked.Findings = slices.DeleteFunc(checked.Findings, func(f checker.Finding) bool {
		harm := f.Anomaly == checker.DoubleHolder || f.Anomaly == checker.WrongOwnerDelete || f.Anomaly == checker.WrongOwnerExtend
		return !harm || f.Severity == checker.Warning
	})
	for i := range checked.Findings {
		f := &checked.Findings[i]
		f.Command, f.CountCapped = w.quoteFor(h, f), f.CountCapped || len(w.events) > mostEvents
	}
	r := result.Of(h, checked)
	r.History = nil // it has only the harm, and is no story of the capture
	return r
}

// quoteFor is the command that did the harm, or else the one that completed it.
func (w *scribe) quoteFor(h *history.History, f *checker.Finding) string {
	if f.Culprit >= 0 && h.Events[f.Culprit].Detail != nil && h.Events[f.Culprit].Detail.ID != 0 {
		return w.quotes[h.Events[f.Culprit].Detail.ID]
	}
	for i := range h.Events {
		if e := &h.Events[i]; e.F == history.Command && e.Time == f.At && e.Key == f.Key {
			return w.quotes[e.Detail.ID]
		}
	}
	return ""
}

func gaps(doubtful []*family) []result.Gap {
	const mostNamed = 10
	gaps := []result.Gap{
		{What: "replies", Why: "a capture has no replies, so grants and refusals are worked out from TTLs and from what scripts went on to do. " +
			"A key from before the capture excuses whatever touches it"},
		{
			What: "clients", Why: "it does not show what a client believed, such as a wrong deadline or a lost renewal, nor what a script compares",
			How: "lockrig verify tests the lock itself, and lockrig check reads the clients' logs",
		},
		{What: "servers", Why: "it shows one server, and no eviction or failover there. A lock on several servers may be held by a majority of the others"},
	}
	if len(doubtful) == 0 {
		return gaps
	}
	var names []string
	for _, f := range doubtful[:min(len(doubtful), mostNamed)] {
		names = append(names, f.label())
	}
	if more := len(doubtful) - len(names); more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	return append([]result.Gap{{
		What: "keys", Why: "these may be locks, but the capture does not show it, and they were not judged: " + strings.Join(names, ", "),
		How: "name those that are with --lock, as in --lock 'job:*'. Locks in sorted sets, lists and counters are not read",
	}}, gaps...)
}
