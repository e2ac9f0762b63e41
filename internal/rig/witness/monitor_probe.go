package witness

import (
	"context"
	"net"
	"reflect"
	"slices"
	"time"

	"github.com/lockrig/lockrig/internal/redis/resp"
)

// CheckOrder tests what a Monitor relies on and Redis does not document: that
// a command's events come just before its line, and a script's commands just
// after the script's. It returns a *BlindError if the server does otherwise.
//
// It watches through conn, which it closes, while send runs commands on another
// connection to the same database. They touch only key, which is new and starts with "lockrig:".
func CheckOrder(ctx context.Context, conn net.Conn, db int, key string, send func(args ...string) (resp.Value, error)) error {
	var seen []Observation
	m, err := StartMonitor(ctx, conn, db, func(o Observation) {
		if slices.Contains(o.Args, key) || slices.ContainsFunc(o.Changes, func(c Change) bool { return c.Key == key }) {
			o.DB = 0
			seen = append(seen, o)
		}
	}, nil)
	if err != nil {
		return err
	}
	defer m.Close()

	want, err := runProbe(key, send)
	if err != nil {
		return err
	}
	if err := m.Sync(ctx); err != nil {
		return err
	}
	m.Close()
	for i := range want {
		if len(seen) > 0 {
			want[i].Peer = seen[0].Peer
		}
	}
	if !reflect.DeepEqual(want, seen) {
		return &BlindError{Reason: "the server's keyspace events do not line up with its MONITOR output as they do from Redis 7 on"}
	}
	return nil
}

// runProbe returns what a Monitor should have seen, less the peer.
func runProbe(key string, send func(args ...string) (resp.Value, error)) ([]Observation, error) {
	steps := [][]Observation{
		{{Args: []string{"SET", key, "1", "PX", "600000"}, Changes: []Change{{key, Wrote, 10 * time.Minute}}}},
		{{Args: []string{"SET", key, "2", "PX", "600000", "NX"}}},
		{
			{Args: []string{"EVAL", "return redis.call('PEXPIRE', KEYS[1], 300000)", "1", key}},
			{Changes: []Change{{key, Retimed, 5 * time.Minute}}},
		},
		{{Args: []string{"DEL", key}, Changes: []Change{{key, Deleted, 0}}}},
	}
	var want []Observation
	for _, step := range steps {
		args := step[0].Args
		reply, err := send(args...)
		switch {
		case reply.IsError() && args[0] == "EVAL":
			// Where scripts are denied, the lock runs none either.
		case reply.IsError():
			return nil, Denied(args[0]+" of a key under lockrig:", reply.Text)
		case err != nil:
			return nil, err
		default:
			want = append(want, step...)
		}
	}
	return want, nil
}
