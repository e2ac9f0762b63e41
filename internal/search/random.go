package search

import (
	"context"
	"math/rand/v2"
	"slices"

	"github.com/lockrig/lockrig/internal/result"
	"github.com/lockrig/lockrig/internal/search/generate"
	"github.com/lockrig/lockrig/nemesis"
)

// pairs adds a second fault to singles drawn at random.
func (s *search) pairs(ctx context.Context, p *plan, allowed allowance) error {
	if len(p.singles) == 0 {
		return nil
	}
	st := s.begin("pairs", p, 0)
	more := func(i int) bool { return allowed.covers(i*generate.SecondFaults) && !s.timeToShrink() }
	return s.each(ctx, p.engine, more, func(i int) error {
		rng, order := s.random(i), i*(generate.SecondFaults+1)
		first := p.singles[rng.IntN(len(p.singles))]
		res, err := s.try(ctx, st, order, first, result.KeepHistory)
		if err != nil || res.History == nil {
			return err
		}
		for n, pair := range generate.Pairs(first, res.History, rng) {
			if err == nil && s.canRun(p, pair) {
				_, err = s.try(ctx, st, order+n+1, pair, result.KeepNothing)
			}
		}
		return err
	})
}

// storms are contention under random faults, each seed with its own mix of kinds.
func (s *search) storms(ctx context.Context, p *plan, allowed allowance) error {
	if !p.control.Granted {
		return nil
	}
	kinds := p.stormKinds()
	st := s.begin("random runs", p, 0)
	return s.each(ctx, p.engine, func(i int) bool { return allowed.covers(i) && !s.timeToShrink() }, func(i int) error {
		rng, mix := s.random(i), nemesis.Weather()
		if i%2 == 1 {
			mix = slices.Clone(kinds)
		}
		rng.Shuffle(len(mix), func(a, b int) { mix[a], mix[b] = mix[b], mix[a] })
		sc := generate.Storm(p.base, s.Seed+s.Shard.nth(i)+1, mix[:1+rng.IntN(5)])
		generate.ForKind(sc.Workload.Contention, p.control.Profile)
		sc.Workload.Threads = p.control.Threads && i%4 == 3
		if p.skips {
			sc = generate.WithoutTimers(sc)
		}
		_, err := s.try(ctx, st, i, sc, result.KeepNothing)
		return err
	})
}

func (p *plan) stormKinds() []nemesis.Kind {
	return slices.DeleteFunc(nemesis.Kinds(), func(k nemesis.Kind) bool {
		return k.Traits().Once || k == nemesis.ClientClock || p.control.Refuses(k) != nil
	})
}

func (s *search) random(i int) *rand.Rand {
	return rand.New(rand.NewPCG(uint64(s.Seed), uint64(s.Shard.nth(i))))
}
