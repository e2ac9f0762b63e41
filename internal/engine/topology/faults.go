package topology

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lockrig/lockrig/internal/rig"
	"github.com/lockrig/lockrig/nemesis"
)

// stall is longer than any run.
const stall = 24 * time.Hour

type undoer = func(context.Context) error

func (g *group) Apply(ctx context.Context, f rig.GroupFault, links Links) (undoer, error) {
	g.faults++
	undo, err := g.apply(ctx, f, links)
	if err != nil {
		return nil, err
	}
	if undo == nil {
		g.faults--
		return nil, nil
	}
	return func(ctx context.Context) error {
		err := undo(ctx)
		if err == nil {
			g.faults--
		}
		return err
	}, nil
}

func (g *group) apply(ctx context.Context, f rig.GroupFault, links Links) (undoer, error) {
	s, err := g.manager.shardOf(ctx, f.Keys)
	if err != nil {
		return nil, err
	}
	if s == nil {
		latest := g.follower.lastChanged()
		s = g.shards[max(slices.IndexFunc(g.shards, func(s *shard) bool { return s.primary == latest }), 0)]
	}
	switch f.Do {
	case nemesis.LagReplica:
		return g.delayReplication(ctx, f.Delay)
	case nemesis.StallReplica:
		return g.delayReplication(ctx, stall)
	case nemesis.KillPrimary:
		return g.killPrimary(ctx, s, links)
	case nemesis.IsolatePrimary:
		return g.isolatePrimary(ctx, s, f.Client, links)
	case nemesis.RestartPrimary:
		return g.restartPrimary(ctx, s, links)
	}
	switch m := g.manager.(type) {
	case *sentinels:
		if f.Do == nemesis.StopSentinel || f.Do == nemesis.StaleSentinel {
			return m.cutFirst(f.Do == nemesis.StopSentinel, links)
		}
	case *cluster:
		if f.Do == nemesis.MoveSlot {
			return m.moveSlots(ctx, s, f.Keys)
		}
	}
	return nil, fmt.Errorf("this topology cannot do %s", f.Do)
}

// flush lets a replica catch up, unless a fault holds it back. So what it lacks depends on the scenario, and not on luck.
func (g *group) flush(ctx context.Context, s *shard) error {
	if g.network.delayed(s.primary) || g.network.isCut(s.replica) {
		return nil
	}
	return await(ctx, s.caughtUp())
}

func (g *group) delayReplication(ctx context.Context, delay time.Duration) (undoer, error) {
	for _, s := range g.shards {
		if err := g.flush(ctx, s); err != nil {
			return nil, err
		}
	}
	undo := g.network.delayReplication(delay)
	return func(context.Context) error { undo(); return nil }, nil
}

func (g *group) killPrimary(ctx context.Context, s *shard, links Links) (undoer, error) {
	if err := g.flush(ctx, s); err != nil {
		return nil, err
	}
	revive, err := g.kill(ctx, s, links)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(g.failOver(ctx, s), g.redirect(links, func(string) bool { return true })); err != nil {
		return nil, err
	}
	return revive, nil
}

// kill stops a primary. Revive starts it again, empty, and waits for the servers to settle.
func (g *group) kill(ctx context.Context, s *shard, links Links) (revive undoer, err error) {
	dead, endpoint := s.primary, slices.Index(g.members, s.primary)
	if err := dead.Stop(ctx); err != nil {
		return nil, err
	}
	restore, err := links.Cut(func(_ string, at int) bool { return at == endpoint })
	if err == nil {
		err = g.flushed(ctx, s)
	}
	if err != nil {
		return nil, err
	}
	reconnect := g.network.cut(dead)
	return func(ctx context.Context) error {
		if err := dead.Start(ctx, false); err != nil {
			return err
		}
		reconnect()
		return errors.Join(restore(), g.manager.settle(ctx))
	}, nil
}

// flushed waits until a replica has read the last of what its dead primary sent, unless a fault holds that back.
func (g *group) flushed(ctx context.Context, s *shard) error {
	return await(ctx, func(ctx context.Context) (string, error) {
		about, err := s.replica.replication(ctx)
		return unless(about["master_link_status"] != "up" || g.network.delayed(s.primary),
			"a replica has not noticed its primary's death"), err
	})
}

func (g *group) isolatePrimary(ctx context.Context, s *shard, client string, links Links) (undoer, error) {
	old := s.primary
	if err := g.flush(ctx, s); err != nil {
		return nil, err
	}
	reconnect := g.network.cut(old)
	endpoints := g.Endpoints()
	restore, err := links.Cut(func(who string, endpoint int) bool {
		// An address without a name follows the primary, and is sent to the new one below.
		e := endpoints[endpoint]
		return e.Names != nil && (who == client) != (e.Server == old.Server)
	})
	if err != nil {
		return nil, err
	}
	if err := errors.Join(g.failOver(ctx, s), g.redirect(links, func(who string) bool { return who != client })); err != nil {
		return nil, err
	}
	return func(ctx context.Context) error {
		reconnect()
		return errors.Join(restore(), g.redirect(links, func(who string) bool { return who == client }), g.manager.settle(ctx))
	}, nil
}

func (g *group) failOver(ctx context.Context, s *shard) error {
	if err := g.manager.elect(ctx, s); err != nil {
		return fmt.Errorf("no new primary was elected: %w", err)
	}
	g.follower.promoted(s.replica)
	g.mu.Lock()
	s.primary, s.replica = s.replica, s.primary
	g.mu.Unlock()
	return g.manager.settle(ctx)
}

// redirect moves the address that follows the primary, if there is one.
func (g *group) redirect(links Links, choose func(client string) bool) error {
	if at := slices.IndexFunc(g.Endpoints(), func(e Endpoint) bool { return e.Names == nil }); at >= 0 {
		return links.Retarget(at, choose)
	}
	return nil
}

// restartPrimary is over before anybody misses the primary, so its replica copies the empty server.
func (g *group) restartPrimary(ctx context.Context, s *shard, links Links) (undoer, error) {
	revive, err := g.kill(ctx, s, links)
	if err != nil {
		return nil, err
	}
	g.follower.emptied(s.primary)
	return func(context.Context) error { return nil }, revive(ctx)
}
