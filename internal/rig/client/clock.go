package client

import (
	"time"

	"github.com/lockrig/lockrig/internal/subject"
)

// deadline puts a time that the latest call stated on the history's clock.
func (c *Client) deadline(stated time.Time) time.Duration {
	if clocked, ok := c.process.(subject.Clocked); ok {
		stated = clocked.TrueTime(stated, c.callBegan)
	}
	// The lock's clock did not see what was skipped during the call.
	l := c.group.Loop
	return l.Offset(stated) - (l.Skipped() - c.skippedBefore)
}
