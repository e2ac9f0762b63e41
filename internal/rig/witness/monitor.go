package witness

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/lockrig/lockrig/internal/redis/monitor"
	"github.com/lockrig/lockrig/internal/redis/resp"
)

const (
	// syncWord is what a Monitor echoes to itself. Its MONITOR line is not reported.
	syncWord = "lockrig-witness-sync"
	// maxMonitorLine allows for a whole request with every byte written as \xNN.
	maxMonitorLine  = 4 * resp.MaxSize
	monitorReadSize = 64 << 10
	// channelStart is followed by the database, "__:" and the key.
	channelStart = "__keyspace@"
)

// A BlindError says why a server can have no witness.
type BlindError struct {
	// Reason is a clause such as "MONITOR is denied (NOPERM ...)".
	Reason string
}

func (e *BlindError) Error() string { return "no witness: " + e.Reason }

// Denied returns the BlindError for an error reply to a command. It keeps only
// the reply's code, since the rest may name the user.
func Denied(command, reply string) *BlindError {
	code, _, _ := strings.Cut(reply, " ")
	return &BlindError{Reason: fmt.Sprintf("%s is denied (%s)", command, code)}
}

// AllDatabases stands for the number of every database.
const AllDatabases = -1

// A Monitor observes a real server, over a single connection
// that carries both its keyspace events and its MONITOR lines. The server's
// notify-keyspace-events must include K and A.
//
// Redis shows no line for a command that it rejects before running it, nor for
// an administrative one such as CONFIG. Commands queued by MULTI appear at EXEC, just before it.
type Monitor struct {
	conn    net.Conn
	unread  []byte
	buffer  []byte
	done    chan struct{}
	failure error // set before done is closed

	mu      sync.Mutex
	waiting []chan struct{} // a Sync for each unanswered ECHO, oldest first
	cause   error           // why we closed the connection ourselves
}

var errMonitorClosed = errors.New("the witness is closed")

// StartMonitor takes over conn, an authenticated connection. It tells observe of
// each step in order, and then lost, if not nil, should the connection end other
// than by Close. Both run on one goroutine, and must not call Sync or Close.
// A refusal by the server is a *BlindError.
func StartMonitor(ctx context.Context, conn net.Conn, db int, observe func(Observation), lost func(error)) (*Monitor, error) {
	m := &Monitor{
		conn:   conn,
		buffer: make([]byte, monitorReadSize),
		done:   make(chan struct{}),
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Unix(1, 0)) })
	err := m.subscribe(db)
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	steps := newAttributor(db, observe)
	steps.askTime = func() { go func() { _ = m.Sync(context.Background()) }() }
	go m.run(steps, lost)
	return m, nil
}

func (m *Monitor) subscribe(db int) error {
	pattern := fmt.Sprintf("%s%d__:*", channelStart, db)
	if db == AllDatabases {
		pattern = channelStart + "*"
	}
	for _, command := range [][]string{{"HELLO", "3"}, {"ECHO", syncWord}, {"PSUBSCRIBE", pattern}, {"MONITOR"}} {
		if _, err := m.conn.Write(resp.AppendCommand(nil, command...)); err != nil {
			return err
		}
		reply, err := m.nextReply()
		if err != nil {
			return err
		}
		if reply.IsError() {
			return Denied(command[0], reply.Text)
		}
	}
	return nil
}

// nextReply skips the events that come before MONITOR's lines can explain them.
func (m *Monitor) nextReply() (resp.Value, error) {
	for {
		frame, err := m.nextFrame()
		if err != nil {
			return resp.Value{}, err
		}
		if _, _, isEvent := asEvent(frame); !isEvent {
			return resp.Parse(frame)
		}
	}
}

// asEvent reads a whole frame if it is a keyspace event. Most frames are, and
// their fixed form makes this several times cheaper than resp.Parse.
func asEvent(frame []byte) (key dbKey, name string, ok bool) {
	rest, ok := bytes.CutPrefix(frame, []byte(">4\r\n$8\r\npmessage\r\n"))
	if !ok {
		return key, "", false
	}
	// What is left: the pattern, the channel and the name, each after its length.
	// Only the channel, which ends with the key, can hold a line break.
	text := strings.TrimSuffix(string(rest), "\r\n")
	for range 3 {
		_, text, _ = strings.Cut(text, "\n")
	}
	nameAt := strings.LastIndexByte(text, '\n') + 1
	channelEnd := max(0, strings.LastIndex(text[:nameAt], "\r\n$"))
	var db string
	db, key.name, ok = strings.Cut(strings.TrimPrefix(text[:channelEnd], channelStart), "__:")
	key.db, _ = strconv.Atoi(db)
	return key, text[nameAt:], ok
}

