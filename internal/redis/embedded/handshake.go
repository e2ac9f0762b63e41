package embedded

import (
	"strconv"
	"strings"

	"github.com/lockrig/lockrig/internal/redis/resp"
)

func hello(c *Conn, args []string) resp.Value {
	if len(args) > 1 && args[1] != "2" && args[1] != "3" {
		return failure("NOPROTO unsupported protocol version")
	}
	for rest := args[min(2, len(args)):]; len(rest) > 0; {
		switch {
		case strings.EqualFold(rest[0], "auth") && len(rest) >= 3:
			rest = rest[3:]
		case strings.EqualFold(rest[0], "setname") && len(rest) >= 2:
			c.name, rest = rest[1], rest[2:]
		default:
			return failure("ERR Syntax error in HELLO option '" + clip(rest[0]) + "'")
		}
	}
	if len(args) > 1 {
		c.resp3 = args[1] == "3"
	}
	protocol := 2
	if c.resp3 {
		protocol = 3
	}
	return resp.Value{Kind: resp.Map, Items: []resp.Value{
		bulk("server"), bulk("redis"),
		bulk("version"), bulk(version),
		bulk("proto"), integer(protocol),
		bulk("id"), integer(c.id),
		bulk("mode"), bulk("standalone"),
		bulk("role"), bulk("master"),
		bulk("modules"), array(),
	}}
}

// auth lets anyone in: the server has no passwords.
func auth(*Conn, []string) resp.Value { return okReply }

func client(c *Conn, args []string) resp.Value {
	subcommand := strings.ToLower(args[1])
	switch {
	case subcommand == "setinfo", subcommand == "no-evict", subcommand == "no-touch":
		return okReply
	case subcommand == "id":
		return integer(c.id)
	case subcommand == "getname":
		return resp.Value{Kind: resp.Bulk, Text: c.name, Null: c.name == ""}
	case subcommand == "setname" && len(args) != 3:
		return wrongArity("client|setname")
	case subcommand == "setname":
		c.name = args[2]
		return okReply
	case subcommand == "maint_notifications":
		// Clients offer this to every server, and open-source Redis declines it too.
		return failure("ERR unknown subcommand '" + args[1] + "'. Try CLIENT HELP.")
	}
	return lacksSubcommand(args)
}

func selectDatabase(c *Conn, args []string) resp.Value {
	db, ok := parseInteger(args[1])
	if !ok {
		return notInteger
	}
	if db < 0 || db >= databases {
		return failure("ERR DB index is out of range")
	}
	c.db = int(db)
	return okReply
}

func ping(c *Conn, args []string) resp.Value {
	switch {
	case len(args) > 2:
		return wrongArity("ping")
	case c.onlyListens():
		return array(bulk("pong"), bulk(strings.Join(args[1:], "")))
	case len(args) == 2:
		return bulk(args[1])
	}
	return status("PONG")
}

func echo(_ *Conn, args []string) resp.Value { return bulk(args[1]) }

func quit(c *Conn, _ []string) resp.Value {
	c.quitting = true
	return okReply
}

// info has the fields that clients read to learn whether a server is ready, and what it is.
func info(*Conn, []string) resp.Value {
	return bulk("# Server\r\nredis_version:" + version + "\r\nredis_mode:standalone\r\n\r\n" +
		"# Persistence\r\nloading:0\r\n\r\n" +
		"# Replication\r\nrole:master\r\nconnected_slaves:0\r\n\r\n" +
		"# Cluster\r\ncluster_enabled:0\r\n")
}

func role(*Conn, []string) resp.Value { return array(bulk("master"), integer(0), array()) }

func describeCommands(c *Conn, args []string) resp.Value {
	switch {
	case len(args) == 1:
		all := delegate(c, args)
		for i := range all.Items {
			// miniredis leaves out the ACL categories, which redis-py expects in RESP3.
			all.Items[i].Items = append(all.Items[i].Items, array())
		}
		return all
	case strings.EqualFold(args[1], "docs"):
		return resp.Value{Kind: resp.Map}
	case strings.EqualFold(args[1], "count"):
		return integer(len(delegate(c, args[:1]).Items))
	}
	return lacksSubcommand(args)
}

func serverTime(c *Conn, _ []string) resp.Value {
	now := c.server.now
	return array(bulk(strconv.FormatInt(now.Unix(), 10)), bulk(strconv.Itoa(now.Nanosecond()/1000)))
}
