package proxy

import (
	"bytes"
	"io"
	"net"
	"os"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const patience = 30 * time.Second

var hold = Toxic{Type: "latency", Attributes: map[string]any{"latency": time.Hour.Milliseconds()}}

// startEcho starts a server that sends its name, and then whatever it receives.
func startEcho(t testing.TB, name string) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer func() { _ = conn.Close() }()
				_, _ = io.WriteString(conn, name)
				// The wrappers keep io.Copy from splicing through pipes, which Go keeps open.
				_, _ = io.Copy(struct{ io.Writer }{conn}, struct{ io.Reader }{conn})
			}()
		}
	}()
	return listener.Addr().String()
}

func open(t *testing.T, p *Proxies, upstream string) *Link {
	t.Helper()
	link, err := p.Open(upstream)
	require.NoError(t, err)
	return link
}

func dial(t *testing.T, link *Link) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", link.Addr())
	require.NoError(t, err)
	require.NoError(t, conn.SetDeadline(time.Now().Add(patience)))
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// reach dials, and checks which server answers.
func reach(t *testing.T, link *Link, name string) net.Conn {
	t.Helper()
	conn := dial(t, link)
	expect(t, conn, name)
	return conn
}

func say(t *testing.T, conn net.Conn, text string) {
	t.Helper()
	_, err := io.WriteString(conn, text)
	require.NoError(t, err)
}

func expect(t *testing.T, conn net.Conn, text string) {
	t.Helper()
	got := make([]byte, len(text))
	_, err := io.ReadFull(conn, got)
	require.NoError(t, err)
	require.Equal(t, text, string(got))
}

// expectEnd checks that the connection ends after exactly this text.
func expectEnd(t *testing.T, conn net.Conn, text string) {
	t.Helper()
	got, err := io.ReadAll(conn)
	require.NotErrorIs(t, err, os.ErrDeadlineExceeded)
	require.Equal(t, text, string(got))
}

func expectSilence(t *testing.T, conn net.Conn) {
	t.Helper()
	require.NoError(t, conn.SetReadDeadline(time.Now().Add(30*time.Millisecond)))
	_, err := conn.Read(make([]byte, 1))
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)
	require.NoError(t, conn.SetReadDeadline(time.Now().Add(patience)))
}

func add(t *testing.T, link *Link, toxic Toxic) func() error {
	t.Helper()
	remove, err := link.Add(toxic)
	require.NoError(t, err)
	return remove
}

// onBoth runs a test on a link to the server "a", through each kind of toxiproxy.
func onBoth(t *testing.T, test func(*testing.T, *Link)) {
	kinds := map[string]func(*testing.T) *Proxies{
		"embedded": func(*testing.T) *Proxies { return Embedded() },
		"remote":   func(t *testing.T) *Proxies { return remoteAt(t, startAPI(t).url) },
	}
	for name, start := range kinds {
		t.Run(name, func(t *testing.T) {
			p := start(t)
			defer func() { assert.NoError(t, p.Close()) }()
			test(t, open(t, p, startEcho(t, "a")))
		})
	}
}

func TestLatencyHoldsUntilRemoved(t *testing.T) {
	onBoth(t, func(t *testing.T, link *Link) {
		assert.Regexp(t, `^127\.0\.0\.1:`, link.Addr())
		old := reach(t, link, "a")
		remove := add(t, link, hold)
		young := reach(t, link, "a") // the other direction is free
		say(t, old, "one")
		say(t, young, "two")
		expectSilence(t, old)
		expectSilence(t, young)
		require.NoError(t, remove())
		require.NoError(t, remove())
		expect(t, old, "one")
		expect(t, young, "two")
	})
}

func TestTimeoutDropsAndThenCloses(t *testing.T) {
	onBoth(t, func(t *testing.T, link *Link) {
		conn := reach(t, link, "a")
		remove := add(t, link, Toxic{Type: "timeout", Downstream: true})
		say(t, conn, "lost")
		expectSilence(t, conn)
		require.NoError(t, remove())
		expectEnd(t, conn, "")
		reach(t, link, "a")
	})
}

func TestToxicsThatCut(t *testing.T) {
	for want, toxic := range map[string]Toxic{
		"":    {Type: "reset_peer"},
		"abc": {Type: "limit_data", Downstream: true, Attributes: map[string]any{"bytes": 3}},
	} {
		t.Run(toxic.Type, func(t *testing.T) {
			onBoth(t, func(t *testing.T, link *Link) {
				conn := reach(t, link, "a")
				add(t, link, toxic)
				say(t, conn, "abcdef")
				expectEnd(t, conn, want)
			})
		})
	}
}

func TestToxicsThatSlowKeepTheBytes(t *testing.T) {
	onBoth(t, func(t *testing.T, link *Link) {
		conn := reach(t, link, "a")
		add(t, link, Toxic{Type: "slicer", Attributes: map[string]any{"average_size": 2, "size_variation": 1}})
		add(t, link, Toxic{Type: "bandwidth", Attributes: map[string]any{"rate": 100}})
		add(t, link, Toxic{Type: "slow_close", Attributes: map[string]any{"delay": 1}})
		say(t, conn, "in good order")
		expect(t, conn, "in good order")
	})
}

