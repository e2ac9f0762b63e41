package embedded

import (
	"fmt"
	"math/rand/v2"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockrig/lockrig/internal/redis/resp"
)

// A twin is a connection to each server. The embedded one answers at once, and
// so says how many frames to expect from the real one.
type twin struct {
	t        *testing.T
	embedded *Conn
	frames   [][]byte
	real     net.Conn
	unread   []byte
	product  string // "redis" or "valkey"
}

func newTwin(t *testing.T, s *Server, addr string, protocol int) *twin {
	socket, err := net.Dial("tcp", addr)
	require.NoError(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	require.NoError(t, socket.SetDeadline(time.Now().Add(time.Minute)))
	tw := &twin{t: t, real: socket}
	tw.embedded = s.Connect(func(frame []byte) { tw.frames = append(tw.frames, frame) }, func() {})
	tw.send([]string{"HELLO", strconv.Itoa(protocol)})
	tw.product = tw.readReal().Items[1].Text
	tw.frames = nil
	return tw
}

func (tw *twin) send(commands ...[]string) {
	var request []byte
	for _, args := range commands {
		request = resp.AppendCommand(request, args...)
	}
	tw.embedded.Feed(request)
	_, err := tw.real.Write(request)
	require.NoError(tw.t, err)
}

func (tw *twin) readReal() resp.Value {
	for {
		n, err := resp.Frame(tw.unread)
		require.NoError(tw.t, err)
		if n > 0 {
			v, _ := resp.Parse(tw.unread[:n])
			tw.unread = tw.unread[n:]
			return v
		}
		buf := make([]byte, 4096)
		n, err = tw.real.Read(buf)
		require.NoError(tw.t, err)
		tw.unread = append(tw.unread, buf[:n]...)
	}
}

// compare checks the frames that have arrived since the last call.
func (tw *twin) compare(step []string) bool {
	same := true
	for _, frame := range tw.frames {
		got, _ := resp.Parse(frame)
		if want := tw.readReal(); !alike(want, got) {
			tw.t.Errorf("after %q\nRedis    %q\nembedded %q", step, resp.AppendValue(nil, want), frame)
			same = false
		}
	}
	tw.frames = nil
	return same
}

// errorTail is where an error was raised, or advice that Valkey leaves out.
var errorTail = regexp.MustCompile(` script: .*| Please use EVAL\.`)

// alike allows for the minute that a test may take.
func alike(a, b resp.Value) bool {
	if a.Kind != b.Kind || a.Null != b.Null || !slices.EqualFunc(a.Items, b.Items, alike) {
		return false
	}
	x, _ := strconv.Atoi(a.Text)
	y, _ := strconv.Atoi(b.Text)
	switch {
	case a.IsError():
		return errorTail.ReplaceAllString(a.Text, "") == errorTail.ReplaceAllString(b.Text, "")
	case a.Kind == resp.Integer && x > 3_000_000 && x < 1e12:
		return max(x-y, y-x) < 60_000
	case a.Kind == resp.Integer && x > 3000:
		return max(x-y, y-x) < 60
	}
	return a.Text == b.Text
}

func TestScriptsConvertAsRedisDoes(t *testing.T) {
	addr := startRedis(t)
	for _, protocol := range []int{2, 3} {
		tw := newTwin(t, New(Options{}), addr, protocol)
		for _, source := range conversions {
			step := []string{"EVAL", source, "0"}
			tw.send(step)
			tw.compare(step)
		}
	}
}

func TestEveryRedisCommandIsRunOrNamedAsLacking(t *testing.T) {
	tw := newTwin(t, New(Options{}), startRedis(t), 2)
	tw.send([]string{"COMMAND"})
	all := tw.readReal().Items
	require.NotEmpty(t, all)
	for _, description := range all {
		name, arity := description.Items[0].Text, description.Items[1].Text
		if cmd := commands[name]; cmd == nil {
			_, named := Unsupported(unknownCommand([]string{name}).Text)
			assert.True(t, named, name)
		} else if !strings.HasSuffix(name, "rank") { // Redis 7.2 gave these an option
			assert.Equal(t, arity, strconv.Itoa(cmd.arity), name)
		}
	}
}

func TestAnswersAsRedisDoes(t *testing.T) {
	all := slices.Concat(plainSteps, scriptSteps, scriptSteps, librarySteps(t))
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			newDuel(t, seed).play(all, 1500)
		})
	}
}

// A duel sends the same commands to both servers.
type duel struct {
	t                             *testing.T
	random                        *rand.Rand
	clients, waiters, subscribers []*twin
	witnesses                     witnesses
}

func newDuel(t *testing.T, seed uint64) *duel {
	d := &duel{t: t, random: rand.New(rand.NewPCG(seed, 0)), witnesses: witnesses{peers: map[string]string{}}}
	addr, s := startRedis(t), New(Options{Observe: d.witnesses.embedded.observe})
	t.Cleanup(s.Close)
	d.witnesses.start(t, addr)
	for _, group := range []*[]*twin{&d.clients, &d.waiters, &d.subscribers} {
		for _, protocol := range []int{2, 3} {
			tw := newTwin(t, s, addr, protocol)
			d.witnesses.peers[tw.real.LocalAddr().String()] = tw.embedded.Peer()
			*group = append(*group, tw)
		}
	}
	d.witnesses.valkey = d.clients[0].product == "valkey"
	return d
}

func (d *duel) play(all [][]string, count int) {
	for range count {
		switch roll, side := d.random.IntN(100), d.random.IntN(2); {
		case roll < 4:
			d.step(d.subscribers[side], d.draw(subscriberSteps))
		case roll < 8 && d.waiters[side].embedded.blocked == nil:
			// Redis reads both commands before it writes PONG, so by then the second has blocked.
			d.step(d.waiters[side], []string{"PING"}, d.draw(blockingSteps))
		case roll == 8 && d.clients[side].embedded.transaction == nil:
			d.letExpire(d.clients[side])
		default:
			d.step(d.clients[side], d.draw(all))
		}
	}
}

func (d *duel) draw(steps [][]string) []string {
	return fill(d.random, steps[d.random.IntN(len(steps))])
}

// letExpire compares only once both servers must have let the key go.
func (d *duel) letExpire(tw *twin) {
	name := d.draw(steps("$any"))[0]
	tw.send([]string{"PEXPIRE", name, "2"})
	require.True(d.t, tw.compare([]string{"PEXPIRE", name}))
	time.Sleep(4 * time.Millisecond)
	d.step(tw, []string{"EXISTS", name})
}

func (d *duel) step(sender *twin, commands ...[]string) {
	if name := commands[0][0]; d.witnesses.valkey && sender.embedded.transaction != nil && (name == "MULTI" || name == "WATCH") {
		return // Valkey abandons the transaction, and Redis does not
	}
	sender.send(commands...)
	for _, tw := range slices.Concat(d.clients, d.waiters, d.subscribers) {
		if !tw.compare(commands[len(commands)-1]) {
			d.t.FailNow()
		}
	}
	d.witnesses.compare(d.t, commands[len(commands)-1])
}
