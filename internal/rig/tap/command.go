package tap

import (
	"crypto/sha1"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/lockrig/lockrig/history"
	rediscommand "github.com/lockrig/lockrig/internal/redis/command"
	"github.com/lockrig/lockrig/internal/redis/resp"
	"github.com/lockrig/lockrig/nemesis"
)

// A command is one request and what faults have decided about it. It is a [inject.Request].
type command struct {
	conn  *conn
	args  []string
	raw   []byte
	call  *call
	event history.Event
	// handshake commands are neither counted nor recorded, which also keeps AUTH out of the history.
	handshake bool
	// authenticates says that it is an AUTH which the tap answers itself.
	authenticates bool

	holds, replyHolds  int
	wasHeld, landed    bool
	dropped, dropReply bool
	refusal            string
}

func (c *conn) receive(args []string, raw []byte) {
	t, name := c.client.tap, strings.ToUpper(args[0])
	sender, guessed := c.client.callTo(c.node)
	cmd := &command{conn: c, args: args, raw: raw, call: sender}
	cmd.handshake = IsHandshake(name) || c.route.Sentinel || isClientsOwn(name, args)
	cmd.event = history.Event{
		Process: history.Nemesis, F: history.Command, Key: cmd.call.key, Lease: cmd.call.lease,
		Detail: &history.Detail{Client: sender.thread.name, Node: c.node, Call: string(sender.kind), Nth: sender.nth, Guessed: guessed,
			Sent: t.Loop.Now()},
	}
	c.outbox = append(c.outbox, cmd)
	c.subscribed = c.subscribed || rediscommand.Is(name, rediscommand.Subscribes)
	if c.node != history.Store {
		cmd.event.Detail.Script = t.scripts.note(name, args)
	}
	if what, is := unpairable(name, args); is {
		cmd.Refuse("ERR lockrig does not support " + what)
		t.Fail(fmt.Errorf("the lock sends %s, after which lockrig cannot tell which reply answers which command: "+
			"turn that off in its client", what))
	}
	if cmd.handshake {
		if t.TakesAnyPassword {
			cmd.dropPassword(name)
		}
		return
	}
	t.commands++
	// What a lock sends as it starts is no renewal, and would take the faults that are aimed at the first.
	if startsUp := t.HasCalls && sender.kind == nemesis.Renew && sender.key == ""; !startsUp {
		cmd.call.sent[c.node]++
	}
	cmd.call.open[c.node]++
	d := cmd.event.Detail
	d.ID, d.Position, d.Text = t.commands, cmd.call.sent[c.node], describe(name, args[1:])
	if cmd.call.kind == nemesis.Write {
		cmd.event.Value, _ = strconv.ParseInt(args[len(args)-1], 10, 64)
	}
	cmd.dropReply, c.owesDrop = c.owesDrop, false
	t.Intercept(cmd)
}

// dropPassword leaves the connection as lockrig opened it.
func (cmd *command) dropPassword(name string) {
	const authWords = 3
	at := slices.IndexFunc(cmd.args, func(arg string) bool { return strings.EqualFold(arg, "AUTH") })
	switch {
	case name == "AUTH":
		cmd.raw, cmd.authenticates = resp.AppendCommand(nil, "PING"), true
	case name == "HELLO" && at > 0 && at+authWords <= len(cmd.args):
		cmd.raw = resp.AppendCommand(nil, slices.Concat(cmd.args[:at], cmd.args[at+authWords:])...)
	}
}

// namedUser is how Redis 7.2 and later name the ACL user in an error, a script's included.
var namedUser = regexp.MustCompile(`(?m)^(-.*)User \S+ (has no permissions)`)

