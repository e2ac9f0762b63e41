package lock

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

// NewRedlock is [New] on several independent servers, not replicas of each
// other: a lease needs a majority of them. It outlasts the loss of a minority,
// provided that a server which has lost its data stays down for one TTL.
//
// It refuses two clients with one address. It cannot tell that two addresses
// lead to one server.
func NewRedlock(clients []redis.UniversalClient, ttl time.Duration) (*Mutex, error) {
	for i, client := range clients {
		if j := slices.IndexFunc(clients[:i], func(other redis.UniversalClient) bool { return sameServer(client, other) }); j >= 0 {
			return nil, fmt.Errorf("lock: clients %d and %d are of one server, and Redlock needs independent ones", j, i)
		}
	}
	return newMutex(ttl, slices.Clone(clients)...)
}

func sameServer(a, b redis.UniversalClient) bool {
	return reflect.ValueOf(a).Comparable() && a == b || address(a) != "" && address(a) == address(b)
}

// address is empty for a client that finds its server by asking.
func address(client redis.UniversalClient) string {
	// go-redis gives every client of a Sentinel this address.
	if direct, ok := client.(*redis.Client); ok && direct.Options().Addr != "FailoverClient" {
		return direct.Options().Addr
	}
	return ""
}

// quorum is more than half, so that any two quorums share a node.
func (m *Mutex) quorum() int {
	return len(m.nodes)/2 + 1
}

// A request puts a question to one node: nil is yes and errRefused is no.
type request func(context.Context, redis.UniversalClient) error

// A tally is the answers to one question. A node that failed or is silent has not voted.
type tally struct {
	yes, no, failed int
	// err is that of the first failed node, in the order of the nodes.
	err     error
	errNode int
	// cancelled is when the caller's context ended, if answers were still awaited.
	cancelled time.Time
}

func (t *tally) count(node int, err error) {
	switch {
	case err == nil:
		t.yes++
	case errors.Is(err, errRefused):
		t.no++
	default:
		t.failed++
		if t.err == nil || node < t.errNode {
			t.err, t.errNode = err, node
		}
	}
}

// granted judges an acquire. A split vote is a refusal.
func (m *Mutex) granted(t tally) error {
	if t.yes >= m.quorum() {
		return nil
	}
	if t.yes+t.no >= m.quorum() {
		return ErrBusy
	}
	return m.undecided(t)
}

// held judges an extend or a release.
func (m *Mutex) held(t tally) error {
	if t.yes >= m.quorum() {
		return nil
	}
	if t.no > len(m.nodes)-m.quorum() {
		return ErrNotHeld
	}
	return m.undecided(t)
}

func (m *Mutex) undecided(t tally) error {
	if len(m.nodes) == 1 {
		return fmt.Errorf("lock: %w", t.err)
	}
	if t.err == nil {
		t.err = context.DeadlineExceeded
	}
	return fmt.Errorf("lock: of %d nodes, %d said yes and %d no: %w", len(m.nodes), t.yes, t.no, t.err)
}

type vote struct {
	node int
	err  error
}

// ask puts a question to every node at once. Requests that are still under way
// when it returns go on until the deadline, whether or not ctx is cancelled.
func (m *Mutex) ask(ctx context.Context, deadline time.Time, question request) (t tally) {
	// go-redis does not break off a read for a cancelled context, so only a
	// request that nobody can cancel is made in the caller's goroutine.
	if len(m.nodes) == 1 && ctx.Done() == nil {
		ctx, cancel := context.WithDeadline(ctx, deadline)
		defer cancel()
		t.count(0, question(ctx, m.nodes[0]))
		return t
	}
	if err := ended(ctx); err != nil {
		return tally{err: err}
	}
	if sooner, ok := ctx.Deadline(); ok && sooner.Before(deadline) {
		deadline = sooner
	}
	shared, cancel := context.WithDeadline(context.WithoutCancel(ctx), deadline)
	defer context.AfterFunc(ctx, func() {
		// A deadline of ctx is shared's too, and must end it with the same error.
		if errors.Is(ctx.Err(), context.Canceled) {
			cancel()
		}
	})()
	votes := make(chan vote, len(m.nodes))
	var finished atomic.Int64
	for i, node := range m.nodes {
		go func() {
			votes <- vote{i, question(shared, node)}
			if finished.Add(1) == int64(len(m.nodes)) {
				cancel()
			}
		}()
	}
	return m.collect(ctx, votes)
}

// collect waits for a majority to answer, and then briefly for the rest. A
// fixed timeout for each node would be too long for a dead node or too short
// for a busy machine. Once ctx has ended the majority gets half the overtime,
// so that a clean-up does not overtake the request that it is to undo.
func (m *Mutex) collect(ctx context.Context, votes <-chan vote) (t tally) {
	done := ctx.Done()
	var giveUp <-chan time.Time
	for t.yes+t.no < m.quorum() && t.failed <= len(m.nodes)-m.quorum() {
		select {
		case v := <-votes:
			t.count(v.node, v.err)
		case <-done:
			done, giveUp, t.cancelled = nil, time.After(m.overtime()/2), time.Now()
		case <-giveUp:
			t.err = cmp.Or(t.err, ctx.Err())
			return t
		}
	}
	if t.yes+t.no+t.failed == len(m.nodes) {
		return t
	}
	grace := time.NewTimer(min(m.ttl/10, 100*time.Millisecond))
	defer grace.Stop()
	for t.yes+t.no+t.failed < len(m.nodes) {
		select {
		case v := <-votes:
			t.count(v.node, v.err)
		case <-grace.C:
			// After a stall of this process, the timer is due and votes are waiting too.
			for len(votes) > 0 {
				v := <-votes
				t.count(v.node, v.err)
			}
			return t
		}
	}
	return t
}
