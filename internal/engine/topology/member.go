package topology

import (
	"context"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"github.com/lockrig/lockrig/internal/engine/server"
	"github.com/lockrig/lockrig/internal/redis/resp"
)

const (
	loopback = "127.0.0.1"
	// patience bounds an election, and the time that servers take to settle.
	patience = 30 * time.Second
)

// A member is one server of a group.
type member struct {
	server.Server
	// host and port are what the others know it by.
	host, port string
	sentinel   bool
	// started is set once Server is, for the relay that is older than both.
	started atomic.Bool
	// id and busPort are its name in a cluster, and the port of the relay to its bus.
	id, busPort string
}

func (m *member) announced() string { return net.JoinHostPort(m.host, m.port) }

// do sends a command again after a broken connection, since a sentinel disconnects a server's clients.
func (m *member) do(ctx context.Context, args ...string) (resp.Value, error) {
	reply, err := m.Do(ctx, args...)
	if err != nil && !reply.IsError() && ctx.Err() == nil {
		return m.Do(ctx, args...)
	}
	return reply, err
}

// run stops at the first command that fails. Each is given as one line of words.
func (m *member) run(ctx context.Context, commands ...string) error {
	for _, command := range commands {
		if _, err := m.do(ctx, strings.Fields(command)...); err != nil {
			return err
		}
	}
	return nil
}

// info reads a reply of name:value lines.
func (m *member) info(ctx context.Context, args ...string) (map[string]string, error) {
	reply, err := m.do(ctx, args...)
	values := map[string]string{}
	for line := range strings.Lines(reply.Text) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		values[name] = value
	}
	return values, err
}

func (m *member) replication(ctx context.Context) (map[string]string, error) {
	return m.info(ctx, "INFO", "replication")
}

// A condition returns what is still lacking, or "" once it holds.
type condition func(context.Context) (lacking string, err error)

// await waits for things that servers do not announce, one after the other.
func await(ctx context.Context, conditions ...condition) error {
	deadline := time.Now().Add(patience)
	for _, holds := range conditions {
		for pause := time.Millisecond; ; pause = min(2*pause, 25*time.Millisecond) {
			lacking, err := holds(ctx)
			if err != nil {
				return err
			}
			if lacking == "" {
				break
			}
			if time.Now().After(deadline) {
				return fmt.Errorf("after %s, %s", patience, lacking)
			}
			time.Sleep(pause)
		}
	}
	return nil
}

func unless(holds bool, lacking string) string {
	if holds {
		return ""
	}
	return lacking
}

func (m *member) isPrimary(ctx context.Context) (string, error) {
	about, err := m.replication(ctx)
	return unless(about["role"] == "master", m.announced()+" is not a primary"), err
}

// A shard is a primary and its replica. On a user's servers only the primary is known.
type shard struct{ primary, replica *member }

// replicates holds when the replica follows the primary, and WAIT would count it.
func (s *shard) replicates(ctx context.Context) (string, error) {
	replica, err := s.replica.replication(ctx)
	if err != nil || replica["master_port"] != s.primary.port || replica["master_link_status"] != "up" {
		return "a replica does not follow its primary", err
	}
	primary, err := s.primary.replication(ctx)
	return unless(primary["connected_slaves"] == "1" && strings.Contains(primary["slave0"], "state=online"),
		"a primary does not count its replica"), err
}

// caughtUp gives the condition that the replica has all that the primary has by the first look.
func (s *shard) caughtUp() condition {
	var target, reached int64 = -1, 0
	return func(ctx context.Context) (string, error) {
		if target < 0 {
			primary, err := s.primary.replication(ctx)
			if err != nil {
				return "", err
			}
			_, _ = fmt.Sscan(primary["master_repl_offset"], &target)
		}
		replica, err := s.replica.replication(ctx)
		_, _ = fmt.Sscan(replica["slave_repl_offset"], &reached)
		return unless(reached >= target, "a replica is behind its primary"), err
	}
}
