package generate

import (
	"github.com/lockrig/lockrig/internal/rig"
	"github.com/lockrig/lockrig/nemesis"
	"github.com/lockrig/lockrig/span"
)

// enduring is a holder that renews for long, which shows what a watchdog gains or loses a little of each time.
func enduring(p *rig.Profile) (all []Script) {
	if !p.Renews && !p.SignalsLoss {
		return nil
	}
	const holder, rival = "acquire, work 8ttl, release", "after A acquires, poll 9ttl, release"
	for _, stream := range []nemesis.Stream{"", nemesis.Downstream} {
		lag := nemesis.Fault{Do: nemesis.Latency, Client: target, Call: nemesis.Work, Stream: stream, Delay: span.TTLs(0.08)}
		// A renewal that falls behind by one such lag in each round uses up its lease within sixteen.
		all = append(all,
			Script{a: "acquire, work 16ttl, release", c: "after A acquires, poll 17ttl, release", given: []nemesis.Fault{lag}})
	}
	if !p.Renews {
		return all
	}
	// Each of these is far enough from the last for a lock to have recovered.
	var mishaps []nemesis.Fault
	for i, kind := range []nemesis.Kind{nemesis.ErrorReply, nemesis.ErrorReply, nemesis.ErrorReply, nemesis.DropReply} {
		mishaps = append(mishaps,
			nemesis.Fault{Do: kind, Client: target, Call: nemesis.Renew, Command: nemesis.Command(4 + 5*i), Optional: true})
	}
	crash := nemesis.Fault{Do: nemesis.Crash, Client: target, Call: nemesis.Work, Nth: 2}
	all = append(all,
		Script{a: holder, c: rival, given: mishaps},
		// What each renewal gains keeps everybody out once the holder has gone.
		Script{a: "acquire, work 8ttl, work 1ms, release", c: "after fault, acquire, release", given: []nemesis.Fault{crash}})
	if p.SignalsLoss {
		// A correct lock ends this a lease after the fault. The rest is to learn how late another's signal is.
		longest := span.TTLs(28)
		all = append(all, Script{
			a: "acquire, work 6ttl, watch " + longest.String() + ", release", c: "after fault, poll, release",
			given: []nemesis.Fault{cutOff(2, longest)},
		})
	}
	return all
}

// cutOff partitions the target from its nth work step until its lock signals the loss.
func cutOff(nth int, longest span.Span) nemesis.Fault {
	f := nemesis.Fault{Do: nemesis.Partition, Client: target, Call: nemesis.Work, Until: nemesis.Lost, For: longest}
	if nth > 1 {
		f.Nth = nth
	}
	return f
}
