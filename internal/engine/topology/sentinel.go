package topology

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/lockrig/lockrig/internal/engine/server"
)

const masterName = "lockrig"

// What sentinels are told. Redis keeps SENTINEL DEBUG for its own tests, to shorten the periods of its chatter.
const (
	// A replica is promoted only if its INFO is less than five pings old, and during an election it is asked once a second.
	chatterQuickly = "SENTINEL DEBUG info-period 100 ping-period 300 ask-period 50 publish-period 100"
	chatterSlowly  = "SENTINEL DEBUG info-period 10000 ping-period 1000 ask-period 1000 publish-period 2000"
	// neverTilt keeps a sentinel that a busy machine has held up from doing nothing for 30 s.
	neverTilt     = "SENTINEL DEBUG tilt-trigger 600000"
	suspectSoon   = "SENTINEL SET " + masterName + " down-after-milliseconds 300"
	suspectSeldom = "SENTINEL SET " + masterName + " down-after-milliseconds 600000"
)

// sentinels is a pair that three sentinels watch, of which two have to agree.
type sentinels struct {
	pair
	all []*member
}

func (s *sentinels) start(ctx context.Context) error {
	if err := s.pair.start(ctx); err != nil {
		return err
	}
	for i := range 3 {
		m, err := s.add()
		if err != nil {
			return err
		}
		m.sentinel, m.id = true, strings.Repeat(strconv.Itoa(i+1), 40)
		s.all = append(s.all, m)
		// A sentinel names each of its connections after its id.
		s.network.mark(m, "sentinel-"+m.id[:8])
	}
	var launches errgroup.Group
	for _, m := range s.all {
		launches.Go(func() error {
			return s.launch(ctx, m, server.Member{Sentinel: true, Config: func(string, int) string { return s.config(m) }})
		})
	}
	if err := launches.Wait(); err != nil {
		return err
	}
	if err := s.tell(ctx, neverTilt, suspectSeldom); err != nil {
		return err
	}
	return s.settle(ctx)
}

func (s *sentinels) config(m *member) string {
	text := fmt.Sprintf(`sentinel myid %[3]s
sentinel announce-ip %[2]s
sentinel announce-port %[4]s
sentinel monitor %[1]s %[2]s %[5]s 2
sentinel failover-timeout %[1]s 1500
sentinel known-replica %[1]s %[2]s %[6]s
`, masterName, loopback, m.id, m.port, s.shards[0].primary.port, s.shards[0].replica.port)
	for _, other := range s.all {
		if other != m {
			text += fmt.Sprintf("sentinel known-sentinel %s %s %s %s\n", masterName, loopback, other.port, other.id)
		}
	}
	return text
}

// killSubscribersOf spares the witness, which has the flag O, and the sentinels.
func killSubscribersOf(m *member) {
	ctx := context.Background()
	list, _ := m.do(ctx, "CLIENT", "LIST", "TYPE", "pubsub")
	for line := range strings.Lines(list.Text) {
		_, flags, _ := strings.Cut(line, " flags=")
		flags, _, _ = strings.Cut(flags, " ")
		id, _, _ := strings.Cut(line, " ")
		if !strings.Contains(flags, "O") && !strings.Contains(line, " name=sentinel-") {
			_, _ = m.do(ctx, "CLIENT", "KILL", "ID", strings.TrimPrefix(id, "id="))
		}
	}
}

func (s *sentinels) endpoints() []Endpoint {
	return s.eachMember(func(m *member) bool { return m.sentinel })
}

// tell sends commands to the sentinels that are not cut off.
func (s *sentinels) tell(ctx context.Context, commands ...string) error {
	for _, m := range s.reachable() {
		if err := m.run(ctx, commands...); err != nil {
			return err
		}
	}
	return nil
}

func (s *sentinels) reachable() []*member {
	return slices.DeleteFunc(slices.Clone(s.all), s.network.isCut)
}

func (s *sentinels) elect(ctx context.Context, sh *shard) error {
	if err := s.tell(ctx, chatterQuickly, suspectSoon); err != nil {
		return err
	}
	if err := await(ctx, s.allName(sh.replica)...); err != nil {
		return err
	}
	return s.tell(ctx, suspectSeldom)
}

// allName has the conditions that each sentinel takes m for a healthy primary.
func (s *sentinels) allName(m *member) (all []condition) {
	for _, sentinel := range s.reachable() {
		all = append(all, func(ctx context.Context) (string, error) {
			about, err := sentinel.do(ctx, "SENTINEL", "MASTER", masterName)
			return unless(field(about, "port") == m.port && field(about, "flags") == "master", "a sentinel does not name the primary"), err
		})
	}
	return all
}

func (s *sentinels) settle(ctx context.Context) error {
	sh := s.shards[0]
	conditions := slices.Concat(s.allName(sh.primary), s.replicating())
	for _, sentinel := range s.reachable() {
		conditions = append(conditions, func(ctx context.Context) (string, error) {
			list, err := sentinel.do(ctx, "SENTINEL", "REPLICAS", masterName)
			healthy := len(list.Items) == 1 && field(list.Items[0], "flags") == "slave" &&
				field(list.Items[0], "master-link-status") == "ok" && field(list.Items[0], "master-port") == sh.primary.port
			return unless(healthy || s.network.isCut(sh.replica), "a sentinel does not see a healthy replica"), err
		})
	}
	if err := s.tell(ctx, chatterQuickly); err != nil {
		return err
	}
	if err := await(ctx, conditions...); err != nil {
		return err
	}
	return s.tell(ctx, chatterSlowly)
}

// cutFirst cuts the sentinel that clients ask first off from the servers, and from the clients too if it is to be down.
func (s *sentinels) cutFirst(down bool, links Links) (undoer, error) {
	first := slices.Index(s.members, s.all[0])
	reconnect := s.network.cut(s.all[0])
	restore, err := links.Cut(func(_ string, endpoint int) bool { return down && endpoint == first })
	return func(ctx context.Context) error {
		reconnect()
		if err := restore(); err != nil {
			return err
		}
		return s.settle(ctx)
	}, err
}
