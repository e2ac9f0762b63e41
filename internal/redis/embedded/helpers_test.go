package embedded

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockrig/lockrig/internal/redis/resp"
	"github.com/lockrig/lockrig/internal/rig/witness"
)

// A rig is a server in virtual time that notes what it observes.
type rig struct {
	*Server
	t        *testing.T
	observed []string
}

func withRig(t *testing.T, test func(r *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t}
		r.Server = New(Options{Observe: func(o witness.Observation) { r.observed = append(r.observed, describe(o)) }})
		defer r.Close()
		test(r)
	})
}

func describe(o witness.Observation) string {
	words := []string{o.Peer}
	if o.Args != nil {
		words = append(words, o.Args[0])
	}
	for _, change := range o.Changes {
		words = append(words, describeChange(change))
	}
	return strings.TrimSpace(strings.Join(words, " "))
}

func describeChange(c witness.Change) string {
	effect := [...]string{witness.Wrote: "wrote", witness.Retimed: "retimed", witness.Deleted: "deleted", witness.Expired: "expired"}[c.Effect]
	switch {
	case c.Effect == witness.Deleted || c.Effect == witness.Expired:
		return fmt.Sprintf("%s(%s)", effect, c.Key)
	case c.TTL == witness.KeepsTTL:
		return fmt.Sprintf("%s(%s,keep)", effect, c.Key)
	}
	return fmt.Sprintf("%s(%s,%s)", effect, c.Key, c.TTL)
}

// take empties a list that the server fills.
func (r *rig) take(list *[]string) []string {
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	taken := *list
	*list = nil
	return taken
}

// saw checks the observations since it was last called.
func (r *rig) saw(want ...string) {
	r.t.Helper()
	assert.Equal(r.t, want, r.take(&r.observed))
}

type testClient struct {
	*Conn
	rig      *rig
	received []string
}

const hungUp = "(hung up)"

func (r *rig) client() *testClient {
	c := &testClient{rig: r}
	c.Conn = r.Connect(func(frame []byte) {
		_, err := resp.Parse(frame)
		require.NoError(r.t, err)
		c.received = append(c.received, resp.Brief(frame))
	}, func() { c.received = append(c.received, hungUp) })
	return c
}

// ask sends inline commands and checks what comes back at once.
func (c *testClient) ask(commands string, want ...string) {
	c.rig.t.Helper()
	c.Feed([]byte(commands + "\n"))
	assert.Equal(c.rig.t, want, c.rig.take(&c.received), commands)
}

// got checks what has arrived since the last check.
func (c *testClient) got(want ...string) {
	c.rig.t.Helper()
	assert.Equal(c.rig.t, want, c.rig.take(&c.received))
}
