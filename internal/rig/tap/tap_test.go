package tap

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/redis/embedded"
	"github.com/lockrig/lockrig/internal/redis/resp"
	"github.com/lockrig/lockrig/internal/rig/inject"
	"github.com/lockrig/lockrig/internal/rig/loop"
	"github.com/lockrig/lockrig/nemesis"
)

// A buffer is one side of a connection that keeps what it is given.
type buffer struct {
	frames [][]byte
	ended  string
}

func (b *buffer) Write(frame []byte) { b.frames = append(b.frames, frame) }
func (b *buffer) Close()             { b.ended = "closed" }
func (b *buffer) Reset()             { b.ended = "reset" }

// A fixture is one connection of a client that is acquiring, through a tap, to an embedded server.
type fixture struct {
	tap               *Tap
	server            *embedded.Server
	serverConn        *embedded.Conn
	client, upstream  buffer
	requests, replies Conn
	events            []history.Event
	failure           error
	// fault is applied to the command whose text starts with target.
	target string
	fault  func(inject.Request)
}

// newFixture holds the loop's lock throughout, so that no timer fires.
func newFixture(t *testing.T, route Route) *fixture {
	f := &fixture{server: embedded.New(embedded.Options{})}
	l := loop.Start(nil)
	l.Lock()
	t.Cleanup(func() { l.Unlock(); l.Stop(); f.server.Close() })
	f.tap = New(Config{
		Loop: l, Record: func(e history.Event) { f.events = append(f.events, e) },
		Refused: func([]string, string) {}, Fail: func(err error) { f.failure = err },
		Intercept: func(r inject.Request) {
			if f.fault != nil && strings.HasPrefix(r.Event().Detail.Text, f.target) {
				f.fault(r)
			}
		},
	})
	route.Node, route.Connect = 1, func(replies Conn) Conn {
		f.replies = replies
		f.serverConn = f.server.Connect(replies.Write, func() {})
		return &f.upstream
	}
	c := f.tap.Client("A")
	c.Thread("A").Begin(nemesis.Acquire, "k", "A1")
	f.requests = c.Accept(route, &f.client)
	f.serve()
	return f
}

// write pipelines commands, which are set apart by commas.
func (f *fixture) write(commands string) {
	var b []byte
	for command := range strings.SplitSeq(commands, ",") {
		b = resp.AppendCommand(b, strings.Fields(command)...)
	}
	f.requests.Write(b)
}

func (f *fixture) serve() {
	requests := bytes.Join(f.upstream.frames, nil)
	f.upstream.frames = nil
	f.serverConn.Feed(requests)
}

func (f *fixture) heard() string {
	var briefs []string
	for _, frame := range f.client.frames {
		briefs = append(briefs, resp.Brief(frame))
	}
	return strings.Join(briefs, ", ")
}

func (f *fixture) recorded() string {
	var lines []string
	for _, e := range f.events {
		name, _, _ := strings.Cut(e.Detail.Text, " ")
		lines = append(lines, fmt.Sprint(e.Detail.Position, " ", name, " ", e.Type))
	}
	return strings.Join(lines, ", ")
}

func TestWhatEachFaultDoesToAPipeline(t *testing.T) {
	const transaction = "WATCH k, MULTI, SET k v, EXEC"
	refuse := func(r inject.Request) { assert.Equal(t, Refusable(r.Event().Detail.Text), r.Refuse("BUSY")) }
	for name, c := range map[string]struct {
		commands, target string
		fault            func(inject.Request)
		heard, recorded  string
		stored           bool
		ended            string
	}{
		"none":          {"SET k v, GET k", "", nil, `OK, "v"`, "1 SET ok, 2 GET ok", true, ""},
		"dropped":       {"SET k v, GET k", "SET", inject.Request.Drop, "", "1 SET info, 2 GET info", false, "closed"},
		"held":          {"GET k, SET k v, GET k", "SET", func(r inject.Request) { r.Hold() }, "(nil)", "1 GET ok", false, ""},
		"reply held":    {"SET k v, GET k", "SET", func(r inject.Request) { r.HoldReply() }, "", "", true, ""},
		"reply dropped": {"SET k v", "SET", inject.Request.DropReply, "", "1 SET info", true, "closed"},
		"refused":       {"SET k v, GET k", "SET", refuse, "BUSY, (nil)", "1 SET fail, 2 GET ok", false, ""},
		"an unknown script takes no position": {
			"EVALSHA abc 0, SET k v", "", nil, "NOSCRIPT No matching script. Please use EVAL., OK", "0 EVALSHA fail, 2 SET ok", true, "",
		},
		"WATCH is never refused": {transaction, "WATCH", refuse, "OK, OK, QUEUED, [OK]", "1 WATCH ok, 2 MULTI ok, 3 SET ok, 4 EXEC ok", true, ""},
		"MULTI is never refused": {transaction, "MULTI", refuse, "OK, OK, QUEUED, [OK]", "1 WATCH ok, 2 MULTI ok, 3 SET ok, 4 EXEC ok", true, ""},
		"a refusal spoils a transaction": {
			transaction, "SET", refuse, "OK, OK, BUSY, EXECABORT Transaction discarded because of previous errors.",
			"1 WATCH ok, 2 MULTI ok, 3 SET fail, 4 EXEC fail", false, "",
		},
		"a refused EXEC aborts": {
			transaction + ", GET k", "EXEC", refuse, "OK, OK, QUEUED, EXECABORT Transaction discarded because of: BUSY, (nil)",
			"1 WATCH ok, 2 MULTI ok, 3 SET ok, 4 EXEC fail, 5 GET ok", false, "",
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, Route{})
			f.target, f.fault = c.target, c.fault
			f.write(c.commands)
			f.serve()
			assert.Equal(t, c.heard, f.heard())
			assert.Equal(t, c.recorded, f.recorded())
			assert.Equal(t, c.ended, f.client.ended)
			value, _ := f.server.Do("GET", "k")
			assert.Equal(t, c.stored, !value.Null)
		})
	}
}

