package server

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/lockrig/lockrig/internal/redis/resp"
)

const (
	// patience bounds every wait on a server whose caller set no earlier deadline.
	patience = 30 * time.Second
	// maxIdle is below the shortest timeout after which a server can drop an idle client.
	maxIdle = 900 * time.Millisecond
)

type dialer func(context.Context) (net.Conn, error)

func dialTCP(ctx context.Context, addr string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", addr)
}

// A client runs lockrig's own commands, one at a time, and never retries.
type client struct {
	dial     dialer
	turn     chan struct{} // a mutex that a context can give up on
	conn     net.Conn
	lastUsed time.Time
	closed   bool
}

func newClient(dial dialer) *client { return &client{dial: dial, turn: make(chan struct{}, 1)} }

func (c *client) do(ctx context.Context, args ...string) (resp.Value, error) {
	if len(args) == 0 {
		return resp.Value{}, errors.New("empty command")
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return resp.Value{}, ctx.Err()
	}
	if err := c.connect(ctx); err != nil {
		return resp.Value{}, err
	}
	reply, err := roundTrip(ctx, c.conn, args...)
	c.lastUsed = time.Now()
	if err != nil {
		c.hangUp()
		return reply, fmt.Errorf("%s: %w", args[0], err)
	}
	if reply.IsError() {
		reply.Text = withoutUser(reply.Text)
		return reply, fmt.Errorf("%s: %s", args[0], resp.Brief(resp.AppendValue(nil, reply)))
	}
	return reply, nil
}

// ping fails only if there is no answer: an error reply comes from a living server too.
func (c *client) ping(ctx context.Context) error {
	if reply, err := c.do(ctx, "PING"); !reply.IsError() {
		return err
	}
	return nil
}

// probeKey makes up a key that the server would serve: in a cluster, one in a slot of its own.
func (c *client) probeKey(ctx context.Context) (key string) {
	for range 1000 {
		key = "lockrig:probe:" + rand.Text()
		if reply, _ := c.do(ctx, "EXISTS", key); !strings.HasPrefix(reply.Text, "MOVED") {
			break
		}
	}
	return key
}

// DoVia is [Server.Do] on a new connection by way of addr.
func DoVia(ctx context.Context, s Server, addr string, args ...string) (resp.Value, error) {
	c := newClient(func(ctx context.Context) (net.Conn, error) { return s.Dial(ctx, addr) })
	defer c.close()
	return c.do(ctx, args...)
}

// Ping makes round trips to a server on a new connection, for its caller to time. It stops at the first that fails.
func Ping(ctx context.Context, s Server, times int) {
	c := newClient(func(ctx context.Context) (net.Conn, error) { return s.Dial(ctx, s.Addr()) })
	defer c.close()
	for range times {
		if c.ping(ctx) != nil {
			return
		}
	}
}

// withoutUser takes the name out of "NOPERM User NAME has no permissions to ...".
func withoutUser(text string) string {
	if rest, ok := strings.CutPrefix(text, "NOPERM User "); ok {
		_, rest, _ = strings.Cut(rest, " ")
		return "NOPERM this user " + rest
	}
	return text
}

func (c *client) connect(ctx context.Context) (err error) {
	if c.closed {
		return errClosed
	}
	if time.Since(c.lastUsed) > maxIdle {
		c.hangUp()
	}
	if c.conn == nil {
		c.conn, err = c.dial(ctx)
	}
	return err
}

func (c *client) hangUp() {
	if c.conn != nil {
		_ = c.conn.Close()
		c.conn = nil
	}
}

func (c *client) close() {
	c.turn <- struct{}{}
	defer func() { <-c.turn }()
	c.closed = true
	c.hangUp()
}

// roundTrip sends one command and reads its reply, which may be an error reply.
// After an error the connection is unusable.
func roundTrip(ctx context.Context, conn net.Conn, args ...string) (reply resp.Value, err error) {
	if err := ctx.Err(); err != nil {
		return resp.Value{}, err
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Unix(1, 0)) })
	defer func() {
		if !stop() {
			reply, err = resp.Value{}, ctx.Err()
		}
	}()
	if _, err := conn.Write(resp.AppendCommand(nil, args...)); err != nil {
		return resp.Value{}, err
	}
	return (&replyReader{conn: conn}).next()
}

// A replyReader reads one message after another.
type replyReader struct {
	conn     net.Conn
	received []byte
}

func (r *replyReader) next() (resp.Value, error) {
	for readErr := error(nil); ; {
		switch size, err := resp.Frame(r.received); {
		case err != nil:
			return resp.Value{}, err
		case size > 0 && bytes.HasPrefix(r.received, []byte("-"+FullReply)):
			return resp.Value{}, ErrFull
		case size > 0:
			frame := r.received[:size]
			r.received = r.received[size:]
			return resp.Parse(frame)
		case readErr != nil:
			return resp.Value{}, readErr
		}
		r.received = slices.Grow(r.received, max(512, len(r.received)))
		var n int
		n, readErr = r.conn.Read(r.received[len(r.received):cap(r.received)])
		r.received = r.received[:len(r.received)+n]
	}
}

// fields reads a RESP2 reply of names and values in turn.
func fields(reply resp.Value) map[string]string {
	named := map[string]string{}
	for i := 0; i+1 < len(reply.Items); i += 2 {
		named[reply.Items[i].Text] = reply.Items[i+1].Text
	}
	return named
}

// productName reads the reply to HELLO.
func productName(hello resp.Value) string {
	about := fields(hello)
	product := "Redis"
	if about["server"] == "valkey" {
		product = "Valkey"
	}
	version := about["version"]
	if strings.Trim(version, "0123456789.") != "" {
		version = "" // it goes into reports as it is
	}
	return strings.TrimSpace(product + " " + version)
}
