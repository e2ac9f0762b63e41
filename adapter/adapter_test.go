package adapter

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockrig/lockrig/lock"
)

// fakeLocker grants every name but "busy" and "broken", and loses its leases when it is closed.
type fakeLocker struct {
	env  lock.Env
	lost chan struct{}
}

func (l *fakeLocker) TryAcquire(_ context.Context, name string) (lock.Lease, error) {
	switch name {
	case "busy":
		return nil, fmt.Errorf("wrapped: %w", lock.ErrBusy)
	case "broken":
		return nil, errors.New("connection reset")
	case "bare":
		return bareLease{}, nil
	}
	return &fullLease{until: time.UnixMilli(5000).Add(900 * time.Microsecond), lost: l.lost}, nil
}

func (l *fakeLocker) Acquire(ctx context.Context, _ string) (lock.Lease, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

func (l *fakeLocker) TTL() time.Duration { return 2 * l.env.TTL }

func (l *fakeLocker) Close() error {
	close(l.lost)
	return nil
}

type bareLease struct{}

func (bareLease) Release(context.Context) error { return lock.ErrNotHeld }

type fullLease struct {
	until time.Time
	lost  chan struct{}
}

func (l *fullLease) Release(context.Context) error { return nil }
func (l *fullLease) Until() time.Time              { return l.until }
func (l *fullLease) Fence() int64                  { return 7 }
func (l *fullLease) Lost() <-chan struct{}         { return l.lost }

func (l *fullLease) Extend(context.Context) error {
	l.until = l.until.Add(time.Second)
	return nil
}

// A conversation is the harness's side of a served fakeLocker.
type conversation struct {
	t        *testing.T
	requests io.Writer
	answers  *bufio.Scanner
	locker   *fakeLocker
}

func converse(t *testing.T) *conversation {
	return converseAs(t, func(l *fakeLocker) lock.Locker { return l }, Extend, Lost)
}

func converseAs(t *testing.T, wrap func(*fakeLocker) lock.Locker, can ...Ability) *conversation {
	in, requests := io.Pipe()
	answers, out := io.Pipe()
	c := &conversation{t: t, requests: requests, answers: bufio.NewScanner(answers)}
	s := &server{name: "fake 1.0", can: can, out: json.NewEncoder(out)}
	s.factory = func(env lock.Env) (lock.Locker, error) {
		if len(env.Nodes) > 1 {
			return nil, errors.New("one node only")
		}
		c.locker = &fakeLocker{env: env, lost: make(chan struct{})}
		return wrap(c.locker), nil
	}
	served := make(chan error)
	go func() { served <- s.serve(in) }()
	t.Cleanup(func() {
		require.NoError(t, requests.Close())
		assert.NoError(t, <-served)
	})
	return c
}

func (c *conversation) expect(line string) {
	c.t.Helper()
	require.True(c.t, c.answers.Scan())
	assert.JSONEq(c.t, line, c.answers.Text())
}

func (c *conversation) tell(line string) {
	c.t.Helper()
	_, err := io.WriteString(c.requests, "\n"+line+"\n")
	require.NoError(c.t, err)
}

// ask takes the fields of a request and of its answer, without the id.
func (c *conversation) ask(request, answer string) {
	c.t.Helper()
	c.tell(`{"id":4,` + request + `}`)
	c.expect(`{"id":4,` + answer + `}`)
}

func (c *conversation) init(addr string) {
	c.t.Helper()
	c.ask(`"op":"init","protocol":1,"nodes":["redis://`+addr+`"],"ttl_ms":250,"new":true`,
		`"result":"ok","name":"fake 1.0","can":["extend","lost","wait"],"ttl_ms":500`)
}

func TestLockCallsBecomeAnswers(t *testing.T) {
	c := converse(t)
	c.init("127.0.0.1:1")
	c.ask(`"op":"acquire","name":"full","lease":"A"`, `"result":"ok","until_ms":5000,"fence":7`)
	c.ask(`"op":"extend","lease":"A"`, `"result":"ok","until_ms":6000,"fence":7`)
	c.ask(`"op":"release","lease":"A"`, `"result":"ok"`)
	c.ask(`"op":"release","lease":"A"`, `"result":"unknown","error":"no lease \"A\""`)

	c.ask(`"op":"acquire","name":"bare","lease":"B"`, `"result":"ok"`)
	c.ask(`"op":"extend","lease":"B"`, `"result":"unknown","error":"no lease \"B\" that can be extended"`)
	c.ask(`"op":"release","lease":"B"`, `"result":"refused"`)

	c.ask(`"op":"acquire","name":"busy","lease":"C"`, `"result":"refused"`)
	c.ask(`"op":"acquire","name":"full","lease":"D","wait_ms":1`, `"result":"refused"`)
	c.ask(`"op":"acquire","name":"broken","lease":"E"`, `"result":"unknown","error":"connection reset"`)
	c.ask(`"op":"cancel"`, `"result":"unknown","error":"no such op: \"cancel\""`)
}

func TestABadInitIsExplained(t *testing.T) {
	c := converse(t)
	for request, reason := range map[string]string{
		`"protocol":2`: "this adapter speaks protocol 1, not 2",
		`"protocol":1`: "init needs nodes and ttl_ms",
		`"protocol":1,"ttl_ms":1,"nodes":["redis://:secret@127.0.0.1:x"]`:               "node 1 is not a Redis URL",
		`"protocol":1,"ttl_ms":1,"nodes":["redis://127.0.0.1:1","redis://127.0.0.1:2"]`: "one node only",
	} {
		c.ask(`"op":"init",`+request, `"result":"unknown","error":"`+reason+`"`)
		c.ask(`"op":"acquire","name":"full","lease":"A"`, `"result":"unknown","error":"init must come first"`)
	}
}

func TestALossIsAnnounced(t *testing.T) {
	c := converse(t)
	c.init("127.0.0.1:1")
	c.ask(`"op":"acquire","name":"full","lease":"A"`, `"result":"ok","until_ms":5000,"fence":7`)
	c.locker.lost <- struct{}{}
	c.expect(`{"event":"lost","lease":"A"}`)
}

func TestInitCutsOffTheOldLocker(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer func() { _ = listener.Close() }()
	c := converse(t)
	c.init(listener.Addr().String())
	old := c.locker
	conn, err := old.env.Nodes[0].Options.Dialer(t.Context(), "tcp", "ignored")
	require.NoError(t, err)
	c.ask(`"op":"acquire","name":"full","lease":"A"`, `"result":"ok","until_ms":5000,"fence":7`)

	c.init(listener.Addr().String())
	<-old.lost
	_, err = conn.Read(make([]byte, 1))
	assert.ErrorIs(t, err, net.ErrClosed)
	_, err = old.env.Nodes[0].Dial(t.Context(), "tcp", "ignored")
	assert.ErrorIs(t, err, net.ErrClosed)
	c.ask(`"op":"release","lease":"A"`, `"result":"unknown","error":"no lease \"A\""`)
}

// A kindLocker has every optional method. Its errors say which of its lockers was asked.
type kindLocker struct {
	*fakeLocker
	path string
}

func (l kindLocker) Permits() int                   { return 3 }
func (l kindLocker) Shared() lock.Locker            { return kindLocker{l.fakeLocker, l.path + " shared"} }
func (l kindLocker) Thread(name string) lock.Locker { return kindLocker{l.fakeLocker, name} }

func (l kindLocker) TryAcquire(context.Context, string) (lock.Lease, error) {
	return nil, errors.New(l.path)
}

func converseWithEverything(t *testing.T, servers string) *conversation {
	c := converseAs(t, func(l *fakeLocker) lock.Locker { return kindLocker{fakeLocker: l} }, Threads, Cancel, Clock, Reenter)
	c.ask(`"op":"init","protocol":1,"ttl_ms":250,`+servers,
		`"result":"ok","name":"fake 1.0","can":["threads","cancel","clock","reenter","wait","shared"],"ttl_ms":500,"permits":3`)
	return c
}

func TestThreadsOverlapAndACallCanBeCancelled(t *testing.T) {
	c := converseWithEverything(t, `"nodes":["redis://127.0.0.1:1"]`)
	c.tell(`{"id":2,"op":"acquire","name":"a","lease":"A","wait_ms":600000,"thread":"one"}`)
	c.ask(`"op":"acquire","name":"a","lease":"B","thread":"two"`, `"result":"unknown","error":"two"`)
	c.tell(`{"event":"cancel","id":4}`)
	c.ask(`"op":"acquire","name":"a","lease":"C","thread":"two","mode":"shared"`, `"result":"unknown","error":"two shared"`)
	c.ask(`"op":"acquire","name":"a","lease":"D","thread":"two","mode":"intent"`, `"result":"unknown","error":"no such mode: \"intent\""`)
	c.tell(`{"event":"cancel","id":2}`)
	c.expect(`{"id":2,"result":"unknown","error":"context canceled"}`)
}

func TestTheClockIsOffset(t *testing.T) {
	c := converseWithEverything(t, `"nodes":["redis://127.0.0.1:1"]`)
	assert.WithinDuration(t, time.Now(), c.locker.env.Now(), time.Minute)
	c.ask(`"op":"clock","offset_ms":-3600000`, `"result":"ok"`)
	assert.WithinDuration(t, time.Now().Add(-time.Hour), c.locker.env.Now(), time.Minute)
}

func TestSentinelsOrAClusterTakeThePlaceOfNodes(t *testing.T) {
	env := converseWithEverything(t, `"nodes":[],"sentinel":{"addrs":["127.0.0.1:1"],"master":"m"}`).locker.env
	assert.Equal(t, []string{"127.0.0.1:1"}, env.Sentinel.SentinelAddrs)
	assert.Equal(t, "m", env.Sentinel.MasterName)
	env = converseWithEverything(t, `"nodes":[],"cluster":{"addrs":["127.0.0.1:2"]}`).locker.env
	assert.Equal(t, []string{"127.0.0.1:2"}, env.Cluster.Addrs)
}

func TestInputThatIsNotTheProtocolEndsTheAdapter(t *testing.T) {
	assert.ErrorContains(t, new(server).serve(strings.NewReader("hello\n")), "reading a request")
	assert.ErrorIs(t, new(server).serve(strings.NewReader(strings.Repeat("x", 1<<17))), bufio.ErrTooLong)
}
