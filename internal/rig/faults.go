package rig

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/lockrig/lockrig/internal/rig/inject"
	"github.com/lockrig/lockrig/internal/rig/witness"
	"github.com/lockrig/lockrig/nemesis"
	"github.com/lockrig/lockrig/span"
)

// The methods of this file make a rig the [inject.World].

func (r *rig) HasKeys(client string) bool {
	return slices.ContainsFunc(r.ledgers, func(l *witness.Ledger) bool { return l.Has(client) })
}

func (r *rig) Apply(f nemesis.Fault, done func(undo func(undone func()))) {
	nodes := f.Nodes(r.Scenario.Nodes)
	undo := func(undone func()) { undone() }
	switch f.Do {
	case nemesis.FlushScripts:
		r.onRunning(f, nodes, func(n int) error { return r.engine.Do(n, "SCRIPT", "FLUSH") })
	case nemesis.Evict, nemesis.ClockJump:
		r.job(f, func() error { return r.sync(nodes) }, func() {
			r.age(f, nodes)
			r.job(f, func() error { return r.sync(nodes) }, func() { done(undo) })
		})
		return
	case nemesis.Stop:
		r.stop(f, nodes)
		undo = func(undone func()) {
			r.restart(f, nodes)
			r.job(f, nil, undone)
		}
	case nemesis.Restart, nemesis.RestartAOF:
		r.stop(f, nodes)
		r.restart(f, nodes)
	case nemesis.Failover:
		for _, n := range r.running(nodes) {
			r.job(f, func() error { return r.engine.Stop(n) }, func() { r.forget(n) })
			r.job(f, func() error { return r.engine.Failover(n) }, nil)
		}
	default:
		undo = r.addToxics(f, nodes)
	}
	r.job(f, nil, func() { done(undo) })
}

// job runs work after the jobs before it, and then then. Either may be nil.
func (r *rig) job(f nemesis.Fault, work func() error, then func()) {
	if work == nil {
		work = func() error { return nil }
	}
	r.loop.Queue(work, func(err error) {
		if err != nil {
			r.doubt(fmt.Sprintf("the fault %s went wrong: %v", f.Do, err))
		}
		if then != nil {
			then()
		}
	})
}

func (r *rig) running(nodes []int) []int {
	return slices.DeleteFunc(slices.Clone(nodes), func(n int) bool { return r.stops[n] > 0 })
}

func (r *rig) onRunning(f nemesis.Fault, nodes []int, work func(node int) error) {
	for _, n := range r.running(nodes) {
		r.job(f, func() error { return work(n) }, nil)
	}
}

// ageScript takes ARGV[1] ms off each key's TTL, as a jump of the clock does.
const ageScript = `
for _, key in ipairs(KEYS) do
	local left = redis.call('PTTL', key)
	if left >= 0 then redis.call('PEXPIRE', key, left - ARGV[1]) end
end`

// age evicts the lock's keys or brings their expiry closer. The witness sees a stranger do it.
func (r *rig) age(f nemesis.Fault, nodes []int) {
	by := cmp.Or(f.By, span.TTLs(1)).Of(r.Scenario.TTL)
	for _, n := range nodes {
		keys := r.ledgers[n-1].Keys()
		if len(keys) == 0 {
			continue
		}
		command := append([]string{"DEL"}, keys...)
		if f.Do == nemesis.ClockJump {
			command = slices.Concat([]string{"EVAL", ageScript, strconv.Itoa(len(keys))}, keys, []string{strconv.FormatInt(by.Milliseconds(), 10)})
		}
		r.onRunning(f, []int{n}, func(n int) error { return r.engine.Do(n, command...) })
	}
}

func (r *rig) stop(f nemesis.Fault, nodes []int) {
	for _, n := range nodes {
		if r.stops[n]++; r.stops[n] > 1 {
			continue
		}
		r.job(f, func() error { return r.engine.Stop(n) }, func() {
			if f.Do != nemesis.RestartAOF {
				r.forget(n)
			}
			r.ledgers[n-1].LookAway()
		})
	}
}

func (r *rig) restart(f nemesis.Fault, nodes []int) {
	for _, n := range nodes {
		if r.stops[n]--; r.stops[n] == 0 {
			r.job(f, func() error { return r.engine.Start(n, f.Do == nemesis.RestartAOF) }, nil)
		}
	}
}

func (r *rig) forget(node int) {
	r.ledgers[node-1].Forget()
	r.tap.ForgetPeers(node)
}

// addToxics adds a link fault's toxics, and returns the way to take them off.
func (r *rig) addToxics(f nemesis.Fault, nodes []int) (undo func(undone func())) {
	clients := []string{f.Client}
	if f.Client == "" {
		clients = r.Scenario.Workload.Clients()
	}
	var removers []func() error
	r.job(f, func() error {
		for _, client := range clients {
			for _, n := range nodes {
				for _, toxic := range inject.Toxics(f, r.Scenario.TTL) {
					remove, err := r.engine.AddToxic(client, n, toxic)
					if err != nil {
						return err
					}
					removers = append(removers, remove)
				}
			}
		}
		return nil
	}, nil)
	return func(undone func()) {
		r.job(f, func() (err error) {
			for _, remove := range removers {
				err = errors.Join(err, remove())
			}
			return err
		}, undone)
	}
}
