package generate

import (
	"slices"
	"time"

	"github.com/lockrig/lockrig/internal/rig"
	"github.com/lockrig/lockrig/nemesis"
	"github.com/lockrig/lockrig/span"
	"github.com/lockrig/lockrig/workload"
)

// Where a lock has several holders there is no witness, so each script here ends
// with one client more than there is room for, or with just as many.

// worn is how long after trouble the checker expects a lock to have all its room again.
var worn = span.Span{TTLs: 3.2, Fixed: time.Second}

const (
	lastOneIn = "after A finishes, acquire, release"
	// together has each of C's copies stay until all have tried, so that their overlap does not hang on a race.
	together = "poll 0.2ttl, after C acquires, release"
)

// nesting is a holder that re-enters.
func nesting(p *rig.Profile) []Script {
	if !p.Reenters {
		return nil
	}
	const rival = "after A acquires, poll 2.5ttl, work 0.3ttl, release"
	modes := []string{""}
	if p.Shares {
		modes = append(modes, " shared")
	}
	var all []Script
	for _, mode := range modes {
		outer := "acquire" + mode + ", "
		all = append(all,
			Script{a: outer + "reenter, work 0.1ttl, release, work 0.15ttl, release", c: rival, focus: calls(nemesis.Release),
				acquiresAgain: true},
			Script{a: outer + "work 0.6ttl, reenter, work 0.7ttl, release, release", c: rival},
		)
		if p.Renews {
			all = append(all, Script{a: outer + "reenter, release, work 2ttl, release", c: rival})
		}
	}
	if !p.Shares {
		for i := range all {
			all[i].copies = p.Permits
		}
	}
	return all
}

// lapse makes the target's lease run out, if work alone would not.
func lapse(p *rig.Profile) []nemesis.Fault {
	if !p.Renews {
		return nil
	}
	return []nemesis.Fault{{Do: nemesis.Pause, Client: target, Call: nemesis.Work, Until: nemesis.Expired}}
}

// lateCalls are what the target may do once its lease has run out.
func lateCalls(p *rig.Profile) []string {
	if p.Extends {
		return []string{"release", "extend, after B finishes, release"}
	}
	return []string{"release"}
}

// lateComer asks as soon as the target has made the first of its late calls.
func lateComer(late string) string {
	return "after A " + string(workload.Steps(late)[0].Verb) + "s, acquire, release"
}

