package lock_test

import (
	"context"
	"strconv"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockrig/lockrig/lock"
	"github.com/lockrig/lockrig/lock/internal/bubble"
)

const (
	ttl      = bubble.TTL
	validity = ttl - ttl/100 - time.Millisecond
)

func everyLock(t *testing.T, test func(*testing.T, *bubble.World)) {
	t.Run("renewing", func(t *testing.T) { bubble.Run(t, lock.Renewing, 1, test) })
	everyLockThatExpires(t, test)
}

func everyLockThatExpires(t *testing.T, test func(*testing.T, *bubble.World)) {
	t.Run("reference", func(t *testing.T) { bubble.Run(t, lock.Reference, 1, test) })
	t.Run("fenced", func(t *testing.T) { bubble.Run(t, lock.Fenced, 1, test) })
	t.Run("redlock", func(t *testing.T) { bubble.Run(t, lock.Redlock, 5, test) })
}

func plan(links []*bubble.Link, faults ...bubble.Fault) {
	for _, link := range links {
		link.Plan(faults...)
	}
}

func until(lease lock.Lease) time.Time { return lease.(lock.Deadliner).Until() }

func requireUnknown(t *testing.T, err error) {
	t.Helper()
	require.Error(t, err)
	require.NotErrorIs(t, err, lock.ErrBusy)
	require.NotErrorIs(t, err, lock.ErrNotHeld)
}

func TestExcludesUntilItsDeadline(t *testing.T) {
	everyLockThatExpires(t, func(t *testing.T, w *bubble.World) {
		a, b := w.Client(), w.Client()
		first := a.Take("x")
		time.Sleep(ttl / 2)
		require.NoError(t, first.Extend(t.Context()))
		assert.Equal(t, validity, time.Until(until(first)))
		time.Sleep(validity)
		require.ErrorIs(t, b.Try("x"), lock.ErrBusy)
		time.Sleep(ttl - validity)
		b.Take("x")

		require.ErrorIs(t, first.Extend(t.Context()), lock.ErrNotHeld)
		require.ErrorIs(t, first.Release(t.Context()), lock.ErrNotHeld)
		assert.Equal(t, len(w.Servers), w.Keys("x"))
	})
}

func TestLeavesARivalsKeyAlone(t *testing.T) {
	everyLock(t, func(t *testing.T, w *bubble.World) {
		lease := w.Client().Take("x")
		for _, server := range w.Servers {
			require.NoError(t, server.Set("x", "rival"))
			server.SetTTL("x", time.Hour)
		}
		require.ErrorIs(t, lease.Extend(t.Context()), lock.ErrNotHeld)
		assert.False(t, until(lease).After(time.Now()))
		require.ErrorIs(t, lease.Release(t.Context()), lock.ErrNotHeld)
		assert.Equal(t, time.Hour, w.Servers[0].TTL("x"))
	})
}

func TestRetryAfterALostReplyFindsItsOwnToken(t *testing.T) {
	everyLock(t, func(t *testing.T, w *bubble.World) {
		a := w.Client()
		plan(a.Links, bubble.Fault{Cut: true})
		start := time.Now()
		assert.Equal(t, start.Add(validity), until(a.Take("x")))
	})
}

func TestDeadlineCountsFromBeforeTheRequest(t *testing.T) {
	everyLockThatExpires(t, func(t *testing.T, w *bubble.World) {
		a := w.Client()
		plan(a.Links, bubble.Fault{HoldReply: ttl / 4}, bubble.Fault{HoldReply: ttl / 4})
		lease := a.Take("x")
		assert.Equal(t, validity-ttl/4, time.Until(until(lease)))
		require.NoError(t, lease.Extend(t.Context()))
		assert.Equal(t, validity-ttl/4, time.Until(until(lease)))
	})
}

func TestNeverSaysYesAfterTheLeaseRanOut(t *testing.T) {
	for name, deadlines := range map[string]bool{"client with deadlines": true, "client without": false} {
		factory := func(env lock.Env) (lock.Locker, error) {
			env.Nodes[0].Options.ContextTimeoutEnabled = deadlines
			return lock.Reference(env)
		}
		t.Run(name, func(t *testing.T) {
			bubble.Run(t, factory, 1, func(t *testing.T, w *bubble.World) {
				a := w.Client()
				plan(a.Links, bubble.Fault{HoldReply: ttl - time.Millisecond})
				requireUnknown(t, a.Try("x"))
				assert.Zero(t, w.Keys("x"))

				lease := a.Take("x")
				plan(a.Links, bubble.Fault{HoldReply: ttl})
				require.ErrorIs(t, lease.Extend(t.Context()), lock.ErrNotHeld)
			})
		})
	}
}

