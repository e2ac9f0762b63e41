package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/lockrig/lockrig/internal/engine/proxy"
	"github.com/lockrig/lockrig/internal/redis/resp"
	"github.com/lockrig/lockrig/internal/rig/witness"
)

// eventsCheckInterval is how often a witness checks, besides at each Sync, that events are still on.
const eventsCheckInterval = 100 * time.Millisecond

var errNotOurs = fmt.Errorf("lockrig does not fault a server that it did not start: %w", errors.ErrUnsupported)

var globEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`)

// attached is a server that the user already has.
type attached struct {
	target *target
	name   string
	client *client
	// inCluster says that a command's keys have to share a slot.
	inCluster bool

	mu      sync.Mutex
	watcher watcher
	events  eventsSetting
	blind   *BlindError // remembered, so that each run does not ask again
	prefix  string      // of the last Reset
	closed  bool
}

// Attach connects to a running server:
//
//	redis://[[user]:password@]host[:port][/database]
//	rediss://...[?ca=FILE][&cert=FILE&key=FILE]
//
// It changes nothing there until Watch, which turns keyspace events on until Close.
// No error holds the credentials.
func Attach(ctx context.Context, rawURL string) (Server, error) {
	t, err := parseTarget(rawURL)
	if err != nil {
		return nil, fmt.Errorf("bad Redis URL: %w", err)
	}
	name, about, err := t.greet(ctx)
	switch {
	case err != nil:
	case about["mode"] == "cluster" || about["mode"] == "sentinel":
		err = fmt.Errorf("it runs in %s mode; give its URL alone, and lockrig finds the other servers", about["mode"])
	case about["role"] == "replica":
		err = errors.New("it is a replica; give the primary's address")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use Redis at %s: %w", t.addr, err)
	}
	return newAttached(t, name, false), nil
}

func newAttached(t *target, name string, inCluster bool) *attached {
	c := newClient(t.dial)
	return &attached{
		target: t, name: name, inCluster: inCluster, client: c,
		watcher: watcher{db: t.db}, events: eventsSetting{client: c, probe: eventsProbe{client: c, db: t.db}},
	}
}

// greet returns the server's name, and what else it says of itself.
func (t *target) greet(ctx context.Context) (name string, about map[string]string, err error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	conn, err := t.dial(ctx)
	if err != nil {
		return "", nil, err
	}
	defer func() { _ = conn.Close() }()
	hello, err := roundTrip(ctx, conn, "HELLO", "2") // no ACL can deny it
	if strings.HasPrefix(hello.Text, "ERR unknown command") {
		hello, err = roundTrip(ctx, conn, "PING")
	}
	switch {
	case err != nil:
		return "", nil, t.noAnswer(err)
	case hello.IsError() && !strings.HasPrefix(hello.Text, "NOPERM"):
		return "", nil, refusal(hello.Text)
	}
	return productName(hello), fields(hello), nil
}

func refusal(reply string) error {
	if strings.HasPrefix(reply, "NOAUTH") {
		return authError(reply)
	}
	return fmt.Errorf("it answers %.200q", reply)
}

func (s *attached) Name() string     { return s.name }
func (s *attached) Addr() string     { return s.target.addr }
func (s *attached) Can(Ability) bool { return false }

func (s *attached) Stop(context.Context) error                      { return errNotOurs }
func (s *attached) Start(context.Context, bool) error               { return errNotOurs }
func (s *attached) Persist(context.Context) error                   { return errNotOurs }
func (s *attached) Replicate(context.Context, *proxy.Proxies) error { return errNotOurs }
func (s *attached) Failover(context.Context) error                  { return errNotOurs }

func (s *attached) Database() int { return s.target.db }

func (s *attached) Dial(ctx context.Context, addr string) (net.Conn, error) {
	conn, err := s.target.dialVia(ctx, addr)
	if err != nil {
		return nil, fmt.Errorf("cannot use Redis at %s: %w", s.Addr(), err)
	}
	return conn, nil
}

func (s *attached) Do(ctx context.Context, args ...string) (resp.Value, error) {
	return s.client.do(ctx, args...)
}

func (s *attached) Check(ctx context.Context) error {
	if err := s.client.ping(ctx); err != nil {
		return fmt.Errorf("no answer from Redis at %s: %w", s.Addr(), err)
	}
	return nil
}

// locked runs f with the lock held, unless the server is closed.
func (s *attached) locked(f func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return errClosed
	}
	return f()
}

func (s *attached) Watch(observe func(witness.Observation), lost func(error)) error {
	return s.locked(func() error {
		if s.blind != nil && observe != nil {
			return s.blind
		}
		s.watcher.set(observe, lost)
		return s.attachWitness(context.Background())
	})
}

func (s *attached) attachWitness(ctx context.Context) error {
	if s.watcher.observe == nil || s.watcher.alive() {
		return nil
	}
	// The setting is changed to the end even on Ctrl-C, so that Close knows what to restore.
	err := s.events.enable(context.WithoutCancel(ctx))
	if err == nil {
		err = s.watcher.attach(ctx, s.client)
	}
	if err != nil {
		s.watcher.set(nil, nil)
		errors.As(err, &s.blind)
		return errors.Join(err, s.events.restore(context.WithoutCancel(ctx)))
	}
	go s.guardEvents(s.watcher.monitor)
	return nil
}

// guardEvents ends a witness whose events are turned off. It would otherwise go
// on reporting that commands change nothing.
func (s *attached) guardEvents(monitor *witness.Monitor) {
	ticker := time.NewTicker(eventsCheckInterval)
	defer ticker.Stop()
	for {
		select {
		case <-monitor.Done():
			return
		case <-ticker.C:
			if err := s.events.check(context.Background()); err != nil {
				monitor.Abandon(err)
			}
		}
	}
}

func (s *attached) Sync(ctx context.Context) error {
	return s.locked(func() error {
		s.checkEvents(ctx)
		return s.watcher.sync(ctx)
	})
}

func (s *attached) checkEvents(ctx context.Context) {
	if s.watcher.alive() {
		if err := s.events.check(ctx); err != nil && ctx.Err() == nil {
			s.watcher.abandon(err)
		}
	}
}

func (s *attached) Reset(ctx context.Context, prefix string) error {
	if prefix == "" {
		return errors.New("refusing to reset a server of the user's without a key prefix")
	}
	return s.locked(func() error {
		s.prefix = prefix
		if err := s.deleteKeys(ctx); err != nil {
			return err
		}
		s.checkEvents(ctx)
		if err := s.attachWitness(ctx); err != nil {
			return err
		}
		return s.watcher.sync(ctx)
	})
}

func (s *attached) deleteKeys(ctx context.Context) error {
	pattern := "*" + globEscaper.Replace(s.prefix) + "*"
	for cursor := "0"; ; {
		page, err := s.Do(ctx, "SCAN", cursor, "MATCH", pattern, "COUNT", "1000")
		if err == nil && len(page.Items) != 2 {
			err = errors.New("SCAN: unexpected reply")
		}
		if err == nil {
			err = s.del(ctx, page.Items[1].Items)
		}
		if err != nil {
			return fmt.Errorf("removing the keys %s from Redis at %s: %w", pattern, s.Addr(), err)
		}
		if cursor = page.Items[0].Text; cursor == "0" {
			return nil
		}
	}
}

func (s *attached) del(ctx context.Context, keys []resp.Value) error {
	atOnce := max(len(keys), 1)
	if s.inCluster {
		atOnce = 1
	}
	for batch := range slices.Chunk(keys, atOnce) {
		command := []string{"DEL"}
		for _, key := range batch {
			command = append(command, key.Text)
		}
		if _, err := s.Do(ctx, command...); err != nil {
			return err
		}
	}
	return nil
}

func (s *attached) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil
	}
	s.closed = true
	defer s.client.close()
	s.watcher.detach()
	s.events.probe.close()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	err := s.events.restore(ctx)
	if s.prefix != "" {
		err = errors.Join(err, s.deleteKeys(ctx))
	}
	return err
}
