package checker

import (
	"slices"

	"github.com/lockrig/lockrig/internal/timeline"
	"github.com/lockrig/lockrig/workload"
)

var (
	causeTokenInField = cause{"token-in-shared-field",
		"one thread sent the token of another thread's lease: the lock keeps its token where threads share it",
		"keep the token with the lease that the acquire returns"}
	causeProcessToken = cause{"threads-share-token", "the threads of one process use the same token, so the owner check passed for both",
		fixFreshToken}
	causeOneOwner = cause{"threads-are-one-owner", "a thread was let in because another thread of its process had the lock",
		"tell owners apart by thread or by lease, and not by process or lock object"}
)

// noteThreads says of two clients in a finding that they share a process, which their names do not show.
func (j *judge) noteThreads() {
	for _, v := range j.findings {
		if j.Header.Threads && len(v.Clients) > 1 && !slices.Contains(v.Clients, workload.Probe) {
			v.Summary += " They are threads of one process."
		}
	}
}

// whyThreadsMatch says why one thread's command carried the token of another's key.
func (j *judge) whyThreadsMatch(id timeline.EventID, t *timeline.Ownership) cause {
	name, guilty := j.Keys[t.Key], j.CommandOf(id)
	_, lease := j.Sender(id)
	if lease == none && guilty != none { // the key is that of another name than its call's
		_, lease = j.Sender(guilty)
	}
	if lease == none {
		return causeSharedToken
	}
	sent, asked := j.command(guilty).tokens(name), j.CommandsIn(j.Leases[lease].Call)
	// An acquire's clean-up may be sent twice, so only its first token is surely its own.
	hasToken := func(id timeline.EventID) bool { return len(j.command(id).tokens(name)) > 0 }
	if first := slices.IndexFunc(asked, hasToken); slices.Contains(asked, guilty) {
		asked = asked[:first+1]
	}
	ownToken := func(earlier timeline.EventID) bool {
		own := j.command(earlier).tokens(name)
		return len(sent) > 0 && !slices.ContainsFunc(sent, func(token string) bool { return !slices.Contains(own, token) })
	}
	switch {
	case slices.ContainsFunc(asked, ownToken):
		return causeProcessToken
	case len(sent) > 0 && len(asked) > 0:
		return causeTokenInField
	}
	return causeSharedToken
}

// besideAnotherThread reports whether another thread held the lock, with its key, throughout a call.
func (j *judge) besideAnotherThread(c timeline.LeaseCall) bool {
	own := &j.Leases[c.Lease]
	return j.Header.Threads && slices.ContainsFunc(j.Witness.ByKey[own.Key], func(t *timeline.Ownership) bool {
		return t.Lease != none && t.Owner != own.Client && j.Leases[t.Lease].Granted() && j.Leases[t.Lease].Reply < c.Invoke &&
			t.Gone > j.At[c.Reply] && j.Time(j.Leases[t.Lease].HoldEnd) > j.At[c.Reply]
	})
}
