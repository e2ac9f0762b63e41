package embedded

import (
	"maps"
	"slices"
	"strings"

	"github.com/lockrig/lockrig/internal/redis/resp"
)

type patternSubscription struct {
	pattern string
	conn    *Conn
}

// topics is what differs between subscribing to channels and to patterns.
type topics struct {
	prefix string
	of     func(c *Conn) *[]string
	join   func(c *Conn, topic string)
	leave  func(c *Conn, topic string)
}

var channelTopics = topics{
	of:    func(c *Conn) *[]string { return &c.channels },
	join:  func(c *Conn, topic string) { c.server.channels[topic] = append(c.server.channels[topic], c) },
	leave: func(c *Conn, topic string) { leave(c.server.channels, topic, c) },
}

var patternTopics = topics{
	prefix: "p",
	of:     func(c *Conn) *[]string { return &c.patterns },
	join: func(c *Conn, topic string) {
		c.server.patterns = append(c.server.patterns, patternSubscription{topic, c})
	},
	leave: func(c *Conn, topic string) {
		i := slices.Index(c.server.patterns, patternSubscription{topic, c})
		c.server.patterns = slices.Delete(c.server.patterns, i, i+1)
	},
}

func (t topics) subscribe(c *Conn, args []string) resp.Value {
	// Accepting these would leave a lock waiting for messages that never come.
	if slices.ContainsFunc(args[1:], isKeyspaceTopic) {
		return lacks("keyspace notifications")
	}
	c.report()
	for _, topic := range args[1:] {
		if mine := t.of(c); !slices.Contains(*mine, topic) {
			*mine = append(*mine, topic)
			t.join(c, topic)
		}
		t.confirm(c, "subscribe", bulk(topic))
	}
	return noReply
}

func isKeyspaceTopic(topic string) bool {
	return strings.HasPrefix(topic, "__keyspace") || strings.HasPrefix(topic, "__keyevent") || strings.HasPrefix(topic, "__key*")
}

func (t topics) unsubscribe(c *Conn, args []string) resp.Value {
	c.report()
	mine, names := t.of(c), args[1:]
	if len(names) == 0 {
		names = slices.Clone(*mine)
	}
	if len(names) == 0 {
		t.confirm(c, "unsubscribe", nullBulk)
	}
	for _, topic := range names {
		if i := slices.Index(*mine, topic); i >= 0 {
			*mine = slices.Delete(*mine, i, i+1)
			t.leave(c, topic)
		}
		t.confirm(c, "unsubscribe", bulk(topic))
	}
	return noReply
}

func (t topics) confirm(c *Conn, action string, topic resp.Value) {
	c.reply(push(bulk(t.prefix+action), topic, integer(len(c.channels)+len(c.patterns))))
}

func (c *Conn) unsubscribeAll() {
	for _, t := range []topics{channelTopics, patternTopics} {
		for _, topic := range *t.of(c) {
			t.leave(c, topic)
		}
		*t.of(c) = nil
	}
}

// onlyListens reports whether c is a RESP2 subscriber, which may send little else.
func (c *Conn) onlyListens() bool { return !c.resp3 && len(c.channels)+len(c.patterns) > 0 }

func publish(c *Conn, args []string) resp.Value {
	channel, message := bulk(args[1]), bulk(args[2])
	receivers := 0
	for _, subscriber := range c.server.channels[channel.Text] {
		subscriber.reply(push(bulk("message"), channel, message))
		receivers++
	}
	for _, s := range c.server.patterns {
		if matchGlob(s.pattern, channel.Text) {
			s.conn.reply(push(bulk("pmessage"), bulk(s.pattern), channel, message))
			receivers++
		}
	}
	return integer(receivers)
}

func pubsub(c *Conn, args []string) resp.Value {
	var items []resp.Value
	switch strings.ToLower(args[1]) {
	case "numsub":
		for _, channel := range args[2:] {
			items = append(items, bulk(channel), integer(len(c.server.channels[channel])))
		}
	case "channels":
		for _, channel := range slices.Sorted(maps.Keys(c.server.channels)) {
			if len(args) == 2 || matchGlob(args[2], channel) {
				items = append(items, bulk(channel))
			}
		}
	default:
		return lacksSubcommand(args)
	}
	return array(items...)
}