// nextFrame returns a message that is valid until the next call.
func (m *Monitor) nextFrame() ([]byte, error) {
	for {
		n, err := monitorFrame(m.unread)
		if n > 0 || err != nil {
			frame := m.unread[:n]
			m.unread = m.unread[n:]
			return frame, err
		}
		if len(m.unread) == len(m.buffer) {
			m.buffer = make([]byte, 2*len(m.buffer))
		}
		kept := copy(m.buffer, m.unread)
		n, err = m.conn.Read(m.buffer[kept:])
		if n == 0 && err != nil {
			return nil, err
		}
		m.unread = m.buffer[:kept+n]
	}
}

// monitorFrame is resp.Frame with room for a MONITOR line, which is a status as long as its command.
func monitorFrame(buf []byte) (int, error) {
	if len(buf) == 0 || buf[0] != resp.Status {
		return resp.Frame(buf)
	}
	n := bytes.IndexByte(buf, '\n') + 1
	if n == 0 && len(buf) >= maxMonitorLine {
		return 0, fmt.Errorf("a MONITOR line is longer than %d bytes", maxMonitorLine)
	}
	return n, nil
}

func (m *Monitor) run(steps *attributor, lost func(error)) {
	defer close(m.done)
	var err error
	for err == nil {
		// The server writes a command's events and its line together.
		if err = m.step(steps); len(m.unread) == 0 {
			steps.reportLapsed()
		}
	}
	_ = m.conn.Close()
	m.mu.Lock()
	if m.cause != nil {
		err = m.cause
	}
	m.mu.Unlock()
	if err == errMonitorClosed {
		m.failure = err
		return
	}
	m.failure = fmt.Errorf("lost the witness: %w", err)
	if lost != nil {
		lost(m.failure)
	}
}

func (m *Monitor) step(steps *attributor) error {
	frame, err := m.nextFrame()
	if err != nil {
		return err
	}
	if frame[0] == resp.Status {
		line, err := monitor.Parse(string(bytes.TrimRight(frame[1:], "\r\n")))
		if err == nil {
			steps.command(line)
		}
		return err
	}
	if key, name, ok := asEvent(frame); ok {
		steps.event(key, name)
		return nil
	}
	if frame[0] != resp.Bulk {
		code, _, _ := strings.Cut(resp.Brief(frame), " ") // the rest may name the user
		return fmt.Errorf("the server sent %s where the reply to ECHO was due", code)
	}
	steps.reportLapsed()
	steps.disownPending()
	m.finishSync()
	return nil
}

func (m *Monitor) finishSync() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.waiting) > 0 {
		close(m.waiting[0])
		m.waiting = m.waiting[1:]
	}
}

// Sync returns once everything that the server ran before the call has been observed.
func (m *Monitor) Sync(ctx context.Context) error {
	answered := make(chan struct{})
	m.mu.Lock()
	m.waiting = append(m.waiting, answered)
	m.mu.Unlock()
	// Concurrent calls may write in either order: the nth reply answers an ECHO
	// that was sent after the nth waiter had joined. If the write fails, so does the reader.
	_, _ = m.conn.Write(resp.AppendCommand(nil, "ECHO", syncWord))
	select {
	case <-answered:
		return nil
	case <-m.done:
		return m.failure
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Done is closed once the Monitor has made its last call to observe or lost.
func (m *Monitor) Done() <-chan struct{} { return m.done }

// Abandon ends a Monitor that can no longer be trusted, and tells lost why.
func (m *Monitor) Abandon(cause error) {
	m.mu.Lock()
	if m.cause == nil {
		m.cause = cause
	}
	m.mu.Unlock()
	_ = m.conn.Close()
	<-m.done
}

// Close ends the Monitor, and waits for its last call to observe.
func (m *Monitor) Close() { m.Abandon(errMonitorClosed) }
