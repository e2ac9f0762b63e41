package lock

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"
)

// NewFenced is [New] with leases that are also a [Fencer]. Send the token with
// every read and write, and have the store refuse any below the highest that it
// has seen: a holder that outlives its lease can then do no harm.
//
// The tokens come from a counter at name+":fence", which never expires, so a
// name that ends in ":fence" is refused. On Redis Cluster a name needs a hash
// tag, as in "{tickets}".
func NewFenced(client redis.UniversalClient, ttl time.Duration) (*Mutex, error) {
	m, err := newMutex(ttl, client)
	if err != nil {
		return nil, err
	}
	m.reserved = counterSuffix
	m.claim = (*lease).setAndCount
	m.grant = func(l *lease) Lease { return fencedLease{l} }
	return m, nil
}

const counterSuffix = ":fence"

// The grant and its token are one step. In two, a client that paused between
// them would draw a higher token than its successor. The token is read back as
// text, since a Lua number is exact only up to 2^53.
var fenceScript = redis.NewScript(`
redis.call('SET', KEYS[1], ARGV[1], 'NX', 'PX', ARGV[2])
if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
redis.call('INCR', KEYS[2])
return redis.call('GET', KEYS[2])`)

func (l *lease) setAndCount(ctx context.Context, node redis.UniversalClient) error {
	keys := []string{l.name, l.name + counterSuffix}
	fence, err := fenceScript.Run(ctx, node, keys, l.token, l.ttl.Milliseconds()).Int64()
	if err != nil {
		return err
	}
	if fence == 0 {
		return errRefused
	}
	l.fence = fence
	return nil
}

type fencedLease struct{ *lease }

func (l fencedLease) Fence() int64 { return l.fence }
