package rig

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/lockrig/lockrig/history"
)

// buyOf is a buy that sends these commands, in which KEY stands for key. A SET makes its key, and a DEL deletes it.
func buyOf(key string, commands ...string) *history.History {
	h := &history.History{}
	for i, text := range commands {
		text = strings.ReplaceAll(text, "KEY", key)
		d := history.Detail{ID: i + 1, Client: "A", Nth: 1, Node: 1, Sent: time.Duration(i + 1), Text: text}
		h.Events = append(h.Events, history.Event{F: history.Command, Detail: new(d)})
		words := strings.Fields(text)
		if d.RedisKey, d.Change = words[1], map[string]history.Change{"SET": history.Created, "DEL": history.Deleted}[words[0]]; d.Change != "" {
			h.Events = append(h.Events, history.Event{F: history.KeyChange, TTL: 30 * time.Second, Detail: &d})
		}
	}
	return h
}

func TestALocksKeyIsLearntWhateverItsShape(t *testing.T) {
	for _, names := range [][3]string{
		{"lock:1000000001", "lock:1000000014", "lock:1000000099"},
		{"checkout", "checkout", "checkout"},
		{"lock:shard:3", "lock:shard:12", "lock:shard:7"},
		{"9e107d9d372bb6826bd81d3542a419d6", "e4d909c290d0fb1ca068ffaddf22cbd0", "d41d8cd98f00b204e9800998ecf8427e"},
		{"shop:MTAwMQ==:lock", "shop:Zm9v+g==:lock", "shop:YmFy/w==:lock"},
	} {
		buy := func(key string) *history.History {
			return buyOf(key, "GET cache:page", "SET cache:page x NX", "SET KEY token NX PX 30000", "SET stock:left 0", "DEL KEY", "DEL cache:page")
		}
		keys, lease := learnKeys([]*history.History{buy(names[0]), buy(names[1])})
		assert.True(t, keys.has(names[2]), "%v does not fit %s", keys, names[2])
		assert.False(t, keys.has("cache:page") || keys.has("stock:left"), "%v fits too much", keys)
		assert.Equal(t, 30*time.Second, lease)
	}
}

func TestAKeyThatStaysIsNoLock(t *testing.T) {
	keys, lease := learnKeys([]*history.History{buyOf("order:1000000001", "SET KEY 1 NX"), buyOf("order:1000000002", "SET KEY 1 NX")})
	assert.Empty(t, keys)
	assert.Zero(t, lease)
}
