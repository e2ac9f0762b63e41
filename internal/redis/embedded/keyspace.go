package embedded

import (
	"strings"
	"time"

	"github.com/lockrig/lockrig/internal/redis/resp"
	"github.com/lockrig/lockrig/internal/rig/witness"
)

// changed is where every change by a client ends up: it informs the observer,
// the key's watchers and its waiters.
func (c *Conn) changed(name string, effect witness.Effect, ttl time.Duration) {
	s, k := c.server, c.key(name)
	c.changes = append(c.changes, witness.Change{Key: name, Effect: effect, TTL: ttl})
	s.breakWatches(k)
	if effect == witness.Wrote && len(s.waiters[k]) > 0 {
		s.ready = append(s.ready, k)
	}
}

// replaced records a new value with a deadline of its own.
func (c *Conn) replaced(name string, deadline int64) {
	c.server.setDeadline(c.key(name), deadline)
	c.changed(name, witness.Wrote, c.server.ttl(deadline))
}

func (c *Conn) deleted(name string) {
	c.server.setDeadline(c.key(name), never)
	c.changed(name, witness.Deleted, 0)
}

// remove deletes a key, and reports whether there was one.
func (c *Conn) remove(name string) bool {
	existed := c.server.store.db(c.db).Del(name)
	if existed {
		c.deleted(name)
	}
	return existed
}

func del(c *Conn, args []string) resp.Value {
	count := 0
	for _, name := range args[1:] {
		if c.remove(name) {
			count++
		}
	}
	return integer(count)
}

func rename(c *Conn, args []string) resp.Value {
	from, to := args[1], args[2]
	reply := delegate(c, args)
	if !reply.IsError() && ifCounted(reply) && from != to {
		deadline := c.server.deadline(c.key(from))
		c.deleted(from)
		c.replaced(to, deadline)
	}
	return reply
}

const allDatabases = -1

func flush(c *Conn, args []string) resp.Value {
	if !validFlushMode(args[1:]) {
		return syntaxError
	}
	if strings.EqualFold(args[0], "flushall") {
		c.server.flush(allDatabases)
	} else {
		c.server.flush(c.db)
	}
	return okReply
}

func validFlushMode(args []string) bool {
	return len(args) == 0 || len(args) == 1 && (strings.EqualFold(args[0], "sync") || strings.EqualFold(args[0], "async"))
}

// flush empties a database. As in Redis, that makes no key events.
func (s *Server) flush(db int) {
	for k := range s.watchers {
		if (db == allDatabases || k.db == db) && s.store.exists(k) {
			s.breakWatches(k)
		}
	}
	for k := range s.expiry {
		if db == allDatabases || k.db == db {
			s.setDeadline(k, never)
		}
	}
	if db == allDatabases {
		s.store.redis.FlushAll()
	} else {
		s.store.db(db).FlushDB()
	}
}