func TestCancelledAcquireLeavesNoKey(t *testing.T) {
	everyLock(t, func(t *testing.T, w *bubble.World) {
		a := w.Client()
		plan(a.Links, bubble.Fault{HoldRequest: ttl / 4})
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(ttl/8, cancel)
		_, err := a.Wait(ctx, "x")
		require.ErrorIs(t, err, context.Canceled)
		assert.Zero(t, w.Keys("x"))
	})
}

func TestReleaseWorksWithAnEndedContext(t *testing.T) {
	everyLock(t, func(t *testing.T, w *bubble.World) {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		require.NoError(t, w.Client().Take("x").Release(ctx))
		assert.Zero(t, w.Keys("x"))
	})
}

func TestReleaseWorksWithAContextThatEndsMeanwhile(t *testing.T) {
	ends := map[string]func(context.Context) (context.Context, context.CancelFunc){
		"deadline": func(ctx context.Context) (context.Context, context.CancelFunc) {
			return context.WithTimeout(ctx, time.Millisecond)
		},
		"cancel": func(ctx context.Context) (context.Context, context.CancelFunc) {
			ctx, cancel := context.WithCancel(ctx)
			time.AfterFunc(time.Millisecond, cancel)
			return ctx, cancel
		},
	}
	for name, end := range ends {
		t.Run(name, func(t *testing.T) {
			everyLock(t, func(t *testing.T, w *bubble.World) {
				a := w.Client()
				lease := a.Take("x")
				// The context ends between the script's two round trips.
				plan(a.Links, bubble.Fault{Error: "NOSCRIPT No matching script", HoldReply: ttl / 10})
				ctx, cancel := end(t.Context())
				defer cancel()
				require.NoError(t, lease.Release(ctx))
				assert.Zero(t, w.Keys("x"))
			})
		})
	}
}

func TestCancelledCallsIntoABlackHoleEndWithinHalfATTL(t *testing.T) {
	everyLock(t, func(t *testing.T, w *bubble.World) {
		a := w.Client()
		lease := a.Take("x")
		for _, link := range a.Links {
			link.BlackHole()
		}
		acquire := func(ctx context.Context) error {
			_, err := a.Wait(ctx, "y")
			return err
		}
		for _, call := range []func(context.Context) error{lease.Extend, lease.Release, acquire} {
			ctx, cancel := context.WithCancel(t.Context())
			time.AfterFunc(time.Millisecond, cancel)
			start := time.Now()
			require.ErrorIs(t, call(ctx), context.Canceled)
			// Redlock waits a tenth of the TTL for a minority.
			limit := time.Millisecond + ttl/2
			if len(a.Links) > 1 {
				limit += ttl / 10
			}
			assert.LessOrEqual(t, time.Since(start), limit)
		}
	})
}

func TestAcquireThatLandsAfterItWasGivenUpIsUndone(t *testing.T) {
	everyLock(t, func(t *testing.T, w *bubble.World) {
		a := w.Client()
		plan(a.Links, bubble.Fault{HoldRequest: 3 * ttl / 4})
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Millisecond, cancel)
		_, err := a.Wait(ctx, "x")
		require.ErrorIs(t, err, context.Canceled)
		time.Sleep(3 * ttl / 4)
		assert.Zero(t, w.Keys("x"))
	})
}

func TestLateCleanUpMissesTheNextAttempt(t *testing.T) {
	everyLock(t, func(t *testing.T, w *bubble.World) {
		a := w.Client()
		plan(a.Links, bubble.Fault{Error: "ERR once"}, bubble.Fault{Command: "evalsha", Cut: true, HoldRequest: ttl / 2})
		_, err := a.Wait(t.Context(), "x")
		require.NoError(t, err)
		time.Sleep(3 * ttl / 4)
		assert.Equal(t, len(w.Servers), w.Keys("x"))
	})
}

func TestLateDuplicateDoesNotReviveAReleasedLease(t *testing.T) {
	everyLock(t, func(t *testing.T, w *bubble.World) {
		a := w.Client()
		plan(a.Links, bubble.Fault{Cut: true, HoldRequest: ttl / 2})
		lease := a.Take("x")
		require.NoError(t, lease.Release(t.Context()))
		time.Sleep(ttl / 2)
		require.Equal(t, len(w.Servers), w.Keys("x"))
		require.ErrorIs(t, lease.Extend(t.Context()), lock.ErrNotHeld)
		time.Sleep(ttl)
		assert.Zero(t, w.Keys("x"))
	})
}

