package topology

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
)

const (
	slotCount  = 16384
	shardCount = 3

	// Nodes ping each other twice in each timeout, so a short one also spreads news.
	timeOutSoon   = "CONFIG SET cluster-node-timeout 300"
	timeOutSeldom = "CONFIG SET cluster-node-timeout 600000"
)

// cluster is three shards that split the slots evenly.
type cluster struct {
	*group
	// moved has the slots that are not with their first shard. They stay there for later runs.
	moved map[int]*shard
}

func firstSlot(shard int) int { return (shard*slotCount + shardCount - 1) / shardCount }

func (c *cluster) start(ctx context.Context) error {
	c.moved = map[int]*shard{}
	// The relays are opened first, since a member has to announce its own.
	var buses [2 * shardCount]atomic.Int64
	for i := range buses {
		m, err := c.add()
		if err == nil {
			m.busPort, err = c.network.listen(m,
				func() string { return net.JoinHostPort(loopback, strconv.FormatInt(buses[i].Load(), 10)) })
		}
		if err != nil {
			return err
		}
	}
	err := c.startShards(ctx, func(m *member, dir string, sparePort int) string {
		buses[slices.Index(c.members, m)].Store(int64(sparePort))
		return fmt.Sprintf(`cluster-enabled yes
cluster-config-file %q
cluster-port %d
cluster-announce-ip %s
cluster-announce-port %s
cluster-announce-bus-port %s
cluster-node-timeout 600000
cluster-replica-no-failover yes
cluster-replica-validity-factor 0
cluster-allow-replica-migration no
repl-ping-replica-period 1
`, filepath.Join(dir, "nodes.conf"), sparePort, loopback, m.port, m.busPort)
	})
	if err == nil {
		err = c.join(ctx)
	}
	if err == nil {
		err = c.settle(ctx)
	}
	if err != nil {
		return err
	}
	return c.watchShards()
}

