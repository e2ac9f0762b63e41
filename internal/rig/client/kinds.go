package client

import (
	"github.com/lockrig/lockrig/internal/subject"
	"github.com/lockrig/lockrig/lock"
	"github.com/lockrig/lockrig/workload"
)

// A Kind is what a lock declares of who may hold it together. The zero value is a mutex.
type Kind struct {
	// Permits is zero unless it is above one.
	Permits          int
	Reenters, Shares bool
}

// SeveralHolders reports whether the lock may rightly have more than one holder at a time.
func (k Kind) SeveralHolders() bool { return k.Permits > 0 || k.Shares }

func kindOf(process subject.Process) Kind {
	k := Kind{Reenters: process.Can(subject.Reenter), Shares: process.Can(subject.Shared)}
	if counted, ok := process.Locker().(lock.Semaphore); ok && counted.Permits() != 1 {
		k.Permits = counted.Permits()
	}
	return k
}

// asking is the lock, in the mode in which the client now asks for it.
func (c *Client) asking() lock.Locker {
	if readers, ok := c.locker.(lock.ReadWriter); ok && c.shared {
		return readers.Shared()
	}
	return c.locker
}

// setMode makes a step's mode that of the client's next acquire.
func (c *Client) setMode(step workload.Step) {
	if step.Verb.Asks() {
		c.shared = step.Shared
	}
}

// reenter asks again for the lock that the client holds, in the same mode.
func (c *Client) reenter() bool {
	c.shared = c.held.shared
	return c.try(c.held.key)
}

// releaseAll releases the client's holds, the innermost first.
func (c *Client) releaseAll() {
	for c.held != nil {
		c.release()
	}
}
