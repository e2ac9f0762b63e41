package live

import (
	"context"
	"slices"
	"time"

	"github.com/lockrig/lockrig/internal/engine/server"
	"github.com/lockrig/lockrig/internal/rig"
	"github.com/lockrig/lockrig/internal/rig/loop"
)

// watchStalls notes the times in which a correct lock may time out through no
// fault of the plan. The function that it returns gives them, once ctx has ended.
func watchStalls(ctx context.Context, l *loop.Loop, nodes []server.Server, ttl time.Duration) func() []rig.Stall {
	slow := make(chan []rig.Stall, 1)
	go func() { slow <- slowServers(ctx, l.Now, nodes, ttl) }()
	late := watchTimers(l, ttl)
	return func() []rig.Stall {
		pinged := <-slow
		return slices.Concat(late(), pinged)
	}
}

// watchTimers notes each time that a timer is late by a tenth of the lease.
func watchTimers(l *loop.Loop, ttl time.Duration) func() []rig.Stall {
	beat := min(ttl/10, 250*time.Millisecond)
	var stalls []rig.Stall
	var due time.Duration
	var tick func()
	note := func() {
		if now := l.Now(); now-due > ttl/10 {
			stalls = append(stalls, rig.Stall{From: due, To: now})
		}
		due = l.Now() + beat
	}
	tick = func() {
		note()
		l.After(beat, tick)
	}
	l.Do(tick)
	return func() (all []rig.Stall) {
		l.Do(func() {
			note()
			all = stalls
		})
		return all
	}
}

// slowServers pings the nodes in turn, past every proxy, until ctx ends. Timers
// stay on time beside a far server, or a long queue of goroutines that slows each hop a little.
func slowServers(ctx context.Context, now func() time.Duration, nodes []server.Server, ttl time.Duration) (stalls []rig.Stall) {
	for turn := 0; ; turn++ {
		since := now()
		select {
		case <-ctx.Done():
			return stalls
		case <-time.After(ttl / 2):
		}
		began := now()
		// A node that a fault has stopped fails at once, which is no stall.
		server.Ping(ctx, nodes[turn%len(nodes)], pings)
		if ended := now(); ended-began > ttl/5 {
			stalls = append(stalls, rig.Stall{From: since, To: ended})
		}
	}
}

// pings stand for the hops of a client's first call, which connects and shakes hands too.
const pings = 4
