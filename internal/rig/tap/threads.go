package tap

import (
	"slices"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/nemesis"
)

// A Thread makes calls over its [Client]'s connections, which it may share with others.
type Thread struct {
	client *Client
	name   string
	calls  map[nemesis.Call]int
	// renewal stands for whatever the lock sends between calls.
	renewal *call
}

type call struct {
	thread     *Thread
	kind       nemesis.Call
	nth        int
	key, lease string
	// sent counts the call's commands to each node, and open those that it still waits for.
	sent, open map[int]int
}

// Thread returns the thread of that name, which it adds if need be.
func (c *Client) Thread(name string) *Thread {
	if c.threads[name] == nil {
		t := &Thread{client: c, name: name, calls: map[nemesis.Call]int{}}
		t.renewal, c.threads[name] = t.newCall(nemesis.Renew, "", ""), t
	}
	return c.threads[name]
}

func (t *Thread) newCall(kind nemesis.Call, key, lease string) *call {
	t.calls[kind]++
	return &call{thread: t, kind: kind, nth: t.calls[kind], key: key, lease: lease, sent: map[int]int{}, open: map[int]int{}}
}

// Begin says that the thread is in a new call, until End.
func (t *Thread) Begin(kind nemesis.Call, key, lease string) {
	t.End()
	t.client.inFlight = append(t.client.inFlight, t.newCall(kind, key, lease))
	if kind == nemesis.Acquire {
		t.renewal.key, t.renewal.lease = key, lease
	}
}

// End says that the call has returned.
func (t *Thread) End() {
	t.client.inFlight = slices.DeleteFunc(t.client.inFlight, func(c *call) bool { return c.thread == t })
}

// Granted makes what is sent between calls this thread's.
func (t *Thread) Granted() { t.client.holder = t }

// callTo is the call that sends a command to a node now. Among several it
// guesses the newest that is not waiting for an answer.
func (c *Client) callTo(node int) (sender *call, guessed bool) {
	reaches := func(other *call) bool { return other.kind.AtStore() == (node == history.Store) }
	for _, candidate := range c.inFlight {
		if reaches(candidate) && (sender == nil || candidate.open[node] <= sender.open[node]) {
			sender = candidate
		}
	}
	if sender == nil {
		return c.holder.renewal, false
	}
	return sender, slices.ContainsFunc(c.inFlight, func(other *call) bool {
		// If a release that awaits its answer sends more, that is about a key which nobody counts on.
		return other != sender && reaches(other) && (other.kind != nemesis.Release || other.open[node] == 0)
	})
}
