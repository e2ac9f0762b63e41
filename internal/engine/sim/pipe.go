package sim

import (
	"math/rand/v2"
	"time"

	"github.com/lockrig/lockrig/internal/rig/loop"
	"github.com/lockrig/lockrig/internal/rig/tap"
)

// A pipe carries bytes one way, in order, each delivery an event of the loop.
// Its delays come from its own generator, so they do not depend on what other
// pipes do. It is a [tap.Conn].
type pipe struct {
	loop *loop.Loop
	to   tap.Conn
	rng  rand.PCG
	// rank orders deliveries that fall on the same nanosecond.
	rank uint64
	// A delivery takes from base to twice that.
	base   time.Duration
	queue  []chunk
	timer  *loop.Timer
	closed bool
	// resets says that the stream ends with a reset.
	resets bool
}

// A chunk is some bytes or, with none, the end of the stream.
type chunk struct {
	data []byte
	due  time.Duration
}

func newPipe(l *loop.Loop, seed, id uint64, base time.Duration) *pipe {
	p := &pipe{loop: l, rank: id, base: base}
	p.rng.Seed(seed, id)
	return p
}

// below draws a duration from zero up to limit.
func (p *pipe) below(limit time.Duration) time.Duration {
	return time.Duration(p.rng.Uint64() % uint64(max(limit, 1)))
}

func (p *pipe) Write(b []byte) { p.send(b, 0) }

func (p *pipe) Close() { p.send(nil, 0) }

func (p *pipe) Reset() {
	p.resets = p.resets || !p.closed
	p.Close()
}

// send queues data, or the end of the stream if it is nil, to arrive extra later than usual.
func (p *pipe) send(data []byte, extra time.Duration) {
	if p.closed {
		return
	}
	p.closed = data == nil
	due := p.loop.Now() + p.base + p.below(p.base) + extra
	if p.queue = append(p.queue, chunk{data, max(due, p.lastDue())}); len(p.queue) == 1 {
		p.arm()
	}
}

// lastDue is when the pipe will be empty.
func (p *pipe) lastDue() time.Duration {
	if len(p.queue) == 0 {
		return p.loop.Now()
	}
	return p.queue[len(p.queue)-1].due
}

func (p *pipe) arm() { p.timer = p.loop.At(p.queue[0].due, p.rank, p.deliver) }

func (p *pipe) deliver() {
	next := p.queue[0]
	if p.queue = p.queue[:copy(p.queue, p.queue[1:])]; len(p.queue) > 0 {
		p.arm()
	}
	switch {
	case next.data != nil:
		p.to.Write(next.data)
	case p.resets:
		tap.Reset(p.to)
	default:
		p.to.Close()
	}
}

// hurry lets what is in flight arrive at once.
func (p *pipe) hurry() {
	if len(p.queue) == 0 {
		return
	}
	due := p.loop.Now() + p.below(p.base)
	for i := range p.queue {
		p.queue[i].due = min(p.queue[i].due, due)
	}
	p.timer.Stop()
	p.arm()
}

// sever loses what is in flight, and ends the stream.
func (p *pipe) sever() {
	if p.closed && len(p.queue) == 0 {
		return
	}
	p.timer.Stop()
	p.queue, p.closed = nil, false
	p.Close()
}
