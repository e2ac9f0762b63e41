package embedded

import (
	"slices"
	"strings"

	"github.com/lockrig/lockrig/internal/redis/resp"
	"github.com/lockrig/lockrig/internal/rig/witness"
)

// delegate has miniredis run the command.
func delegate(c *Conn, args []string) resp.Value {
	return c.server.store.run(c.db, c.resp3 && !c.inScript, args)
}

// sorted is for replies that miniredis gives in map order.
func sorted(c *Conn, args []string) resp.Value {
	reply := delegate(c, args)
	slices.SortFunc(reply.Items, func(a, b resp.Value) int { return strings.Compare(a.Text, b.Text) })
	return reply
}

// seeded makes a random command repeatable. Seeding is too slow to do for every server.
func seeded(run handler) handler {
	return func(c *Conn, args []string) resp.Value {
		if st := c.server.store; !st.seeded {
			st.redis.Seed(1)
			st.seeded = true
		}
		return run(c, args)
	}
}

// edit delegates a command that changes its first key in place, if its reply says so.
func edit(changed func(reply resp.Value) bool) handler {
	return func(c *Conn, args []string) resp.Value {
		reply := delegate(c, args)
		if !reply.IsError() && changed(reply) {
			c.edited(args[1])
		}
		return reply
	}
}

func always(resp.Value) bool { return true }

func ifCounted(reply resp.Value) bool { return reply.Text != "0" && reply.Text != "-1" }

func ifAny(reply resp.Value) bool {
	return !reply.Null && (reply.Kind == resp.Bulk || len(reply.Items) > 0)
}

// edited records a change in place, which may have emptied and so deleted the key.
func (c *Conn) edited(name string) {
	if c.server.store.exists(c.key(name)) {
		c.changed(name, witness.Wrote, witness.KeepsTTL)
	} else {
		c.deleted(name)
	}
}

// ltrim counts as a write even when it removes nothing.
func ltrim(c *Conn, args []string) resp.Value {
	existed := c.server.store.exists(c.key(args[1]))
	return edit(func(resp.Value) bool { return existed })(c, args)
}

func moveElement(c *Conn, args []string) resp.Value {
	reply := delegate(c, args)
	if ifAny(reply) {
		c.edited(args[2])
		if args[1] != args[2] {
			c.edited(args[1])
		}
	}
	return reply
}

// rescore compares scores, because ZADD's reply does not count updates. Looking
// up the options and scores as if they were members too does no harm.
func rescore(c *Conn, args []string) resp.Value {
	query := append([]string{"ZMSCORE"}, args[1:]...)
	before := delegate(c, query).Items
	return edit(func(resp.Value) bool {
		return !slices.EqualFunc(before, delegate(c, query).Items, func(a, b resp.Value) bool { return a.Text == b.Text })
	})(c, args)
}

// paired nests each member with its score, as RESP3 has it and miniredis does not.
func paired(run handler) handler {
	return func(c *Conn, args []string) resp.Value {
		reply := run(c, args)
		single := len(args) == 2 // a pop without a count
		if single || len(reply.Items) < 2 || reply.Items[1].Kind != resp.Double {
			return reply
		}
		var pairs []resp.Value
		for pair := range slices.Chunk(reply.Items, 2) {
			pairs = append(pairs, array(pair...))
		}
		return array(pairs...)
	}
}

// scratchKey exists only during storeResult.
const scratchKey = "\x00lockrig scratch\x00"

// storeResult is for commands that replace their first key, or delete it if the
// result is empty. miniredis would drop that key even when the command fails.
func storeResult(c *Conn, args []string) resp.Value {
	reply := delegate(c, append([]string{args[0], scratchKey}, args[2:]...))
	switch {
	case reply.IsError():
	case ifCounted(reply):
		delegate(c, []string{"RENAME", scratchKey, args[1]})
		c.replaced(args[1], never)
	default:
		c.remove(args[1])
	}
	c.server.store.db(c.db).Del(scratchKey)
	return reply
}

// delex is Redis 8's compare-and-delete.
func delex(c *Conn, args []string) resp.Value {
	if len(args) == 4 && strings.HasPrefix(strings.ToUpper(args[2]), "IFD") {
		return lacks("DELEX " + strings.ToUpper(clip(args[2])))
	}
	return edit(ifCounted)(c, args)
}
