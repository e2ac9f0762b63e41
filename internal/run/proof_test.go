package run_test

import (
	"context"
	"errors"
	"maps"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/internal/run"
	"github.com/lockrig/lockrig/lock"
)

// bent is the reference lock, with one of its lease's calls replaced.
type bent struct {
	lock.Locker
	release, extend func(context.Context, lock.Lease) error
}

type bentLease struct {
	bent
	lease lock.Lease
}

func (b bent) factory(env lock.Env) (locker lock.Locker, err error) {
	b.Locker, err = lock.Reference(env)
	return b, err
}

func (b bent) TryAcquire(ctx context.Context, name string) (lock.Lease, error) {
	lease, err := b.Locker.TryAcquire(ctx, name)
	return bentLease{b, lease}, err
}

func (l bentLease) Release(ctx context.Context) error {
	if l.release == nil {
		return l.lease.Release(ctx)
	}
	return l.release(ctx, l.lease)
}

func (l bentLease) Extend(ctx context.Context) error {
	if l.extend == nil {
		return l.lease.(lock.Extender).Extend(ctx)
	}
	return l.extend(ctx, l.lease)
}

func init() {
	typo := func(context.Context, lock.Lease) error { return errors.New("no attribute tokn") }
	maps.Copy(testLocks, map[string]lock.Factory{
		"release-throws": bent{release: typo}.factory,
		"extend-throws":  bent{extend: typo}.factory,
		"release-idles":  bent{release: func(context.Context, lock.Lease) error { return nil }}.factory,
		"release-denies": bent{release: func(ctx context.Context, l lock.Lease) error { return errors.Join(l.Release(ctx), lock.ErrNotHeld) }}.factory,
		"release-is-mute": bent{release: func(ctx context.Context, l lock.Lease) error {
			return errors.Join(l.Release(ctx), errors.New("the library reports no outcome"))
		}}.factory,
		"never-granted": plainWith(func(ctx context.Context, c *redis.Client) error { return c.Do(ctx, "INCRBY", "n", "x").Err() }),
		"script-unsent": plainWith(func(ctx context.Context, c *redis.Client) error {
			return c.EvalSha(ctx, strings.Repeat("0", 40), nil).Err()
		}),
		"wrong-unit": func(env lock.Env) (lock.Locker, error) {
			env.TTL *= 1000
			return newPlain(env), nil
		},
	})
}

func TestAPassNeedsALockThatWorksWithNoFault(t *testing.T) {
	t.Parallel()
	runner := newRunner(t, "")
	for name, says := range map[string][]string{
		"flawed/none":    {"none of its commands reached"},
		"never-granted":  {"never granted", "the lock's error: ERR", "INCRBY n x"},
		"script-unsent":  {"EVALSHA", "has to send the script on NOSCRIPT"},
		"release-throws": {"did not let the next client in", "no attribute tokn"},
		"release-idles":  {"did not let the next client in", "sent no command"},
		"release-denies": {"was refused"},
		"extend-throws":  {"an extend", "no attribute tokn"},
		"deserter":       {"stopped working", "boom"},
	} {
		res, err := runner.Run(t.Context(), request(t, run.Sim, "lock: "+name+"\nworkload: {script: {A: [acquire]}}"))
		require.NoError(t, err)
		assert.NotEqual(t, checker.Pass, res.VerdictOn(checker.Violation), name)
		require.NotEmpty(t, res.Doubts, name)
		for _, words := range says {
			assert.Contains(t, res.Doubts[0], words, name)
		}
	}
	res, err := runner.Run(t.Context(), request(t, run.Sim, "lock: release-is-mute\n"+oneTurn))
	require.NoError(t, err)
	assert.Equal(t, checker.Pass, res.Verdict, "a release that works need not say so")
}

func TestAKeyThatOutlivesItsLeaseIsNoted(t *testing.T) {
	t.Parallel()
	runner := newRunner(t, "")
	for name, notes := range map[string]string{"wrong-unit": "is 1,000 times the lease", "plain": "^$"} {
		res, err := runner.Run(t.Context(), request(t, run.Sim, "lock: "+name+"\n"+oneTurn))
		require.NoError(t, err)
		assert.Regexp(t, notes, strings.Join(res.Notes, "\n"))
	}
}

func TestOnlyAFaultThatIsFeltCountsAsTried(t *testing.T) {
	t.Parallel()
	runner := newRunner(t, "")
	for fault, felt := range map[string]bool{
		"{do: restart, client: A, call: work}":             true,
		"{do: restart, client: A, call: acquire}":          false,
		"{do: evict, client: A, call: acquire}":            false,
		"{do: partition, client: A, call: work, for: 2s}":  true,
		"{do: partition, client: A, call: work, for: 1ms}": false,
	} {
		res, err := runner.Run(t.Context(), request(t, run.Sim, "workload: {script: {A: [acquire, work 50ms, release]}}\nfaults: ["+fault+"]"))
		require.NoError(t, err)
		assert.Equal(t, felt, len(res.Fired) == 1, fault)
	}
}
