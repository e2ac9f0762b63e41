package rig

import (
	"github.com/lockrig/lockrig/nemesis"
	"github.com/lockrig/lockrig/workload"
)

// The methods of this file pass between the clients and the injector, which do not know each other.

func (r *rig) BeginCall(client, call, key, lease string) {
	r.byName[client].wire.Begin(nemesis.Call(call), key, lease)
}

func (r *rig) EndCall(client string) {
	t := r.byName[client]
	t.wire.End()
	// Noted here as well, so that a dead process's client takes no further step.
	r.noteFailure(t.process)
}

func (r *rig) AtWork(client, key string, nth int) { r.injector.AtWork(client, key, nth) }
func (r *rig) Finished(client string)             { r.injector.Finished(client) }
func (r *rig) Settling() bool                     { return r.injector.Busy() }
func (r *rig) EndFaults() bool                    { return r.injector.EndActive() }
func (r *rig) Cancel(client string)               { r.byName[client].client.Cancel() }

func (r *rig) Faulted(all bool) bool {
	return r.noFaultComing || r.injector.AllFired() || !all && r.injector.Fired()
}

// awaitsFault reports whether a client may be waiting for a fault that has not fired.
func (r *rig) awaitsFault() bool { return !r.Faulted(r.Scenario.Workload.Awaits(workload.Faults)) }

func (r *rig) AwaitLanding(client string) {
	resume := r.byName[client].client.Pause()
	r.loop.Soon(func() {
		go func() {
			// Another fault may still hold a request, or hold this one up.
			r.within(r.Scenario.TTL/10, r.tap.Quiet)
			// The witness may trail the reply, and the history has to show the change before the next step.
			r.loop.Do(func() {
				if r.closed {
					resume()
					return
				}
				r.loop.Queue(func() error { return r.sync(r.everyNode()) }, func(error) { resume() })
			})
		}()
	})
}
