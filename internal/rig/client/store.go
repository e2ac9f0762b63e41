package client

import (
	"errors"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/workload"
)

// StockKey is where the store keeps what is left.
const StockKey = "stock"

// StoreStats count the callers that reached the store.
type StoreStats struct {
	Reached, Peak int
	inside        int
}

// fencedScript reads a key, or writes it if there is a value. Reads raise the
// mark too: otherwise a stale write could land between a newer holder's read and its write.
// Above 2^53 two tokens may be one Lua number, and their digits decide.
const fencedScript = `
local token, mark = ARGV[1], redis.call('GET', KEYS[2]) or ARGV[1]
local a, b = tonumber(token), tonumber(mark)
if a < b or a == b and token < mark then
	return redis.error_reply('FENCED stale token')
end
redis.call('SET', KEYS[2], ARGV[1])
if ARGV[2] then redis.call('SET', KEYS[1], ARGV[2]) end
return redis.call('GET', KEYS[1])`

var (
	errBusy    = errors.New("busy")
	errSoldOut = errors.New("sold-out")
	errDone    = errors.New("done")
	errFenced  = errors.New("fenced")
)

// errInDoubt wraps the failure of a write that may have landed.
type errInDoubt struct{ error }

// access reads a key of the store, or writes it if it is given a value. A key that is not there reads as zero.
func (c *Client) access(call, key string, value ...any) (n int64, err error) {
	s, g := c.group, c.held
	if !c.turn() {
		return 0, c.ctx.Err()
	}
	if g == nil {
		g = &grant{}
	}
	s.Loop.Do(func() { s.Rig.BeginCall(c.name, call, g.key, g.id) })
	defer s.Loop.Do(func() { s.Rig.EndCall(c.name) })
	switch {
	case s.Spec.Fenced && g.lease != nil:
		n, err = c.store.Eval(c.ctx, fencedScript, []string{key, key + ":fence"}, append([]any{g.fence}, value...)...).Int64()
	case len(value) > 0:
		err = c.store.Set(c.ctx, key, value[0], 0).Err()
	default:
		n, err = c.store.Get(c.ctx, key).Int64()
	}
	switch {
	case errors.Is(err, redis.Nil):
		return 0, nil
	case redis.HasErrorPrefix(err, "FENCED"):
		return 0, errFenced
	}
	return n, err
}

// update is the critical section: read a key, decide, work, and write it back.
func (c *Client) update(key string, work time.Duration, decide func(int64) (int64, error)) error {
	s := c.group
	s.Loop.Do(func() {
		s.Store.Reached++
		s.Store.inside++
		s.Store.Peak = max(s.Store.Peak, s.Store.inside)
	})
	defer s.Loop.Do(func() { s.Store.inside-- })
	value, err := c.access("read", key)
	s.Loop.Do(func() { c.cues[workload.Reads]++ })
	if err != nil {
		return err
	}
	if value, err = decide(value); err != nil {
		return err
	}
	if work > 0 {
		c.work(work)
	}
	if _, err = c.access("write", key, value); err != nil && !errors.Is(err, errFenced) {
		return errInDoubt{err}
	}
	return err
}

func (c *Client) sell(work time.Duration) error {
	_, amount := c.group.Spec.Inventory()
	return c.update(StockKey, work, func(left int64) (int64, error) {
		if left < amount {
			return 0, errSoldOut
		}
		return left - amount, nil
	})
}

func (c *Client) fulfil(order string, work time.Duration) error {
	return c.update("order:"+order, work, func(times int64) (int64, error) {
		if times > 0 && c.group.Spec.Remember {
			return 0, errDone
		}
		return times + 1, nil
	})
}

// buy records a buy around do.
func (c *Client) buy(key, order string, do func() error) {
	if !c.turn() {
		return
	}
	e := history.Event{Type: history.Invoke, F: history.Buy, Key: key, Order: order}
	c.group.Loop.Do(func() { c.record(e) })
	e.Type = history.OK
	if err := do(); err != nil {
		e.Type, e.Error = history.Fail, err.Error()
		if errors.As(err, &errInDoubt{}) {
			e.Type = history.Info
		}
	}
	c.group.Loop.Do(func() {
		c.record(e)
		c.cues[workload.Buys]++
	})
}

func (c *Client) countStock() {
	e := history.Event{Type: history.Invoke, F: history.Stock}
	c.group.Loop.Do(func() { c.record(e) })
	left, err := c.access("read", StockKey)
	if e.Type, e.Value = history.OK, left; err != nil {
		e.Type, e.Error = history.Info, err.Error()
	}
	c.group.Loop.Do(func() { c.record(e) })
}