func TestDownLosesHeldBytesAndKeepsThePort(t *testing.T) {
	onBoth(t, func(t *testing.T, link *Link) {
		conn := reach(t, link, "a")
		remove := add(t, link, hold)
		say(t, conn, "held")
		require.NoError(t, link.SetDown(true))
		expectEnd(t, conn, "")
		expectEnd(t, dial(t, link), "")
		require.NoError(t, link.Retarget(startEcho(t, "b")))
		expectEnd(t, dial(t, link), "")

		require.NoError(t, link.SetDown(false))
		conn = reach(t, link, "b")
		require.NoError(t, link.SetDown(false))
		say(t, conn, "still held")
		expectSilence(t, conn)
		require.NoError(t, remove())
		expect(t, conn, "still held")
	})
}

func TestRetargetAndCloseCut(t *testing.T) {
	onBoth(t, func(t *testing.T, link *Link) {
		conn := reach(t, link, "a")
		require.NoError(t, link.Retarget(startEcho(t, "b")))
		expectEnd(t, conn, "")

		conn = reach(t, link, "b")
		remove := add(t, link, hold)
		say(t, conn, "held")
		require.NoError(t, link.Close())
		expectEnd(t, conn, "")
		assert.NoError(t, link.Close())
		assert.NoError(t, remove())
		assert.ErrorIs(t, link.SetDown(true), net.ErrClosed)
	})
}

func TestBadToxicsAreRefused(t *testing.T) {
	onBoth(t, func(t *testing.T, link *Link) {
		for want, toxic := range map[string]Toxic{
			"no such toxic": {Type: "fog"},
			"delay":         {Type: "latency", Attributes: map[string]any{"delay": 1}},
			"average_size":  {Type: "slicer"},
			"rate":          {Type: "bandwidth", Attributes: map[string]any{"rate": -1}},
		} {
			_, err := link.Add(toxic)
			assert.ErrorContains(t, err, want)
		}
	})
}

func TestRemovedToxicMeetsNoLaterBytes(t *testing.T) {
	p := Embedded()
	defer func() { assert.NoError(t, p.Close()) }()
	link := open(t, p, startEcho(t, "a"))
	conn := reach(t, link, "a")
	for range 50 {
		remove := add(t, link, Toxic{Type: "reset_peer"})
		runtime.Gosched()
		require.NoError(t, remove())
		say(t, conn, "x")
		expect(t, conn, "x")
	}
}

func TestNewToxicLeavesHeldBytesAlone(t *testing.T) {
	p := Embedded()
	defer func() { assert.NoError(t, p.Close()) }()
	link := open(t, p, startEcho(t, "a"))
	conn := reach(t, link, "a")
	remove := add(t, link, hold)
	say(t, conn, "held")
	expectSilence(t, conn)
	add(t, link, Toxic{Type: "slow_close"})
	expectSilence(t, conn)
	require.NoError(t, remove())
	expect(t, conn, "held")
}

func TestOpenAfterClose(t *testing.T) {
	p := Embedded()
	require.NoError(t, p.Close())
	_, err := p.Open(startEcho(t, "a"))
	assert.ErrorIs(t, err, net.ErrClosed)
}

// churn floods a link without reading, changes its toxics meanwhile, and closes it with some attached.
func churn(t *testing.T, p *Proxies, upstream string, round int) {
	menu := []Toxic{
		hold,
		{Type: "timeout"},
		{Type: "reset_peer", Attributes: map[string]any{"timeout": 5}},
		{Type: "slicer", Attributes: map[string]any{"average_size": 512, "delay": 10}},
		{Type: "bandwidth", Attributes: map[string]any{"rate": 1}},
		{Type: "slow_close", Attributes: map[string]any{"delay": time.Hour.Milliseconds()}},
		{Type: "limit_data", Attributes: map[string]any{"bytes": 100}},
	}
	link, err := p.Open(upstream)
	if !assert.NoError(t, err) {
		return
	}
	defer func() { assert.NoError(t, link.Close()) }()
	conn, err := net.Dial("tcp", link.Addr())
	if !assert.NoError(t, err) {
		return
	}
	defer func() { _ = conn.Close() }()
	_, _ = conn.Read(make([]byte, 1))
	for i := range 4 {
		toxic := menu[(round+i*(round/7))%len(menu)]
		toxic.Downstream = round>>i&1 == 1
		remove, err := link.Add(toxic)
		if !assert.NoError(t, err) {
			return
		}
		_, _ = conn.Write(bytes.Repeat([]byte{'x'}, 2000))
		runtime.Gosched()
		if (round+i)%3 == 0 {
			assert.NoError(t, remove())
		}
	}
}

func TestChurnLeaksNothing(t *testing.T) {
	upstream := startEcho(t, "a")
	descriptors := func() int {
		open, _ := os.ReadDir("/dev/fd")
		return len(open)
	}
	goroutines, files := runtime.NumGoroutine(), descriptors()
	p := Embedded()
	var workers sync.WaitGroup
	for worker := range 8 {
		workers.Go(func() {
			for round := range 50 {
				churn(t, p, upstream, worker*50+round)
			}
		})
	}
	workers.Wait()
	assert.EventuallyWithT(t, func(t *assert.CollectT) {
		assert.LessOrEqual(t, runtime.NumGoroutine(), goroutines+1) // this check has one
		assert.LessOrEqual(t, descriptors(), files)
	}, patience, 10*time.Millisecond)
}

func BenchmarkOpenAndClose(b *testing.B) {
	p, upstream := Embedded(), startEcho(b, "a")
	for b.Loop() {
		link, err := p.Open(upstream)
		require.NoError(b, err)
		require.NoError(b, link.Close())
	}
}
