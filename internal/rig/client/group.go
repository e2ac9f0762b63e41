// Package client runs the clients of a workload, and the store that their lock protects.
package client

import (
	"context"
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/rig/loop"
	"github.com/lockrig/lockrig/internal/subject"
	"github.com/lockrig/lockrig/lock"
	"github.com/lockrig/lockrig/workload"
)

// A Rig is the rest of the run, as a workload sees it. Its methods need the loop's lock.
type Rig interface {
	Record(history.Event)
	// BeginCall and EndCall bracket a call, so that the commands in between are known to be its own.
	BeginCall(client, call, key, lease string)
	EndCall(client string)
	// AtWork says that a client begins its nth work step.
	AtWork(client, key string, nth int)
	Finished(client string)
	Crash(client string)
	// Faulted reports whether a fault has fired, or all have, or no more are going to, and
	// Settling whether one is still being applied.
	Faulted(all bool) bool
	Settling() bool
	// EndFaults ends the faults in force, and reports whether there were any.
	EndFaults() bool
}

// A Group is the clients of one run.
type Group struct {
	Spec workload.Spec
	Loop *loop.Loop
	Rig  Rig
	TTL  time.Duration
	Seed int64
	// Prefix goes before every name that the lock is asked for.
	Prefix string

	// Seen is what the lock has shown of itself, and Store what reached the store.
	Seen  Abilities
	Store StoreStats

	clients []*Client
	// names are the locks that were asked for, in order.
	names []string
	asked map[string]bool
	// served counts the requests of a crowd that have been taken up.
	served int
}

// Abilities are the optional parts of the contract that a lock has.
type Abilities struct {
	Kind
	Waits, Extends, Fences, SignalsLoss, Renews bool
	Pauses, Cancels, Threads, Clock             bool
	Several, Session                            bool
}

// NewClient adds a client, which does nothing until it is attached to a process.
// It needs the loop's lock.
func (s *Group) NewClient(ctx context.Context, name string) *Client {
	h := fnv.New64a()
	_, _ = h.Write([]byte(name))
	c := &Client{name: name, group: s, rng: rand.New(rand.NewPCG(uint64(s.Seed), h.Sum64())), cues: map[workload.Cue]int{}}
	c.ctx, c.kill = context.WithCancel(ctx)
	s.clients = append(s.clients, c)
	return c
}

// Attach gives a client its process, and its way to the store if the workload has one.
// It needs the loop's lock.
func (c *Client) Attach(process subject.Process, store *redis.Client) {
	c.process, c.locker, c.store = process, process.Locker(), store
	if threaded, ok := process.(subject.Threaded); ok && c.group.Spec.Threads {
		c.locker = threaded.Thread(c.name)
	}
	c.kind = kindOf(process)
	c.group.Seen.Kind = c.kind
	c.group.Seen.Threads = process.Can(subject.Threads)
	c.group.Seen.Several, c.group.Seen.Session = process.Can(subject.Several), process.Can(subject.Session)
	_, waits := c.locker.(lock.Waiter)
	c.group.Seen.Waits = waits && c.process.Can(subject.Wait)
	c.group.Seen.Renews, c.group.Seen.Pauses, c.group.Seen.Cancels = process.Can(subject.Renew), process.Can(subject.Pause),
		process.Can(subject.Cancel)
}

// Run runs the client's part of the workload, releases what it still holds, and returns.
func (c *Client) Run() {
	defer c.group.Loop.Do(c.finish)
	if !c.turn() {
		return
	}
	switch spec := c.group.Spec; {
	case spec.Contention != nil:
		c.contend(*spec.Contention)
	case spec.Sale != nil:
		c.serve("tickets", spec.Sale.Buyers, spec.Sale.Crowd)
	case spec.Withdrawals != nil:
		c.serve("account", spec.Withdrawals.Requests, spec.Withdrawals.Crowd)
	case spec.Orders != nil:
		c.takeOrders(*spec.Orders)
	default:
		i := slices.IndexFunc(spec.Script, func(r workload.Role) bool { return r.Client == c.name })
		c.follow(spec.Script[i].Steps)
	}
	c.releaseAll()
}

// Done reports whether every client has finished or crashed. It needs the loop's lock.
func (s *Group) Done() bool {
	return !slices.ContainsFunc(s.clients, func(c *Client) bool { return !c.finished })
}

// Stuck reports whether all the clients that are left wait for one another. It needs the loop's lock.
func (s *Group) Stuck() bool {
	return !s.Done() && !slices.ContainsFunc(s.clients, func(c *Client) bool {
		return !c.finished && (c.awaited == nil || c.awaited())
	})
}

// Asked reports whether a client has asked for the name. It needs the loop's lock.
func (s *Group) Asked(name string) bool { return s.asked[name] }

func (s *Group) ask(name string) {
	if s.asked == nil {
		s.asked = map[string]bool{}
	}
	if !s.asked[name] {
		s.asked[name] = true
		s.names = append(s.names, name)
	}
}

const (
	// mostProbed bounds the probe of a workload with a lock for each order.
	mostProbed = 8
	// fewestProbes keeps one or two slow tries from using up the probe's time.
	fewestProbes = 8
)

// Probe is the probe's part: it asks for each lock until it is granted or too
// long has passed, and then reads the stock.
func (c *Client) Probe() {
	defer c.group.Loop.Do(c.finish)
	s := c.group
	var names []string
	s.Loop.Do(func() { names = s.names[:min(len(s.names), mostProbed)] })
	slack := max(s.TTL, time.Second)
	for _, name := range names {
		if !c.poll(name, 2*s.TTL+slack, fewestProbes) {
			break
		}
		c.release()
	}
	if stock, _ := s.Spec.Inventory(); stock != nil {
		c.countStock()
	}
}
