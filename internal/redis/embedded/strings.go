package embedded

import (
	"errors"
	"strings"

	"github.com/alicebob/miniredis/v2"

	"github.com/lockrig/lockrig/internal/redis/resp"
	"github.com/lockrig/lockrig/internal/rig/witness"
)

func get(c *Conn, args []string) resp.Value {
	value, err := c.server.store.db(c.db).Get(args[1])
	switch {
	case err == nil:
		return bulk(value)
	case errors.Is(err, miniredis.ErrKeyNotFound):
		return nullBulk
	}
	return wrongType
}

// putString stores a value over one of any type.
func (c *Conn) putString(name, value string) {
	db := c.server.store.db(c.db)
	for db.Set(name, value) != nil { // fails only on a key of another type
		db.Del(name)
	}
}

func (c *Conn) setString(name, value string, deadline int64) {
	if deadline <= c.server.now.UnixMilli() {
		c.remove(name)
		return
	}
	c.putString(name, value)
	c.replaced(name, deadline)
}

// stringOptions are the options of SET and GETEX.
type stringOptions struct {
	nx, xx, get bool
	timing      string // the one option that is about the TTL
	deadline    int64
}

var timingUnits = map[string]timeUnit{"EX": seconds, "PX": milliseconds, "EXAT": unixSeconds, "PXAT": unixMilliseconds}

func (s *Server) parseStringOptions(command string, options []string) (o stringOptions, refusal resp.Value) {
	isSet := command == "set"
	var amount string
	for i := 0; i < len(options); i++ {
		option := upperOption(options[i])
		timingFree := o.timing == "" || o.timing == option
		switch {
		case isSet && option == "NX" && !o.xx:
			o.nx = true
		case isSet && option == "XX" && !o.nx:
			o.xx = true
		case isSet && option == "GET":
			o.get = true
		case timingFree && (isSet && option == "KEEPTTL" || !isSet && option == "PERSIST"):
			o.timing = option
		case timingFree && timingUnits[option].millis > 0 && i+1 < len(options):
			i++
			o.timing, amount = option, options[i]
		case isSet && (option == "IFEQ" || option == "IFNE" || option == "IFDEQ" || option == "IFDNE"):
			return o, lacks("SET " + option)
		default:
			return o, syntaxError
		}
	}
	o.deadline = never
	if unit, timed := timingUnits[o.timing]; timed {
		o.deadline, refusal = s.parseDeadline(command, amount, unit, 1)
	}
	return o, refusal
}

// upperOption spares the options of an acquire an allocation.
func upperOption(option string) string {
	switch option {
	case "nx":
		return "NX"
	case "px":
		return "PX"
	}
	return strings.ToUpper(option)
}

func set(c *Conn, args []string) resp.Value {
	o, refusal := c.server.parseStringOptions("set", args[3:])
	if refusal.IsError() {
		return refusal
	}
	done, notDone := okReply, nullBulk
	if o.get {
		done = get(c, args)
		notDone = done
	}
	st, k := c.server.store, c.key(args[1])
	if done.IsError() || o.nx && st.exists(k) || o.xx && !st.exists(k) {
		return notDone
	}
	if o.timing == "KEEPTTL" {
		c.putString(args[1], args[2])
		c.changed(args[1], witness.Wrote, witness.KeepsTTL)
	} else {
		c.setString(args[1], args[2], o.deadline)
	}
	return done
}

func setWithTTL(u timeUnit) handler {
	return func(c *Conn, args []string) resp.Value {
		deadline, refusal := c.server.parseDeadline(args[0], args[2], u, 1)
		if refusal.IsError() {
			return refusal
		}
		c.setString(args[1], args[3], deadline)
		return okReply
	}
}

func getset(c *Conn, args []string) resp.Value {
	return set(c, []string{"set", args[1], args[2], "GET"})
}

func getex(c *Conn, args []string) resp.Value {
	o, refusal := c.server.parseStringOptions("getex", args[2:])
	value := get(c, args)
	switch {
	case refusal.Text == syntaxError.Text:
		return refusal
	case value.Null || value.IsError():
	case refusal.IsError():
		return refusal
	case o.timing == "PERSIST":
		persist(c, args)
	case o.timing != "":
		c.retime(args[1], o.deadline)
	}
	return value
}

func mset(c *Conn, args []string) resp.Value {
	if len(args)%2 == 0 {
		return wrongArity(args[0])
	}
	for i := 1; i < len(args); i += 2 {
		c.setString(args[i], args[i+1], never)
	}
	return okReply
}

func msetnx(c *Conn, args []string) resp.Value {
	if len(args)%2 == 0 {
		return wrongArity(args[0])
	}
	for i := 1; i < len(args); i += 2 {
		if c.server.store.exists(c.key(args[i])) {
			return integer(0)
		}
	}
	mset(c, args)
	return integer(1)
}
