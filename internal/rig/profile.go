package rig

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/rig/client"
	"github.com/lockrig/lockrig/nemesis"
	"github.com/lockrig/lockrig/workload"
)

// A Profile is what a control run without faults shows of a lock. Nothing else
// tells the harness how a lock works.
type Profile struct {
	client.Abilities
	// Keys are the keys of one lease on one node.
	Keys []KeyPattern
	// OnlyLockKeys says that the lock makes no other keys, so that a key whose
	// name fits no pattern, such as a hashed one, is known for a lock's all the same.
	OnlyLockKeys bool
	// Commands is how many commands each call sends to a node.
	Commands map[nemesis.Call]int
	Scripts  []string
	// App is set for an application.
	App *AppProfile
}

// The clients of a control run. The rival shows that a release frees the lock.
const (
	ControlHolder = "A"
	ControlRival  = "B"
)

// Control is the workload from which Learn learns. Holding shows whether the lock renews itself.
func Control(hold bool) workload.Spec {
	held := "0.02ttl"
	if hold {
		held = "0.7ttl"
	}
	// The sleeps let a lock finish in the background what a call began.
	steps := "poll, work " + held + ", release, sleep 0.02ttl, poll, sleep 0.02ttl, extend, sleep 0.02ttl, release, sleep 0.02ttl"
	const rival = "after A releases, after A releases, poll 0.4ttl, release, sleep 0.02ttl, wait, release, sleep 0.02ttl"
	return workload.Spec{Script: workload.Script{
		{Client: ControlHolder, Steps: workload.Steps(steps)},
		{Client: ControlRival, Steps: workload.Steps(rival)},
	}}
}

// Learn reads a control run. Sure is false if the run was disturbed, as by a
// stall, so that another may show more.
func Learn(control *Recording) (p *Profile, sure bool) {
	p = &Profile{Abilities: control.Seen, Scripts: control.Scripts,
		Commands: map[nemesis.Call]int{nemesis.Read: 1, nemesis.Write: 1, nemesis.Renew: 1}}
	var (
		granted   time.Duration
		releasing bool
		name      string
		// cycles counts how often a key came with an acquire and stayed until the release.
		cycles, standing = map[string]int{}, map[string]bool{}
		ttl              = control.History.Header.TTL
	)
	leases, sure := grantsOf(control.History)
	for _, e := range control.History.Events {
		d := e.Detail
		switch {
		case e.Process == ControlRival, d != nil && d.Client == ControlRival:
			// A wait may take another path, and use other keys.
		case e.F == history.Acquire && e.Type == history.OK:
			granted, releasing, name = e.Time, false, control.Prefix+e.Key
		case e.F == history.Release && e.Type == history.Invoke:
			releasing = true
		case e.F == history.Command && d.Call == string(nemesis.Acquire) && !leases[e.Lease]:
			// A refusal or an error takes another path.
		case e.F == history.Command && d.Node == 1 && d.Call != string(nemesis.Renew) && d.Position > 0:
			// The latest call is the one with warm connections and scripts.
			p.Commands[nemesis.Call(d.Call)] = d.Position
		case e.F != history.KeyChange || d.Node != 1:
		case d.Change == history.Created:
			standing[d.RedisKey] = d.Call != string(nemesis.Release)
			cycles[d.RedisKey] += 0
		case d.Change == history.Deleted:
			if standing[d.RedisKey] && (d.Call == string(nemesis.Release) || d.Call == string(nemesis.Renew) && releasing) {
				cycles[d.RedisKey]++
			}
		case d.Change == history.Expired:
			sure = sure && !standing[d.RedisKey]
		case d.Call == string(nemesis.Renew) && !releasing && d.Sent > granted+ttl/10:
			p.Renews = true
		}
	}
	p.OnlyLockKeys = true
	for _, key := range slices.Sorted(maps.Keys(cycles)) {
		// A key that is new for each lease, as one named by its token is, shows only once.
		if cycles[key] < 2 {
			p.OnlyLockKeys = false
			continue
		}
		pattern := KeyPattern{Opaque: true}
		if at := strings.LastIndex(key, name); at >= 0 {
			pattern = KeyPattern{Before: key[:at], After: key[at+len(name):]}
		}
		p.Keys = append(p.Keys, pattern)
	}
	if !p.OnlyLockKeys && slices.Contains(p.Keys, KeyPattern{Opaque: true}) {
		p.Keys = nil
	}
	return p, sure
}

// grantsOf has the leases that a control run was granted. Sure is false if an
// error that did not end the client may have cost it one of its two.
func grantsOf(control *history.History) (leases map[string]bool, sure bool) {
	leases = map[string]bool{}
	var failed, crashed bool
	for _, e := range control.Events {
		crashed = crashed || e.F == history.Crash
		failed = failed || e.Type == history.Info && (e.F == history.Acquire || e.F == history.Release)
		if e.F == history.Acquire && e.Type == history.OK && e.Process != ControlRival {
			leases[e.Lease] = true
		}
	}
	return leases, len(leases) >= 2 || !failed || crashed
}
