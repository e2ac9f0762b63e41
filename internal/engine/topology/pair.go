package topology

import "context"

// pair is a primary and a replica behind one address that follows the primary,
// as a managed service has it. lockrig itself promotes the replica.
type pair struct{ *group }

func (p pair) start(ctx context.Context) error {
	for range 2 {
		if _, err := p.add(); err != nil {
			return err
		}
	}
	if err := p.startShards(ctx, func(*member, string, int) string { return "" }); err != nil {
		return err
	}
	if err := p.settle(ctx); err != nil {
		return err
	}
	return p.watchShards()
}

func (p pair) endpoints() []Endpoint {
	return append(p.eachMember(func(*member) bool { return false }), Endpoint{Server: p.shards[0].primary.Server, Seed: true})
}

func (p pair) shardOf(context.Context, []string) (*shard, error) { return p.shards[0], nil }

func (p pair) elect(ctx context.Context, s *shard) error {
	return s.replica.run(ctx, "REPLICAOF NO ONE")
}

func (p pair) settle(ctx context.Context) error {
	s := p.shards[0]
	if p.network.isCut(s.replica) {
		return nil
	}
	if err := s.replica.run(ctx, "REPLICAOF "+loopback+" "+s.primary.port); err != nil {
		return err
	}
	return await(ctx, s.replicates)
}
