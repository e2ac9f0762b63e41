package sim

import (
	"slices"
	"time"

	"github.com/lockrig/lockrig/internal/redis/embedded"
	"github.com/lockrig/lockrig/internal/rig/inject"
	"github.com/lockrig/lockrig/nemesis"
)

// A link is what toxiproxy is in the live engine: the way from one client to
// one node, with toxics that mean what toxiproxy's do.
type link struct {
	id uint64
	// dials and connects count the connections on each side of the tap.
	dials, connects uint64
	toxics          []*inject.Toxic
	circuits        []*circuit
}

// A circuit is one connection over a link.
type circuit struct {
	link     *link
	up, down stream
	server   *embedded.Conn
}

// A stream is one direction of a circuit. It is a [tap.Conn].
type stream struct {
	*pipe
	circuit    *circuit
	downstream bool
	// limited counts the bytes that passed while a limit on data was in force.
	limited int
}

func (s *stream) Write(b []byte) {
	var delay, gap time.Duration
	size := len(b)
	for _, t := range s.circuit.link.toxics {
		if t.Downstream != s.downstream {
			continue
		}
		switch t.Kind {
		case nemesis.BlackHole:
			return
		case nemesis.Reset:
			s.loop.At(s.loop.Now()+t.Delay, s.rank, s.circuit.reset)
			return
		case nemesis.Latency:
			delay += max(t.Delay-t.Jitter+s.below(2*t.Jitter), 0)
		case nemesis.Bandwidth:
			delay += s.lastDue() - s.loop.Now() + time.Duration(len(b))*time.Second/time.Duration(t.Bytes)
		case nemesis.Slice:
			size, gap = min(size, t.Bytes), t.Delay
		case nemesis.LimitData:
			b = b[:min(len(b), max(t.Bytes-s.limited, 0))]
			if s.limited += len(b); s.limited >= t.Bytes {
				defer s.send(nil, 0)
			}
		}
	}
	for piece := range slices.Chunk(b, max(size, 1)) {
		s.send(piece, delay)
		delay += gap
	}
}

func (s *stream) Close() {
	var delay time.Duration
	for _, t := range s.circuit.link.toxics {
		if t.Downstream == s.downstream && t.Kind == nemesis.SlowClose {
			delay += t.Delay
		}
	}
	s.send(nil, delay)
}

// serverEnd is the server as the upstream pipe writes to it.
type serverEnd struct{ *circuit }

func (e serverEnd) Write(b []byte) {
	if e.server != nil {
		e.server.Feed(b)
	}
}

func (e serverEnd) Close() {
	e.hangUp()
	e.down.Close()
}

func (c *circuit) hangUp() {
	if c.server != nil {
		c.server.Close()
	}
	c.server = nil
	c.link.circuits = slices.DeleteFunc(c.link.circuits, func(other *circuit) bool { return other == c })
}

func (c *circuit) sever() {
	c.hangUp()
	c.up.sever()
	c.down.sever()
}

func (c *circuit) reset() {
	c.down.resets = true
	c.sever()
}

func (k *link) sever() {
	for _, c := range slices.Clone(k.circuits) {
		c.sever()
	}
}

func (k *link) isDown() bool {
	return slices.ContainsFunc(k.toxics, func(t *inject.Toxic) bool { return t.Kind == nemesis.LinkDown })
}

func (k *link) add(toxic inject.Toxic) (remove func()) {
	if k.toxics = append(k.toxics, &toxic); toxic.Kind == nemesis.LinkDown {
		k.sever()
	}
	return func() {
		k.toxics = slices.DeleteFunc(k.toxics, func(t *inject.Toxic) bool { return t == &toxic })
		if toxic.Kind == nemesis.BlackHole {
			// A stream with a gap in it cannot go on.
			k.sever()
		}
		for _, c := range k.circuits {
			s := &c.up
			if toxic.Downstream {
				s = &c.down
			}
			if s.hurry(); toxic.Kind == nemesis.LimitData {
				s.limited = 0
			}
		}
	}
}
