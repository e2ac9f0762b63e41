package embedded

import (
	"math"
	"strings"
	"time"

	"github.com/lockrig/lockrig/internal/redis/resp"
	"github.com/lockrig/lockrig/internal/rig/witness"
)

// A timeUnit is one of the four ways in which commands state a deadline.
type timeUnit struct {
	millis   int64
	absolute bool
}

var (
	seconds          = timeUnit{1000, false}
	milliseconds     = timeUnit{1, false}
	unixSeconds      = timeUnit{1000, true}
	unixMilliseconds = timeUnit{1, true}
)

func (u timeUnit) origin(s *Server) int64 {
	if u.absolute {
		return 0
	}
	return s.now.UnixMilli()
}

// parseDeadline reads an amount of at least the given size, or returns the error for the command.
func (s *Server) parseDeadline(command, amount string, u timeUnit, least int64) (int64, resp.Value) {
	n, ok := parseInteger(amount)
	if !ok {
		return 0, notInteger
	}
	origin := u.origin(s)
	if n < least || n < math.MinInt64/u.millis || n > (never-origin)/u.millis {
		return 0, failure("ERR invalid expire time in '" + strings.ToLower(command) + "' command")
	}
	return min(origin+n*u.millis, never-1), noReply
}

func (s *Server) deadline(k key) int64 {
	if al := s.expiry[k]; al != nil {
		return al.deadline
	}
	return never
}

func (s *Server) setDeadline(k key, deadline int64) {
	switch al := s.expiry[k]; {
	case al != nil && deadline == never:
		s.alarms.cancel(al)
		delete(s.expiry, k)
	case al != nil:
		s.alarms.move(al, deadline)
	case deadline != never:
		s.expiry[k] = s.alarms.add(&alarm{deadline: deadline, key: k})
	}
}

// ttl is a deadline as the witness states it, for whom zero means none.
func (s *Server) ttl(deadline int64) time.Duration {
	if deadline == never {
		return 0
	}
	return time.Duration(min(max(deadline-s.now.UnixMilli(), 1), longest)) * time.Millisecond
}

func (s *Server) expire(k key) {
	s.store.db(k.db).Del(k.name)
	s.setDeadline(k, never)
	s.breakWatches(k)
	s.observe(witness.Observation{DB: k.db, Changes: []witness.Change{{Key: k.name, Effect: witness.Expired}}})
}

// retime gives an existing key a new deadline, or deletes it if that is not in the future.
func (c *Conn) retime(name string, deadline int64) {
	if deadline <= c.server.now.UnixMilli() {
		c.remove(name)
		return
	}
	c.server.setDeadline(c.key(name), deadline)
	c.changed(name, witness.Retimed, c.server.ttl(deadline))
}

func expire(u timeUnit) handler {
	return func(c *Conn, args []string) resp.Value {
		s, k := c.server, c.key(args[1])
		when, refusal := parseExpireCondition(args[3:])
		if refusal.IsError() {
			return refusal
		}
		deadline, refusal := s.parseDeadline(args[0], args[2], u, math.MinInt64)
		if refusal.IsError() {
			return refusal
		}
		if !s.store.exists(k) || !when.allows(s.deadline(k), deadline) {
			return integer(0)
		}
		c.retime(k.name, deadline)
		return integer(1)
	}
}

type expireCondition struct{ nx, xx, gt, lt bool }

func (e expireCondition) allows(current, next int64) bool {
	refused := e.nx && current != never || e.xx && current == never || e.gt && next <= current || e.lt && next >= current
	return !refused
}

func parseExpireCondition(options []string) (e expireCondition, refusal resp.Value) {
	for _, option := range options {
		switch strings.ToUpper(option) {
		case "NX":
			e.nx = true
		case "XX":
			e.xx = true
		case "GT":
			e.gt = true
		case "LT":
			e.lt = true
		default:
			return e, failure("ERR Unsupported option " + clip(option))
		}
	}
	if e.nx && (e.xx || e.gt || e.lt) {
		return e, failure("ERR NX and XX, GT or LT options at the same time are not compatible")
	}
	if e.gt && e.lt {
		return e, failure("ERR GT and LT options at the same time are not compatible")
	}
	return e, noReply
}

func persist(c *Conn, args []string) resp.Value {
	if c.server.deadline(c.key(args[1])) == never {
		return integer(0)
	}
	c.retime(args[1], never)
	return integer(1)
}

func timeToLive(u timeUnit) handler {
	return func(c *Conn, args []string) resp.Value {
		s, k := c.server, c.key(args[1])
		if deadline := s.deadline(k); deadline != never {
			return integer((deadline - u.origin(s) + u.millis/2) / u.millis)
		}
		if s.store.exists(k) {
			return integer(-1)
		}
		return integer(-2)
	}
}