func TestWhatClientsSendOnConnectingIsSetAside(t *testing.T) {
	for client, greeting := range map[string]string{
		"Lettuce":    "HELLO 3 SETNAME app, SELECT 1, CLIENT SETINFO lib-name Lettuce, CLIENT MAINT_NOTIFICATIONS ON, COMMAND COUNT",
		"Jedis":      "AUTH secret, CLIENT SETINFO LIB-NAME jedis, PING",
		"node-redis": "CLIENT SETINFO LIB-VER 5, READONLY",
		"redis-py":   "HELLO 3, CLIENT SETINFO LIB-NAME redis-py, PING redis-py-health-check",
		"phpredis":   "ECHO phpredis:1:2, SELECT 0",
		"StackExchange.Redis": "HELLO 3, CLIENT ID, CONFIG GET databases, SENTINEL MASTERS, INFO replication, SET id replica-read-only PX 1 NX, " +
			"CLUSTER NODES, GET __Booksleeve_TieBreak, ECHO id, SUBSCRIBE __Booksleeve_MasterChanged, SUBSCRIBE AzureRedisEvents",
	} {
		t.Run(client, func(t *testing.T) {
			f := newFixture(t, Route{})
			f.write(greeting + ", SET k v")
			f.serve()
			assert.Equal(t, "1 SET ok", f.recorded())
			assert.Len(t, f.client.frames, strings.Count(greeting, ",")+2)
		})
	}
}

func TestClientReplyIsRefusedByName(t *testing.T) {
	f := newFixture(t, Route{})
	f.write("client reply skip, SET k v")
	f.serve()
	assert.ErrorContains(t, f.failure, "CLIENT REPLY")
	assert.Equal(t, "ERR lockrig does not support CLIENT REPLY, OK", f.heard())
}

func TestAConnectionEndsAsTheServersSideDid(t *testing.T) {
	for want, end := range map[string]func(Conn){"closed": Conn.Close, "reset": Reset} {
		f := newFixture(t, Route{})
		f.write("SET k v")
		end(f.replies)
		assert.Equal(t, want, f.client.ended)
		assert.Equal(t, "1 SET info", f.recorded())
	}
}

func TestEachScriptIsShownOnce(t *testing.T) {
	f := newFixture(t, Route{})
	f.tap.Remember([]string{"return(1)"})
	f.write(fmt.Sprintf("EVALSHA %s 0, EVALSHA %[1]s 0, EVAL return(2) 0, EVAL return(2) 0, SCRIPT LOAD return(3), EVALSHA %s 0", digest("return(1)"), digest("return(3)")))
	f.serve()
	var shown []string
	for _, e := range f.events {
		shown = append(shown, e.Detail.Script)
	}
	assert.Equal(t, []string{"return(1)", "", "return(2)", "", "return(3)"}, shown)
	assert.Equal(t, []string{"return(2)", "return(3)"}, f.tap.Scripts())
}

func TestOnlyRepliesThatTellAddressesAreRewritten(t *testing.T) {
	rewrite := func(frame []byte) []byte { return bytes.ReplaceAll(frame, []byte("theirs"), []byte("ours")) }
	for _, c := range []struct {
		sentinel                        bool
		command, reply, heard, recorded string
	}{
		{false, "GET k", "+theirs", "theirs", "1 GET ok"},
		{false, "GET k", "-MOVED 1 theirs", "MOVED 1 ours", "0 GET fail"},
		{false, "GET k", "-ASK 1 theirs", "ASK 1 ours", "0 GET fail"},
		{false, "cluster nodes", "+theirs", "ours", ""},
		{true, "SUBSCRIBE +switch-master", ">2\r\n+message\r\n+theirs", "[message, ours]", ""},
	} {
		f := newFixture(t, Route{Sentinel: c.sentinel, Rewrite: rewrite})
		f.write(c.command)
		f.replies.Write([]byte(c.reply + "\r\n"))
		require.Equal(t, c.heard, f.heard())
		assert.Equal(t, c.recorded, f.recorded())
	}
}
