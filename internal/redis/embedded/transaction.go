package embedded

import (
	"slices"
	"strings"

	"github.com/lockrig/lockrig/internal/redis/resp"
)

// maxQueued is the most commands that a transaction may hold.
const maxQueued = 100_000

type transaction struct {
	queue   []queuedCommand
	spoiled bool // a command was refused, so EXEC will be
}

type queuedCommand struct {
	cmd  *command
	args []string
}

func multi(c *Conn, _ []string) resp.Value {
	if c.transaction != nil {
		return failure("ERR MULTI calls can not be nested")
	}
	c.transaction = &transaction{}
	return okReply
}

func (c *Conn) enqueue(cmd *command, args []string) resp.Value {
	t := c.transaction
	switch {
	case cmd.flags&notInMulti != 0:
		t.spoiled = true
		return lacks(strings.ToUpper(cmd.name) + " inside MULTI")
	case len(t.queue) == maxQueued:
		t.spoiled = true
		return lacks("transactions this long")
	}
	t.queue = append(t.queue, queuedCommand{cmd, args})
	return status("QUEUED")
}

func (c *Conn) spoilTransaction() {
	if c.transaction != nil {
		c.transaction.spoiled = true
	}
}

func execute(c *Conn, args []string) resp.Value {
	t, broken := c.transaction, c.watchBroken
	if t == nil {
		return failure("ERR EXEC without MULTI")
	}
	discard(c, args)
	if t.spoiled {
		return failure("EXECABORT Transaction discarded because of previous errors.")
	}
	if broken {
		return nullArray
	}
	replies := make([]resp.Value, len(t.queue))
	c.atomic = true
	for i, queued := range t.queue {
		replies[i] = c.run(queued.cmd, queued.args)
	}
	c.atomic = false
	c.unreported = args // MONITOR too shows EXEC after its commands
	return array(replies...)
}

func discard(c *Conn, _ []string) resp.Value {
	if c.transaction == nil {
		return failure("ERR DISCARD without MULTI")
	}
	c.transaction = nil
	c.unwatch()
	return okReply
}

func watch(c *Conn, args []string) resp.Value {
	if c.transaction != nil {
		return failure("ERR WATCH inside MULTI is not allowed")
	}
	for _, name := range args[1:] {
		if k := c.key(name); !slices.Contains(c.server.watchers[k], c) {
			c.watched = append(c.watched, k)
			c.server.watchers[k] = append(c.server.watchers[k], c)
		}
	}
	return okReply
}

func unwatch(c *Conn, _ []string) resp.Value {
	c.unwatch()
	return okReply
}

func (c *Conn) unwatch() {
	for _, k := range c.watched {
		leave(c.server.watchers, k, c)
	}
	c.watched, c.watchBroken = nil, false
}

func (s *Server) breakWatches(k key) {
	for _, c := range s.watchers[k] {
		c.watchBroken = true
	}
}
