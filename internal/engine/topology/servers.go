package topology

import (
	"context"
	"errors"
	"strings"

	"github.com/lockrig/lockrig/internal/rig/witness"
)

// servers is what a group of ours and a user's have in common.
type servers struct {
	members  []*member
	shards   []*shard
	follower follower
}

func (g *servers) Sync(ctx context.Context) error {
	var err error
	for _, m := range g.members {
		err = errors.Join(err, m.Sync(ctx))
	}
	return err
}

// Do gives scripts to the primaries alone, as a client would: Redis does not replicate them.
func (g *servers) Do(ctx context.Context, args ...string) error {
	for _, s := range g.shards {
		if err := s.primary.doIfServed(ctx, args); err != nil {
			return err
		}
	}
	return nil
}

func (m *member) doIfServed(ctx context.Context, args []string) error {
	reply, err := m.do(ctx, args...)
	if strings.HasPrefix(reply.Text, "MOVED ") {
		// The key may be here all the same, if its slot is on the way.
		if _, err = m.do(ctx, "ASKING"); err == nil {
			reply, err = m.do(ctx, args...)
		}
	}
	if strings.HasPrefix(reply.Text, "MOVED ") || strings.HasPrefix(reply.Text, "ASK ") {
		return nil
	}
	return err
}

func (g *servers) Watch(observe func(witness.Observation), lost func(error)) error {
	return g.follower.start(g.shards, observe, lost)
}

func (g *servers) Close() error {
	var err error
	for _, m := range g.members {
		if m.Server != nil {
			err = errors.Join(err, m.Close())
		}
	}
	return err
}
