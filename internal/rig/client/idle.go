package client

import (
	"slices"
	"time"

	"github.com/lockrig/lockrig/history"
)

// Idle reports whether no client will do anything until time passes. One that is
// in a call counts only if heldUp says so. It needs the loop's lock.
func (s *Group) Idle(heldUp func(client string) bool) bool {
	return !slices.ContainsFunc(s.clients, func(c *Client) bool {
		resting := c.finished || c.paused > 0 || c.awaited != nil && !c.awaited() || s.Loop.Now() < time.Duration(c.wakesAt.Load())
		return !resting && (c.process == nil || !heldUp(c.name))
	})
}

// Acquiring names the clients that are in an acquire. It needs the loop's lock.
func (s *Group) Acquiring() (names []string) {
	for _, c := range s.clients {
		if c.calling == history.Acquire && !c.finished {
			names = append(names, c.name)
		}
	}
	return names
}