// counting is a semaphore. C stands for as many clients as it has permits.
func counting(p *rig.Profile) []Script {
	const (
		holder = "acquire, work 0.3ttl, release"
		census = "poll 0.3ttl, work 0.5ttl, release"
	)
	every := calls(nemesis.Acquire, nemesis.Work, nemesis.Release)
	crash := []nemesis.Fault{{Do: nemesis.Crash, Client: target, Call: nemesis.Work}}
	flush := []nemesis.Fault{{Do: nemesis.FlushScripts, Client: target, Call: nemesis.Work}}
	all := []Script{
		// The last permit; a release with two waiting; a refusal.
		{a: holder, rival: "after fault, poll 2.5ttl, work 0.7ttl, release", focus: every, wide: true},
		{a: "acquire, work 0.1ttl, release", c: "after A acquires, poll 1.5ttl, work 0.7ttl, release", copies: p.Permits + 1,
			focus: calls(nemesis.Release)},
		{a: "after C acquires, acquire, work 0.1ttl, release", b: lastOneIn, c: "poll, after B finishes, release",
			focus: calls(nemesis.Acquire)},
		// Holders that outlive one another.
		{a: "acquire, work 0.6ttl, release", b: "after A acquires, sleep 0.5ttl, acquire, after C finishes, release",
			c: "after B acquires, sleep 0.6ttl, " + together},
		// Every permit comes back: after any mishap, and while others come and go.
		{a: "acquire, work 1ms, release", rival: "after A finishes, sleep " + worn.String() + ", " + census, inTurn: true,
			focus: every, brief: true},
		{a: "acquire, work 1ms", b: "after fault", traffic: true, c: "after B finishes, " + census, inTurn: true, given: crash},
		{a: "acquire, work 1ms, release", c: "after A finishes, " + census, inTurn: true},
		{a: "acquire, work 1ms, release, poll " + aWhile.String() + ", release", given: flush},
	}
	for _, late := range lateCalls(p) {
		all = append(all, Script{
			a: "acquire, work 1.2ttl, after C acquires, " + late, b: lateComer(late),
			c: "after A acquires, sleep 1.1ttl, poll 6ttl, after B finishes, release", given: lapse(p),
		})
	}
	if p.Waits {
		all = append(all, Script{a: "after C acquires, wait, work 0.5ttl, release",
			c: "poll, work 0.2ttl, release, poll, work 0.4ttl, release", focus: calls(nemesis.Acquire)})
	}
	const overtaker = "after A acquires, sleep 1.1ttl, " + together
	if p.Extends {
		all = append(all, Script{a: "acquire, work 0.6ttl, extend, work 0.8ttl, release", c: overtaker, focus: calls(nemesis.Extend)})
	}
	if p.Renews {
		all = append(all,
			Script{a: "acquire, work 2ttl, release", c: "after A acquires, sleep 1.5ttl, " + together, focus: calls(nemesis.Renew)})
	}
	if p.SignalsLoss {
		cutOff := nemesis.Fault{Do: nemesis.Partition, Client: target, Call: nemesis.Work, For: aWhile}
		all = append(all, Script{a: "acquire, watch " + aWhile.String() + ", release", c: overtaker, given: []nemesis.Fault{cutOff}})
	}
	if p.Threads {
		all = append(all, Script{a: "acquire, after C finishes, release", c: "after A acquires, " + together, threads: true})
	}
	for _, wrong := range wrongClocks(p, "B") {
		all = append(all, Script{a: "acquire, after C finishes, release", b: "after A acquires, acquire, after C finishes, release",
			c: "after B acquires, " + together, given: wrong})
	}
	for i := range all {
		all[i].copies = max(all[i].copies, p.Permits)
	}
	return all
}

// wrongClocks has a rival whose clock is ahead, and a target whose clock is behind.
func wrongClocks(p *rig.Profile, rival string) [][]nemesis.Fault {
	if !p.Clock {
		return nil
	}
	offset := span.Span{TTLs: 1.5, Fixed: time.Second}
	return [][]nemesis.Fault{{{Do: nemesis.ClientClock, Client: rival, Ahead: offset}},
		{{Do: nemesis.ClientClock, Client: target, Behind: offset}}}
}