// answered notes the server's reply, and returns the one that the client is to get.
func (cmd *command) answered(frame []byte) []byte {
	cmd.land()
	c, d := cmd.conn, cmd.event.Detail
	if isError(frame) || strings.EqualFold(cmd.args[0], "EXEC") {
		// The client is spared the name too, since its own error goes into the history.
		frame = namedUser.ReplaceAll(frame, []byte("${1}this user ${2}"))
	}
	switch {
	case cmd.authenticates:
		frame = []byte("+OK\r\n")
	case cmd.refusal != "":
		frame = []byte("-" + cmd.refusal + "\r\n")
	case isNoScript(frame), isRedirect(frame) && !cmd.handshake:
		// The client will send the script itself, or try another server, and that takes this command's place.
		if d.Position > 0 && d.Position == cmd.call.sent[c.node] {
			cmd.call.sent[c.node]--
		}
		d.Position = 0
		if isNoScript(frame) {
			c.owesDrop, cmd.dropReply = cmd.dropReply, false
		}
	case isError(frame) && cmd.handshake && !IsHandshake(cmd.args[0]):
		// The client does without.
	case isError(frame):
		if v, err := resp.Parse(frame); err == nil {
			c.client.tap.Refused(cmd.args, v.Text)
		}
	case cmd.call.kind == nemesis.Read:
		// A key that is not there reads as zero.
		v, _ := resp.Parse(frame)
		cmd.event.Value, _ = strconv.ParseInt(v.Text, 10, 64)
	}
	if !cmd.handshake {
		d.Reply = resp.Brief(frame)
	}
	return c.route.rewrite(cmd, frame)
}

func (cmd *command) land() {
	if cmd.wasHeld && !cmd.landed {
		cmd.conn.client.tap.inFlight--
	}
	cmd.landed = true
}

func (cmd *command) settle(outcome history.Type) {
	cmd.land()
	if cmd.handshake {
		return
	}
	cmd.event.Type = outcome
	cmd.call.open[cmd.conn.node]--
	cmd.conn.client.tap.Record(cmd.event)
}

func (cmd *command) Event() *history.Event { return &cmd.event }

// Args is the command as it was sent.
func (cmd *command) Args() []string { return cmd.args }

func (cmd *command) Hold() (letGo func()) {
	if !cmd.wasHeld {
		cmd.wasHeld = true
		cmd.conn.client.tap.inFlight++
	}
	cmd.holds++
	return func() {
		cmd.holds--
		cmd.conn.pumpSoon()
	}
}

func (cmd *command) HoldReply() (letGo func()) {
	cmd.replyHolds++
	return func() {
		cmd.replyHolds--
		cmd.conn.pumpSoon()
	}
}

// pumpSoon waits for the next turn, so that every fault on a command has its say before it moves.
func (c *conn) pumpSoon() { c.client.tap.Loop.After(0, c.pump) }

func (cmd *command) CutSender() { cmd.conn.cutSender() }

func (cmd *command) Drop() { cmd.dropped = true }

func (cmd *command) DropReply() { cmd.dropReply = true }

// Refuse has the server reject a stand-in, which keeps replies in order and
// spoils an open transaction as a real error would.
func (cmd *command) Refuse(message string) bool {
	if !Refusable(cmd.args[0]) {
		return false
	}
	standIn := "ECHO"
	if strings.EqualFold(cmd.args[0], "EXEC") {
		standIn, message = "DISCARD", "EXECABORT Transaction discarded because of: "+message
	}
	cmd.refusal, cmd.raw = message, resp.AppendCommand(nil, standIn)
	return true
}

const (
	mostArgs   = 8
	longestArg = 40
	shortSHA   = 7
)

// describe shortens a command to one line of text.
func describe(name string, args []string) string {
	var b strings.Builder
	b.Grow(96)
	b.WriteString(name)
	for i, arg := range args {
		b.WriteByte(' ')
		switch {
		case i == mostArgs:
			b.WriteString("…")
			return b.String()
		case i == 0 && strings.HasPrefix(name, "EVALSHA"):
			b.WriteString(arg[:min(len(arg), shortSHA)])
		case i == 0 && strings.HasPrefix(name, "EVAL"):
			fmt.Fprintf(&b, "<script:%.3x>", sha1.Sum([]byte(arg)))
		case !utf8.ValidString(arg):
			b.WriteString("<" + strconv.Itoa(len(arg)) + " bytes>")
		case utf8.RuneCountInString(arg) > longestArg:
			b.WriteString(string([]rune(arg)[:longestArg]) + "…")
		default:
			b.WriteString(arg)
		}
	}
	return b.String()
}
