package client

import (
	"context"
	"slices"
	"strconv"
	"time"
	"unicode"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/subject"
	"github.com/lockrig/lockrig/lock"
)

// A grant is a lease and its names in the history.
type grant struct {
	lease   lock.Lease
	key, id string
	fence   int64
	shared  bool
	further []string
	// outer is the hold inside which it was granted, or nil.
	outer *grant
	// lost says that the lock has signalled its loss. It needs the loop's lock.
	lost bool
}

func (c *Client) nextLease() string {
	c.acquires++
	if unicode.IsDigit(rune(c.name[len(c.name)-1])) {
		return c.name + "-" + strconv.Itoa(c.acquires)
	}
	return c.name + strconv.Itoa(c.acquires)
}

// try asks for the lock once.
func (c *Client) try(key string) bool {
	return c.acquire(key, 0, c.asking().TryAcquire)
}

// wait uses the lock's own way of waiting, or polls if it has none.
func (c *Client) wait(key string, limit time.Duration) bool {
	waiter, ok := c.asking().(lock.Waiter)
	if !ok || !c.process.Can(subject.Wait) {
		return c.poll(key, limit, 1)
	}
	return c.acquire(key, limit, func(ctx context.Context, name string) (lock.Lease, error) {
		ctx, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		return waiter.Acquire(ctx, name)
	})
}

const pollsPerLease = 10

// poll tries until it is granted the lock, or a try that began after limit has
// failed, and it has made its fewest tries.
func (c *Client) poll(key string, limit time.Duration, fewest int) bool {
	every := c.group.TTL / pollsPerLease
	for start, tries := c.group.Loop.Now(), 1; ; tries++ {
		last := c.group.Loop.Now()-start > limit+every/2 && tries >= fewest
		if c.try(key) {
			return true
		}
		if last || !c.sleep(every) {
			return false
		}
	}
}

func (c *Client) acquire(key string, wait time.Duration, ask func(context.Context, string) (lock.Lease, error)) bool {
	s := c.group
	g := &grant{key: key, id: c.nextLease(), shared: c.shared, further: c.further, outer: c.outerOf(key)}
	s.Loop.Do(func() { s.ask(key) })
	var lost <-chan struct{}
	granted := c.call(history.Event{F: history.Acquire, Key: key, Lease: g.id, Shared: g.shared}, wait,
		func(ctx context.Context, done *history.Event) (err error) {
			if g.lease, err = ask(ctx, s.Prefix+key); err != nil {
				return err
			}
			if g.lease == nil {
				panic("it returned neither a lease nor an error")
			}
			if watcher, ok := g.lease.(lock.Watcher); ok {
				lost = watcher.Lost()
			}
			c.describe(g, done)
			_, extends := g.lease.(lock.Extender)
			s.Loop.Do(func() {
				c.unreleased = append(c.unreleased, g)
				s.Seen.Extends, s.Seen.Fences, s.Seen.SignalsLoss = extends && c.process.Can(subject.Extend), done.HasFence, lost != nil
				s.Seen.Clock = s.Seen.Clock || c.process.Can(subject.Clock)
			})
			return nil
		})
	if !granted {
		// An adapter may reuse one lock object, so an older lease is never touched after asking again, unless it is an outer hold.
		c.held = g.outer
		return false
	}
	c.held = g
	if lost != nil {
		go c.watch(g, lost)
	}
	return true
}

// describe copies what the lock states about a lease into a completion.
func (c *Client) describe(g *grant, done *history.Event) {
	if deadliner, ok := g.lease.(lock.Deadliner); ok {
		if until := deadliner.Until(); !until.IsZero() {
			done.Until, done.HasUntil = c.deadline(until), true
		}
	}
	if fencer, ok := g.lease.(lock.Fencer); ok && done.F == history.Acquire {
		g.fence = fencer.Fence()
		done.Fence, done.HasFence = g.fence, true
	}
}

// watch goes on after a release, since a loss that is signalled then is a finding.
func (c *Client) watch(g *grant, lost <-chan struct{}) {
	select {
	case <-c.ctx.Done():
	case <-lost:
		// The next turn comes after whatever else this moment set off, so the order replays.
		l := c.group.Loop
		l.Do(func() {
			l.After(0, func() {
				g.lost = c.record(history.Event{Type: history.Info, F: history.Lost, Key: g.key, Lease: g.id})
			})
		})
	}
}

func (c *Client) extend() bool {
	g := c.held
	if g == nil {
		return false
	}
	extender, ok := g.lease.(lock.Extender)
	if !ok || !c.process.Can(subject.Extend) {
		return false
	}
	return c.call(history.Event{F: history.Extend, Key: g.key, Lease: g.id}, 0, func(ctx context.Context, done *history.Event) error {
		if err := extender.Extend(ctx); err != nil {
			return err
		}
		c.describe(g, done)
		return nil
	})
}

func (c *Client) release() {
	g := c.held
	if g == nil {
		return
	}
	c.held = g.outer
	c.call(history.Event{F: history.Release, Key: g.key, Lease: g.id, Shared: g.shared}, 0,
		func(ctx context.Context, _ *history.Event) error {
			c.group.Loop.Do(func() {
				c.unreleased = slices.DeleteFunc(slices.Clone(c.unreleased), func(other *grant) bool { return other == g })
			})
			return g.lease.Release(ctx)
		})
}