func (c *cluster) join(ctx context.Context) error {
	for i, s := range c.shards {
		slots := fmt.Sprint("CLUSTER ADDSLOTSRANGE ", firstSlot(i), " ", firstSlot(i+1)-1)
		if err := s.primary.run(ctx, slots); err != nil {
			return err
		}
	}
	for i, m := range c.members {
		id, err := m.do(ctx, "CLUSTER", "MYID")
		m.id = id.Text
		// Each message on the bus names its sender before any other node.
		c.network.mark(m, m.id)
		if err := errors.Join(err, m.run(ctx, fmt.Sprint("CLUSTER SET-CONFIG-EPOCH ", i+1))); err != nil {
			return err
		}
	}
	for i, m := range c.members {
		for _, other := range c.members[:i] {
			if err := m.run(ctx, "CLUSTER MEET "+loopback+" "+other.port+" "+other.busPort); err != nil {
				return err
			}
		}
	}
	for _, s := range c.shards {
		err := await(ctx, func(ctx context.Context) (string, error) {
			reply, err := s.replica.do(ctx, "CLUSTER", "REPLICATE", s.primary.id)
			if reply.IsError() {
				return "a replica has not met its primary: " + reply.Text, nil
			}
			return "", err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// endpoints gives clients the same seeds whatever the roles are by now.
func (c *cluster) endpoints() []Endpoint { return c.eachMember(func(*member) bool { return true }) }

func (c *cluster) reachable() []*member {
	return slices.DeleteFunc(slices.Clone(c.members), c.network.isCut)
}

// tell leaves out a node that is cut off. With its long timeout it goes on serving, as it would for its whole timeout.
func (c *cluster) tell(ctx context.Context, command string) error {
	for _, m := range c.reachable() {
		if err := m.run(ctx, command); err != nil {
			return err
		}
	}
	return nil
}

func (c *cluster) slotOf(ctx context.Context, key string) (int, error) {
	reply, err := c.reachable()[0].do(ctx, "CLUSTER", "KEYSLOT", key)
	slot, _ := strconv.Atoi(reply.Text)
	return slot, err
}

func (c *cluster) owner(slot int) *shard {
	if s := c.moved[slot]; s != nil {
		return s
	}
	return c.shards[slot*shardCount/slotCount]
}

func (c *cluster) shardOf(ctx context.Context, keys []string) (*shard, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	slot, err := c.slotOf(ctx, keys[0])
	return c.owner(slot), err
}

func (c *cluster) elect(ctx context.Context, s *shard) error {
	if err := errors.Join(s.replica.run(ctx, "CONFIG SET cluster-replica-no-failover no"), c.tell(ctx, timeOutSoon)); err != nil {
		return err
	}
	if err := await(ctx, s.replica.isPrimary); err != nil {
		return err
	}
	return s.replica.run(ctx, "CONFIG SET cluster-replica-no-failover yes")
}

// settle looks again with the long timeout, since under the short one a busy machine can make any node seem dead.
func (c *cluster) settle(ctx context.Context) error {
	conditions := c.replicating()
	for _, m := range c.reachable() {
		conditions = append(conditions, c.agrees(m))
	}
	for _, timeout := range []string{timeOutSoon, timeOutSeldom} {
		if err := c.tell(ctx, timeout); err != nil {
			return err
		}
		if err := await(ctx, conditions...); err != nil {
			return err
		}
	}
	return nil
}

// agrees gives the condition that a node serves, and tells clients of the right servers for each slot.
func (c *cluster) agrees(m *member) condition {
	return func(ctx context.Context) (string, error) {
		about, err := m.info(ctx, "CLUSTER", "INFO")
		if err != nil || about["cluster_state"] != "ok" {
			return "the cluster is down", err
		}
		ranges, err := m.do(ctx, "CLUSTER", "SLOTS")
		for _, r := range ranges.Items {
			slot, _ := strconv.Atoi(r.Items[0].Text)
			s := c.owner(slot)
			if r.Items[2].Items[1].Text != s.primary.port || len(r.Items) < 4 && !c.network.isCut(s.replica) {
				return "a node does not know who serves a slot", err
			}
		}
		if err != nil {
			return "", err
		}
		nodes, err := m.do(ctx, "CLUSTER", "NODES")
		suspected := strings.Count(nodes.Text, ",fail") + strings.Count(nodes.Text, "handshake")
		return unless(suspected <= len(c.members)-len(c.reachable()), "a node is taken for dead"), err
	}
}

// moveSlots moves the keys to the next shard at once, as a resharding does, so
// that clients are sent on with ASK. The slots follow when the fault ends.
func (c *cluster) moveSlots(ctx context.Context, from *shard, keys []string) (undoer, error) {
	to := c.shards[(slices.Index(c.shards, from)+1)%shardCount]
	stored, err := from.primary.do(ctx, "KEYS", "*")
	if err != nil {
		return nil, err
	}
	for _, key := range stored.Items {
		keys = append(keys, key.Text)
	}
	slots := map[int]bool{}
	for _, key := range keys {
		slot, err := c.slotOf(ctx, key)
		if err != nil {
			return nil, err
		}
		if c.owner(slot) == from {
			slots[slot] = true
		}
	}
	if len(slots) == 0 {
		return nil, nil
	}
	c.follower.moving(from.primary, to.primary)
	for slot := range slots {
		if err := migrate(ctx, slot, from.primary, to.primary); err != nil {
			return nil, err
		}
	}
	return func(ctx context.Context) error {
		return c.handOver(ctx, slices.Collect(maps.Keys(slots)), from, to)
	}, nil
}

func migrate(ctx context.Context, slot int, from, to *member) error {
	setSlot := "CLUSTER SETSLOT " + strconv.Itoa(slot)
	if err := errors.Join(to.run(ctx, setSlot+" IMPORTING "+from.id), from.run(ctx, setSlot+" MIGRATING "+to.id)); err != nil {
		return err
	}
	for {
		keys, err := from.do(ctx, "CLUSTER", "GETKEYSINSLOT", strconv.Itoa(slot), "100")
		if err != nil || len(keys.Items) == 0 {
			return err
		}
		command := []string{"MIGRATE", loopback, to.port, "", "0", "10000", "KEYS"}
		for _, key := range keys.Items {
			command = append(command, key.Text)
		}
		if _, err := from.do(ctx, command...); err != nil {
			return err
		}
	}
}

// handOver tells the new owner first, so that no client is sent in a circle.
func (c *cluster) handOver(ctx context.Context, slots []int, from, to *shard) error {
	order := []*shard{to, from}
	for _, s := range c.shards {
		if s != to && s != from {
			order = append(order, s)
		}
	}
	for _, slot := range slots {
		for _, s := range order {
			if err := s.primary.run(ctx, fmt.Sprint("CLUSTER SETSLOT ", slot, " NODE ", to.primary.id)); err != nil {
				return err
			}
		}
		c.moved[slot] = to
	}
	return c.settle(ctx)
}