// reading is a read-write lock. Writers among themselves have the scripts of a mutex.
func reading(p *rig.Profile) []Script {
	if !p.Shares {
		return nil
	}
	const (
		reader = "acquire shared, work 0.3ttl, release"
		second = "after A acquires, poll shared 0.3ttl, work 0.7ttl, release"
		writer = "after B acquires, poll 2.5ttl, work 0.1ttl, release"
	)
	both := calls(nemesis.Acquire, nemesis.Release)
	all := []Script{
		{a: reader, focus: calls(nemesis.Acquire, nemesis.Work, nemesis.Release), wide: true},
		{a: "acquire, work 0.3ttl, release", rival: "after fault, poll shared 2.5ttl, work 0.7ttl, release", focus: both},
		// The first reader out; readers that outlive one another; a release that is held up.
		{a: "acquire shared, after B acquires, release", b: second, c: writer, focus: calls(nemesis.Release)},
		{a: "acquire shared, work 0.6ttl, release", b: "after A acquires, sleep 0.5ttl, acquire shared, work 0.9ttl, release", c: writer},
		{a: "acquire, release", b: "after C acquires, " + lastOneIn, c: "after A acquires, poll 2.5ttl, after B finishes, release",
			focus: calls(nemesis.Release)},
		// A writer behind a reader, and a reader behind a writer.
		{a: "after C acquires, acquire, work 0.1ttl, release", b: lastOneIn, c: "acquire shared, after B finishes, release",
			focus: calls(nemesis.Acquire)},
		{a: "after C acquires, acquire shared, work 0.1ttl, release", b: lastOneIn, c: "acquire, after B finishes, release",
			focus: calls(nemesis.Acquire)},
	}
	if p.Waits {
		all = append(all,
			Script{a: "after C acquires, wait, work 0.3ttl, release", b: reader,
				c: "after B acquires, poll shared 0.3ttl, work 0.5ttl, release", focus: calls(nemesis.Acquire)},
			Script{a: "after B acquires, wait shared, work 0.3ttl, release", b: "acquire, work 0.3ttl, release",
				c: "after A acquires, poll, release"},
		)
	}
	if p.Extends {
		all = append(all,
			Script{a: "acquire shared, work 0.6ttl, extend, work 0.8ttl, release", b: second, c: writer, focus: calls(nemesis.Extend)})
	}
	if p.Renews {
		all = append(all, Script{a: "acquire shared, work 2.5ttl, release", b: second, c: writer, longer: []Script{{
			// A dead reader, whom the other's renewals must not keep alive.
			a: "acquire shared, after B acquires, work 1ms", b: "after A acquires, acquire shared, work 6ttl, release",
			c: "after B releases, poll 3ttl, release", given: []nemesis.Fault{{Do: nemesis.Crash, Client: target, Call: nemesis.Work}},
		}}})
	}
	if p.Threads {
		all = append(all, Script{a: "acquire shared, after B acquires, release", b: second, c: writer, threads: true})
	}
	for _, wrong := range wrongClocks(p, "C") {
		all = append(all, Script{a: "acquire shared, after C finishes, release", c: "after A acquires, acquire, release", given: wrong})
	}
	if p.Permits > 0 {
		all = append(all, Script{a: "acquire shared, after C finishes, release",
			c: "after A acquires, acquire shared, work 0.3ttl, release", copies: p.Permits})
	}
	return all
}

// roles makes the roles of a script, with C's copies and B's traffic.
func (s Script) roles(ttl time.Duration) (script workload.Script) {
	names := workload.Names(2 + max(s.copies, 1))
	crowd := names[2:]
	for i, name := range names {
		text := [...]string{s.a, s.b, s.c}[min(i, 2)]
		if text == "" {
			continue
		}
		var steps []workload.Step
		for _, step := range workload.Steps(text) {
			if step.Name != crowd[0] {
				steps = append(steps, step)
				continue
			}
			for _, step.Name = range crowd {
				if step.Name != name {
					steps = append(steps, step)
				}
			}
		}
		if i == 1 && s.traffic {
			steps = append(steps, slices.Repeat(workload.Steps("acquire, work 0.8ttl, release"), int(worn.Of(ttl)*10/8/ttl)+1)...)
		}
		if i > 2 && s.inTurn {
			asks := slices.IndexFunc(steps, func(step workload.Step) bool { return step.Verb.Asks() })
			steps = slices.Replace(steps, 0, asks, workload.Step{Verb: workload.After, Name: names[i-1], Cue: workload.Acquires})
		}
		script = append(script, workload.Role{Client: name, Steps: steps})
	}
	return script
}

// rivals says what the script's rival may do, given a fault. It is empty if the fault is not for this script.
func (s Script) rivals(f nemesis.Fault) []string {
	switch {
	case s.brief && f.Do.Lasts():
		return nil
	case s.rival != "":
		return []string{s.rival}
	case s.c != "" && s.copies > 0:
		return []string{s.c}
	}
	return rivals(f)
}

// ForKind gives a storm the readers, re-entries and number of clients that its lock's kind calls for.
func ForKind(c *workload.Contention, p *rig.Profile) {
	if p.Permits > 0 {
		c.Clients, c.Work = p.Permits+2, span.Between(span.TTLs(0.05), span.TTLs(0.4))
	}
	if p.Shares {
		c.Clients, c.Shared = max(c.Clients, 4), 0.6
	}
	if p.Reenters {
		c.Reenter = 0.4
	}
}