func TestSurvivesAForgottenScript(t *testing.T) {
	everyLock(t, func(t *testing.T, w *bubble.World) {
		a := w.Client()
		forgotten := bubble.Fault{Command: "evalsha", Error: "NOSCRIPT No matching script"}
		plan(a.Links, forgotten, forgotten, forgotten)
		lease := a.Take("x")
		require.NoError(t, lease.Extend(t.Context()))
		require.NoError(t, lease.Release(t.Context()))
	})
}

func TestWorksOnAServerWithoutSetNXGet(t *testing.T) {
	bubble.Run(t, lock.Reference, 1, func(t *testing.T, w *bubble.World) {
		a := w.Client()
		old := bubble.Fault{Command: "set", Error: "ERR syntax error"}
		plan(a.Links, old, old)
		a.Take("x")
		assert.Equal(t, ttl, w.Servers[0].TTL("x"))
		require.ErrorIs(t, a.Try("x"), lock.ErrBusy)
	})
}

func TestAcquireWaits(t *testing.T) {
	everyLockThatExpires(t, func(t *testing.T, w *bubble.World) {
		a, b := w.Client(), w.Client()
		start := time.Now()
		a.Take("x")
		ctx, cancel := context.WithTimeout(t.Context(), ttl/2)
		defer cancel()
		_, err := b.Wait(ctx, "x")
		require.ErrorIs(t, err, lock.ErrBusy)
		require.ErrorIs(t, err, context.DeadlineExceeded)

		_, err = b.Wait(t.Context(), "x")
		require.NoError(t, err)
		assert.WithinRange(t, time.Now(), start.Add(ttl), start.Add(ttl+ttl/10))
	})
}

func TestAcquireReportsALastingError(t *testing.T) {
	everyLock(t, func(t *testing.T, w *bubble.World) {
		a := w.Client()
		for _, server := range w.Servers {
			server.SetError("NOPERM not for you")
		}
		_, err := a.Wait(t.Context(), "x")
		requireUnknown(t, err)
		require.ErrorContains(t, err, "NOPERM")
	})
}

func TestCallsIntoABlackHoleEnd(t *testing.T) {
	everyLock(t, func(t *testing.T, w *bubble.World) {
		a := w.Client()
		lease := a.Take("x")
		for _, link := range a.Links {
			link.BlackHole()
		}
		start := time.Now()
		requireUnknown(t, lease.Release(t.Context()))
		requireUnknown(t, a.Try("y"))
		assert.LessOrEqual(t, time.Since(start), 5*ttl/2)
	})
}

func TestFencesRise(t *testing.T) {
	bubble.Run(t, lock.Fenced, 1, func(t *testing.T, w *bubble.World) {
		a := w.Client()
		last := int64(0)
		for _, fault := range []bubble.Fault{{}, {Cut: true}, {Cut: true, HoldRequest: ttl / 2}, {}} {
			plan(a.Links, fault)
			fence := a.Take("x").(lock.Fencer).Fence()
			assert.Greater(t, fence, last)
			last = fence
			time.Sleep(ttl)
		}
	})
}

func TestFencesRiseBeyondWhatALuaNumberHolds(t *testing.T) {
	bubble.Run(t, lock.Fenced, 1, func(t *testing.T, w *bubble.World) {
		a := w.Client()
		const start = int64(1) << 60
		require.NoError(t, w.Servers[0].Set("x:fence", strconv.FormatInt(start, 10)))
		for n := range int64(3) {
			lease := a.Take("x")
			assert.Equal(t, start+n+1, lease.(lock.Fencer).Fence())
			require.NoError(t, lease.Release(t.Context()))
		}
	})
}

func TestFencedRefusesTheNameOfACounter(t *testing.T) {
	bubble.Run(t, lock.Fenced, 1, func(t *testing.T, w *bubble.World) {
		a := w.Client()
		start := time.Now()
		_, err := a.Wait(t.Context(), "x:fence")
		requireUnknown(t, err)
		require.ErrorContains(t, err, `the lock "x" counts its fencing tokens`)
		assert.Zero(t, time.Since(start))
		a.Take("x")
	})
	bubble.Run(t, lock.Reference, 1, func(_ *testing.T, w *bubble.World) { w.Client().Take("x:fence") })
}

func TestConstructorsRefuseNonsense(t *testing.T) {
	env := lock.Env{TTL: 30, Nodes: []lock.Node{{Options: &redis.Options{}}}}
	for _, factory := range []lock.Factory{lock.Reference, lock.Renewing, lock.Fenced, lock.Redlock} {
		_, err := factory(env)
		require.ErrorContains(t, err, "a TTL of 30ns is shorter than 10ms")
	}
	_, err := lock.NewRedlock(nil, time.Second)
	require.ErrorContains(t, err, "no Redis client")
}
