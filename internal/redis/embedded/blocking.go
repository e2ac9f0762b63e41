package embedded

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/lockrig/lockrig/internal/redis/resp"
)

// A wait is a blocking command.
type wait struct {
	names     []string // the keys, any of which will do
	kind      string   // the type that it takes from
	take      func(name string) resp.Value
	onTimeout resp.Value
	alarm     *alarm
}

func blockingPop(kind string) handler {
	return func(c *Conn, args []string) resp.Value {
		last := len(args) - 1
		take := func(name string) resp.Value {
			popped := edit(ifAny)(c, []string{args[0][1:], name})
			if kind == "list" {
				return array(bulk(name), popped)
			}
			return array(append([]resp.Value{bulk(name)}, popped.Items...)...)
		}
		return c.takeOrBlock(&wait{names: args[1:last], kind: kind, take: take, onTimeout: nullArray}, args[last], nullArray)
	}
}

func blockingMove(c *Conn, args []string) resp.Value {
	last := len(args) - 1
	for _, side := range args[3:last] {
		if !strings.EqualFold(side, "left") && !strings.EqualFold(side, "right") {
			return syntaxError
		}
	}
	take := func(string) resp.Value { return moveElement(c, append([]string{args[0][1:]}, args[1:last]...)) }
	return c.takeOrBlock(&wait{names: args[1:2], kind: "list", take: take, onTimeout: nullArray}, args[last], nullBulk)
}

// waitForReplicas waits in vain, as on a Redis that has none.
func waitForReplicas(c *Conn, args []string) resp.Value {
	replicas, ok := parseInteger(args[1])
	if !ok {
		return notInteger
	}
	timeout, ok := parseInteger(args[2])
	switch {
	case !ok:
		return failure("ERR timeout is not an integer or out of range")
	case timeout < 0:
		return failure("ERR timeout is negative")
	case replicas <= 0 || c.atomic:
		return integer(0)
	}
	return c.block(&wait{onTimeout: integer(0)}, timeout)
}

// takeOrBlock answers with whenAtomic where it would have to block and may not.
func (c *Conn) takeOrBlock(w *wait, timeoutSeconds string, whenAtomic resp.Value) resp.Value {
	timeout, err := strconv.ParseFloat(timeoutSeconds, 64)
	if err != nil || math.IsNaN(timeout) {
		return failure("ERR timeout is not a float or out of range")
	}
	if timeout < 0 {
		return failure("ERR timeout is negative")
	}
	for _, name := range w.names {
		if kind := c.server.store.kind(c.key(name)); kind == w.kind {
			return w.take(name)
		} else if kind != "" {
			return wrongType
		}
	}
	if c.atomic {
		return whenAtomic
	}
	return c.block(w, int64(math.Ceil(min(timeout*1000, longest))))
}

// block waits for timeout milliseconds, or for ever if that is zero.
func (c *Conn) block(w *wait, timeout int64) resp.Value {
	s := c.server
	c.blocked = w
	for _, name := range w.names {
		s.waiters[c.key(name)] = append(s.waiters[c.key(name)], c)
	}
	if timeout > 0 {
		w.alarm = s.alarms.add(&alarm{deadline: s.now.UnixMilli() + min(timeout, longest), waiter: c})
	}
	return noReply
}

func (c *Conn) unblock() {
	w := c.blocked
	if w == nil {
		return
	}
	c.blocked = nil
	for _, name := range w.names {
		leave(c.server.waiters, c.key(name), c)
	}
	if w.alarm != nil {
		c.server.alarms.cancel(w.alarm)
	}
}

// resume ends c's wait with a reply.
func (c *Conn) resume(reply resp.Value) {
	c.unblock()
	c.report()
	c.reply(reply)
	c.server.resumed = append(c.server.resumed, c)
}

// serveWaiters hands what a command has left in keys to those who have waited longest.
func (s *Server) serveWaiters() {
	for i := 0; i < len(s.ready); i++ { // serving a move makes another key ready
		k := s.ready[i]
		for {
			kind := s.store.kind(k)
			first := slices.IndexFunc(s.waiters[k], func(c *Conn) bool { return c.blocked.kind == kind })
			if first < 0 {
				break
			}
			c := s.waiters[k][first]
			c.resume(c.blocked.take(k.name))
		}
	}
	s.ready = s.ready[:0]
}
