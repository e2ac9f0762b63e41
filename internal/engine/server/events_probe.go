package server

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/lockrig/lockrig/internal/redis/resp"
)

// An eventsProbe finds out whether keyspace events are on by causing some.
type eventsProbe struct {
	client *client
	db     int

	mu       sync.Mutex
	key      string
	listener *replyReader // nil while not in use
}

// A probeStep is a command, with the key left out, and an event that it has to cause.
type probeStep struct {
	command []string
	event   string
}

var (
	stringSteps = []probeStep{{[]string{"SET", "1", "PX", "60000"}, "set"}, {[]string{"DEL"}, "del"}}
	// everyClass has an event of each class that a lock's keys can cause.
	everyClass = slices.Concat(stringSteps, []probeStep{
		{[]string{"HSET", "f", "1"}, "hset"}, {[]string{"DEL"}, "del"},
		{[]string{"RPUSH", "1"}, "rpush"}, {[]string{"DEL"}, "del"},
		{[]string{"SADD", "1"}, "sadd"}, {[]string{"DEL"}, "del"},
		{[]string{"ZADD", "1", "1"}, "zadd"}, {[]string{"DEL"}, "del"},
		{[]string{"SET", "1", "PX", "1"}, "set"}, {[]string{"GET"}, "expired"},
	})
)

var errEventsOff = errors.New("somebody changed " + eventsOption + " during the run")

// start succeeds if every event that a witness needs is on.
func (p *eventsProbe) start(ctx context.Context) error {
	p.close()
	conn, err := p.client.dial(ctx)
	if err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.key, p.listener = p.client.probeKey(ctx), &replyReader{conn: conn}
	_, err = roundTrip(ctx, conn, "SUBSCRIBE", fmt.Sprintf("__keyspace@%d__:%s", p.db, p.key))
	if err == nil {
		err = p.run(ctx, everyClass)
	}
	if err != nil {
		p.listener = nil
		_ = conn.Close()
	}
	return err
}

func (p *eventsProbe) inUse() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.listener != nil
}

// check fails if the events have been turned off since start.
func (p *eventsProbe) check(ctx context.Context) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.listener == nil {
		return nil
	}
	return p.run(context.WithoutCancel(ctx), stringSteps)
}

// run needs no time limit to tell that an event is missing: it would have come before the answer to a PING.
func (p *eventsProbe) run(ctx context.Context, steps []probeStep) error {
	for _, step := range steps {
		if step.event == "expired" {
			time.Sleep(5 * time.Millisecond)
		}
		if _, err := p.client.do(ctx, slices.Insert(slices.Clone(step.command), 1, p.key)...); err != nil {
			return err
		}
	}
	conn := p.listener.conn
	_ = conn.SetDeadline(time.Now().Add(patience))
	if _, err := conn.Write(resp.AppendCommand(nil, "PING")); err != nil {
		return err
	}
	for {
		message, err := p.listener.next()
		switch {
		case err != nil:
			return err
		case len(message.Items) != 3 && len(steps) > 0:
			return errEventsOff
		case len(message.Items) != 3:
			return nil
		case len(steps) > 0 && message.Items[2].Text == steps[0].event:
			steps = steps[1:]
		}
	}
}

func (p *eventsProbe) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.listener != nil {
		_ = p.listener.conn.Close()
		p.listener = nil
	}
}
