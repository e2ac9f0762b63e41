package child

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/lockrig/lockrig/lock"
)

// A Client is an adapter process for the length of one run. It is a
// [lock.Locker] and a [lock.Waiter], and is safe for concurrent use; its calls
// go to the adapter one at a time.
//
// A call outlives its context's deadline, since a wait may overshoot. It
// returns at once when the client is killed or fails, or when its context is
// cancelled; the adapter, which cannot be told of that, carries on with it.
type Client struct {
	pool    *Pool
	program *program
	name    string
	ttl     time.Duration
	can     []string
	turn    chan struct{} // full while a call is in flight, and after Done
	failure chan struct{}
	over    chan struct{} // closed by Done

	// control orders Pause, Resume, Kill and Done, so that none reaches a process that has a new client.
	control sync.Mutex
	paused  bool
	done    bool

	mu     sync.Mutex
	leases map[string]*lease
	err    error
}

func newClient(pool *Pool, program *program) *Client {
	return &Client{
		pool:    pool,
		program: program,
		turn:    make(chan struct{}, 1),
		failure: make(chan struct{}),
		over:    make(chan struct{}),
		leases:  map[string]*lease{},
	}
}

// introduce takes in the answer to init.
func (c *Client) introduce(answer message, asked time.Duration) {
	c.name, c.can, c.ttl = cmp.Or(printable(answer.Name), "adapter"), answer.Can, asked
	if answer.TTLMs != nil {
		c.ttl = time.Duration(*answer.TTLMs) * time.Millisecond
	}
}

// Name is what the adapter calls its lock, safe for a terminal.
func (c *Client) Name() string { return c.name }

// TTL is the lease that the adapter said it uses, or else the one asked for.
func (c *Client) TTL() time.Duration { return c.ttl }

// Can says whether the adapter listed an ability: "wait", "extend", "renew" or "lost".
func (c *Client) Can(ability string) bool { return slices.Contains(c.can, ability) }

// TryAcquire asks once. Its lease is a [lock.Extender], a [lock.Deadliner] and a
// [lock.Watcher], whatever the adapter can do, and a [lock.Fencer] if it has a token.
func (c *Client) TryAcquire(ctx context.Context, name string) (lock.Lease, error) {
	return c.acquire(ctx, name, 0)
}

// Acquire has the adapter wait until ctx's deadline, and returns [lock.ErrBusy]
// if the wait runs out. An adapter that cannot wait is asked once.
func (c *Client) Acquire(ctx context.Context, name string) (lock.Lease, error) {
	if !c.Can("wait") {
		return c.acquire(ctx, name, 0)
	}
	if deadline, ok := ctx.Deadline(); ok {
		return c.acquire(ctx, name, max(0, time.Until(deadline)))
	}
	for { // the protocol has no endless wait
		if lease, err := c.acquire(ctx, name, answerTTLs*c.ttl); !errors.Is(err, lock.ErrBusy) {
			return lease, err
		}
	}
}

func (c *Client) acquire(ctx context.Context, name string, wait time.Duration) (lock.Lease, error) {
	l := &lease{client: c, id: "L" + strconv.FormatInt(c.program.leases.Add(1), 10)}
	if c.Can("lost") {
		l.lost = make(chan struct{})
		c.watch(l) // before asking: the loss may be announced ahead of the grant
	}
	answer, err := c.call(ctx, request{Op: "acquire", Name: &name, Lease: l.id, WaitMs: new(milliseconds(wait))}, wait, lock.ErrBusy)
	if err != nil {
		c.unwatch(l.id)
		return nil, err
	}
	l.update(answer)
	if answer.Fence != nil {
		return fencedLease{l}, nil
	}
	return l, nil
}

// call sends a request in its turn, and returns refusal if that is the answer.
func (c *Client) call(ctx context.Context, req request, wait time.Duration, refusal error) (message, error) {
	cancelled, stop := cancellation(ctx)
	defer stop()
	if errors.Is(ctx.Err(), context.Canceled) {
		return message{}, ctx.Err()
	}
	select {
	case c.turn <- struct{}{}:
	case <-c.over:
		return message{}, ErrKilled
	case <-cancelled:
		return message{}, ctx.Err()
	}

	var answer message
	finished := make(chan error, 1)
	go func() {
		var err error
		answer, err = c.program.exchange(req, c.pool.answerLimit(wait, c.ttl))
		<-c.turn
		finished <- err
	}()
	select {
	case err := <-finished:
		if err != nil {
			return message{}, err
		}
		return answer, answer.outcome(refusal)
	case <-cancelled:
		return message{}, ctx.Err()
	}
}

// cancellation is ctx.Done without the deadline.
func cancellation(ctx context.Context) (cancelled <-chan struct{}, stop func() bool) {
	signal := make(chan struct{})
	return signal, context.AfterFunc(ctx, func() {
		if errors.Is(ctx.Err(), context.Canceled) {
			close(signal)
		}
	})
}

// Pause stops the process and its children. Time spent paused does not count
// towards the limit on an answer.
func (c *Client) Pause() error {
	c.control.Lock()
	defer c.control.Unlock()
	if c.done {
		return ErrKilled
	}
	if err := c.program.process.Pause(); err != nil {
		return err
	}
	c.program.running.stop()
	c.paused = true
	return nil
}

// Resume undoes Pause. It does nothing to a client that is not paused.
func (c *Client) Resume() error {
	c.control.Lock()
	defer c.control.Unlock()
	return c.resume()
}

func (c *Client) resume() error {
	if !c.paused {
		return nil
	}
	c.paused = false
	c.program.running.start()
	return c.program.process.Resume()
}

// Kill crashes the client, and waits until its processes are gone. Its calls
// return [ErrKilled]. That is not a Failure.
func (c *Client) Kill() {
	c.control.Lock()
	defer c.control.Unlock()
	if !c.done {
		c.paused = false
		c.program.kill()
	}
}

// Done ends the client's run. A healthy process with no call in flight goes back
// to the pool, and any other is killed. It may be called more than once.
func (c *Client) Done() {
	c.control.Lock()
	defer c.control.Unlock()
	if c.done {
		return
	}
	c.done = true
	close(c.over)
	select {
	case c.turn <- struct{}{}:
		if c.resume() == nil && c.program.alive() {
			c.program.client.Store(nil)
			c.pool.putIdle(c.program)
			return
		}
	default:
	}
	c.paused = false
	c.program.kill()
}

// Failure is closed when the adapter has hung, exited or broken the protocol, in
// a call or between calls. Its processes are gone by then.
func (c *Client) Failure() <-chan struct{} { return c.failure }

// Err is nil until Failure is closed. It then quotes the line at fault and the end
// of the log, safe for a terminal. It is a [*ProtocolError] unless the adapter
// hung or exited.
func (c *Client) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.err
}

func (c *Client) fail(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.err = err
	close(c.failure)
}

func (c *Client) watch(l *lease) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.leases[l.id] = l
}

func (c *Client) unwatch(id string) *lease {
	c.mu.Lock()
	defer c.mu.Unlock()
	l := c.leases[id]
	delete(c.leases, id)
	return l
}

// lose signals a loss once. A lease of an earlier run is unknown here, and ignored.
func (c *Client) lose(id string) {
	if l := c.unwatch(id); l != nil {
		close(l.lost)
	}
}
