package witness

import (
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockrig/lockrig/internal/redis/monitor"
	"github.com/lockrig/lockrig/internal/redis/resp"
)

// The tests against real servers are in internal/engine/server. These cover what no one server does.

func TestMonitorAttribution(t *testing.T) {
	// A step is an event, "key:name", or the command that is the last step.
	for name, c := range map[string]struct {
		steps         []string
		nobodys, owns []Change
	}{
		"expire before set": {
			steps: []string{"a:expire", "a:set", "MSETEX 1 a EX PX 50"},
			owns:  []Change{{"a", Wrote, 50 * time.Millisecond}},
		},
		"an operand that looks like an option": {
			steps: []string{"k:overwritten", "k:set", "SET k v IFEQ KEEPTTL"},
			owns:  []Change{{"k", Wrote, 0}},
		},
		"a deadline in the past": {
			steps: []string{"k:set", "k:expire", "SET k v PXAT 1"},
			owns:  []Change{{"k", Wrote, time.Millisecond}},
		},
		"restore": {
			steps: []string{"k:restore", "RESTORE k 70 dump"},
			owns:  []Change{{"k", Wrote, 70 * time.Millisecond}},
		},
		"expired on the way": {
			steps:   []string{"k:expired", "k:new", "k:set", "SETNX k v"},
			nobodys: []Change{{"k", Expired, 0}},
			owns:    []Change{{"k", Wrote, 0}},
		},
		"Valkey is told to expire a key now": {
			steps: []string{"k:expired", "PEXPIRE k 0"},
			owns:  []Change{{"k", Deleted, 0}},
		},
		"expired before it could be prolonged": {
			steps:   []string{"k:expired", "PEXPIRE k 1"},
			nobodys: []Change{{"k", Expired, 0}},
		},
		"the last field of a hash expires": {
			steps:   []string{"h:hexpired", "h:del", "DEL h"},
			nobodys: []Change{{"h", Expired, 0}},
		},
		"another key": {
			steps:   []string{"other:del", "k:del", "DEL k"},
			nobodys: []Change{{"other", Deleted, 0}},
			owns:    []Change{{"k", Deleted, 0}},
		},
		"a blocked move is served": {
			steps:   []string{"to:lpush", "from:lpop", "from:del", "to:del", "DEL from to"},
			nobodys: []Change{{"to", Wrote, KeepsTTL}, {"from", Deleted, 0}},
			owns:    []Change{{"to", Deleted, 0}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			byPeer := map[string][]Change{}
			a := newAttributor(0, func(o Observation) { byPeer[o.Peer] = append(byPeer[o.Peer], o.Changes...) })
			for _, step := range c.steps {
				if key, event, ok := strings.Cut(step, ":"); ok {
					a.event(dbKey{name: key}, event)
				} else {
					a.command(monitor.Line{At: time.Unix(100, 0), Peer: "me", Args: strings.Fields(step)})
				}
			}
			assert.Equal(t, c.nobodys, byPeer[""])
			assert.Equal(t, c.owns, byPeer["me"])
		})
	}
}

// fakeMonitorServer accepts a Monitor's handshake and syncs. The test writes the rest to the second connection.
func fakeMonitorServer(t *testing.T) (client, server net.Conn) {
	client, server = net.Pipe()
	t.Cleanup(func() { _ = server.Close() })
	go func() {
		buf := make([]byte, 512)
		for {
			if _, err := server.Read(buf); err != nil {
				return
			}
			_, _ = io.WriteString(server, "$2\r\nOK\r\n")
		}
	}()
	return client, server
}

func monitorEventText(key, name string) string {
	push := resp.AppendCommand(nil, "pmessage", "__keyspace@0__:*", "__keyspace@0__:"+key, name)
	return ">" + string(push[1:])
}

func TestMonitorGoesBlindOnAnotherOrder(t *testing.T) {
	for _, eventsFirst := range []bool{true, false} {
		client, server := fakeMonitorServer(t)
		show := func(peer string, args []string, events string) {
			line := fmt.Sprintf("+1.0 [0 %s] %s\r\n", peer, strings.Trim(fmt.Sprintf("%q", args), "[]"))
			if eventsFirst {
				line, events = events, line
			}
			_, _ = io.WriteString(server, line+events)
		}
		err := CheckOrder(t.Context(), client, 0, "lockrig:probe", func(args ...string) (resp.Value, error) {
			switch key := args[1]; {
			case args[0] == "EVAL":
				show("me", args, "")
				show("lua", []string{"PEXPIRE", args[3], "300000"}, monitorEventText(args[3], "expire"))
			case args[0] == "DEL":
				show("me", args, monitorEventText(key, "del"))
			case args[len(args)-1] == "NX":
				show("me", args, "")
			default:
				show("me", args, monitorEventText(key, "set")+monitorEventText(key, "expire"))
			}
			return resp.Value{}, nil
		})
		if eventsFirst {
			assert.NoError(t, err)
		} else {
			assert.ErrorAs(t, err, new(*BlindError))
		}
	}
}

func TestMonitorIsLostOnNonsense(t *testing.T) {
	client, server := fakeMonitorServer(t)
	lost := make(chan error, 1)
	m, err := StartMonitor(t.Context(), client, 0, func(Observation) {}, func(err error) { lost <- err })
	require.NoError(t, err)
	_, _ = io.WriteString(server, "+what is this\r\n")
	assert.ErrorIs(t, <-lost, monitor.ErrLine)
	assert.ErrorIs(t, m.Sync(t.Context()), monitor.ErrLine)
}

// BenchmarkMonitorStep is lockrig's own share of watching one SET with a TTL.
func BenchmarkMonitorStep(b *testing.B) {
	stream := []byte(monitorEventText("lock:tickets", "set") + monitorEventText("lock:tickets", "expire") +
		`+1700000000.000001 [0 127.0.0.1:50000] "SET" "lock:tickets" "0b9f1c1e-7d0c-4a3b-9d55-2f0a6c1e8b77" "NX" "PX" "250"` + "\r\n")
	m, steps := &Monitor{}, newAttributor(0, func(Observation) {})
	for b.Loop() {
		for m.unread = stream; len(m.unread) > 0; {
			if err := m.step(steps); err != nil {
				b.Fatal(err)
			}
		}
	}
}
