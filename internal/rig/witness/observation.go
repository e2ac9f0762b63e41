// Package witness says who created, changed or deleted a key, and when it expired.
package witness

import (
	"time"

	"github.com/lockrig/lockrig/internal/redis/monitor"
)

// An Observation is one step of a server, in the order that it ran them.
type Observation struct {
	// Peer names the connection whose command this is. It is empty for what
	// the server did by itself, such as an expiry.
	Peer string
	// Args is the command as the peer sent it. It is nil when the observation
	// carries further changes of that peer's latest command, such as a script's.
	Args []string
	// DB is the database of the keys that changed.
	DB      int
	Changes []Change
	// Fields, if set, tells more of a change to a hash. Fields that expire come with no Changes.
	Fields *Fields
}

// A Change is what one command did to one key.
type Change struct {
	Key    string
	Effect Effect
	// TTL is what the key has left after a Wrote or a Retimed: zero if it does
	// not expire, or KeepsTTL if the command left that alone.
	TTL time.Duration
}

// KeepsTTL is the TTL of a change that does not touch the key's expiry.
const KeepsTTL = monitor.KeepsTTL

// An Effect is a kind of change.
type Effect uint8

// The effects. Expired and Evicted belong to nobody, whichever observation carries them.
const (
	Wrote Effect = iota + 1
	Retimed
	Deleted
	Expired
	Evicted
)
