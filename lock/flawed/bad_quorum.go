package flawed

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/lockrig/lockrig/lock"
)

// BadQuorum asks several servers and takes a yes from any of them, so as to
// stay available while the others are down.
//
// Pitfall: a server that one client missed is free for the next, and both hold
// the lock. Only more than half of the servers shuts everyone else out.
func BadQuorum(env lock.Env) (lock.Locker, error) {
	var nodes badQuorum
	for _, client := range env.Clients() {
		nodes = append(nodes, key{client: client, ttl: env.TTL})
	}
	return nodes, nil
}

type badQuorum []key

func (q badQuorum) vote(ctx context.Context, request func(key, context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, q[0].ttl/4)
	defer cancel()
	answers := make([]error, len(q))
	var all sync.WaitGroup
	for i, k := range q {
		all.Go(func() { answers[i] = request(k, ctx) })
	}
	all.Wait()
	if slices.Contains(answers, nil) { // it takes len(q)/2 + 1
		return nil
	}
	return errors.Join(answers...)
}

func (q badQuorum) TryAcquire(ctx context.Context, name string) (lock.Lease, error) {
	keys, token, start := slices.Clone(q), uuid.NewString(), time.Now()
	for i := range keys {
		keys[i].name, keys[i].token = name, token
	}
	err := keys.vote(ctx, key.setIfFree)
	if err == nil && time.Since(start) >= q[0].validity() {
		err = context.DeadlineExceeded
	}
	if err != nil {
		_ = keys.Release(context.WithoutCancel(ctx))
		return nil, err
	}
	return keys, nil
}

func (q badQuorum) Acquire(ctx context.Context, name string) (lock.Lease, error) {
	return whileBusy(ctx, q[0].ttl, func() (lock.Lease, error) { return q.TryAcquire(ctx, name) })
}

func (q badQuorum) Extend(ctx context.Context) error  { return q.vote(ctx, key.Extend) }
func (q badQuorum) Release(ctx context.Context) error { return q.vote(ctx, key.Release) }

func (q badQuorum) Close() (err error) {
	for _, k := range q {
		err = errors.Join(err, k.client.Close())
	}
	return err
}
