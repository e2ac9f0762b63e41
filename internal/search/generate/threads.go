package generate

import (
	"time"

	"github.com/lockrig/lockrig/internal/rig"
	"github.com/lockrig/lockrig/nemesis"
	"github.com/lockrig/lockrig/span"
)

// sharing is threads of one process as rivals. What Redis sees is as between
// processes, so these look only for state that one thread takes for another's.
func sharing(p *rig.Profile) []Script {
	if !p.Threads {
		return nil
	}
	// B comes last, to show whether the holder's lease has survived, and its renewal with it.
	try := "acquire, release"
	if p.Renews {
		try = "poll 1.2ttl, release"
	}
	last := "after C acquires, after A finishes, " + try
	const slipsIn = "after fault, poll 1.5ttl, after B finishes, release"
	slow := func(kind nemesis.Kind, call nemesis.Call) []nemesis.Fault {
		return []nemesis.Fault{{Do: kind, Client: target, Call: call, Command: nemesis.Last, Until: nemesis.RivalGranted,
			For: span.TTLs(0.2)}}
	}
	all := []Script{
		{a: "acquire, release", b: last, c: slipsIn, given: slow(nemesis.HoldReply, nemesis.Release)},
		{a: "acquire, release", b: last, c: slipsIn, given: slow(nemesis.HoldRequest, nemesis.Acquire)},
		afterFailing(nemesis.ErrorReply),
	}
	if p.Waits {
		const waiter = "wait, work 0.05ttl, release"
		all = append(all, Script{a: waiter, b: waiter, c: waiter})
	}
	failures := []nemesis.Kind{nemesis.ErrorReply, nemesis.DropReply}
	if p.Cancels {
		all, failures = append(all, afterFailing(nemesis.Cancel)), append(failures, nemesis.Cancel)
	}
	// The clean-up of an acquire that fails must leave the holder's key alone.
	for _, kind := range failures {
		all = append(all, Script{
			a: "after C acquires, acquire, release", b: last, c: "acquire, after B finishes, release",
			// A lock that keeps threads apart by itself sends nothing that could fail.
			given: []nemesis.Fault{{Do: kind, Client: target, Call: nemesis.Acquire, Optional: true}},
		})
	}
	for i := range all {
		all[i].threads = true
	}
	return all
}

// afterFailing spoils one thread's acquire and another's release, which must not leave the lock object taken for a third.
func afterFailing(kind nemesis.Kind) Script {
	patience := span.Span{TTLs: 6, Fixed: 2500 * time.Millisecond}
	return Script{
		a: "acquire, release", b: "after A finishes, poll 1.5ttl, release", c: "after B finishes, poll " + patience.String() + ", release",
		given: []nemesis.Fault{
			{Do: kind, Client: target, Call: nemesis.Acquire, Optional: true},
			{Do: kind, Client: "B", Call: nemesis.Release, Optional: true},
		},
	}
}
