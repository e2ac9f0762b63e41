package run_test

import (
	"context"
	"net"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/internal/engine/server/servertest"
	"github.com/lockrig/lockrig/internal/run"
	"github.com/lockrig/lockrig/lock"
)

// asksOnce learns the primary from a sentinel when it starts, and never again.
func asksOnce(env lock.Env) (lock.Locker, error) {
	dial := env.Sentinel.Dialer
	sentinel := redis.NewSentinelClient(&redis.Options{Addr: env.Sentinel.SentinelAddrs[0], Dialer: dial})
	defer func() { _ = sentinel.Close() }()
	primary, err := sentinel.GetMasterAddrByName(context.Background(), env.Sentinel.MasterName).Result()
	if err != nil {
		return nil, err
	}
	options := &redis.Options{Addr: net.JoinHostPort(primary[0], primary[1]), Dialer: dial, ContextTimeoutEnabled: true}
	return lock.Reference(lock.Env{TTL: env.TTL, Nodes: []lock.Node{{Options: options}}})
}

func TestOnRealRedisAClientHasToAskForTheNewPrimary(t *testing.T) {
	t.Parallel()
	runner := newRunner(t, servertest.RealRedis(t))
	req := request(t, run.Live, `
lockrig: 2
topology: sentinel
ttl: 1s
workload:
  script:
    A: [poll, work 1ms, release, after fault, poll 5ttl, release]
faults:
  - {do: kill-primary, client: A, call: work, for: 1ms}`)
	res, err := runner.Confirmed(t.Context(), req)
	require.NoError(t, err)
	assert.Empty(t, violations(res.Harms()), "%+v", res.Findings)

	req.Lock = run.InProcess("asks-once", asksOnce)
	res, err = runner.Run(t.Context(), req)
	require.NoError(t, err)
	require.True(t, res.Shows(checker.Unavailable, checker.Violation), "%+v %v", res.Findings, res.Doubts)
	assert.Equal(t, "stale-primary", res.Findings[0].CauseID)
}

func TestOnRealRedisTheWitnessSeesAWrongDeleteOnEachTopology(t *testing.T) {
	t.Parallel()
	runner := newRunner(t, servertest.RealRedis(t))
	for _, topology := range []string{"replica", "sentinel", "cluster"} {
		res, err := runner.Run(t.Context(), request(t, run.Live, `
lockrig: 2
lock: flawed/get-then-del
topology: `+topology+`
ttl: 1s
workload:
  script:
    A: [poll, release]
    B: [after fault, poll, after A finishes, release]
faults:
  - {do: hold-request, client: A, call: release, command: 2, until: rival-granted}`))
		require.NoError(t, err)
		assert.True(t, res.Shows(checker.WrongOwnerDelete, checker.Violation), "%s: %+v %v", topology, res.Findings, res.Doubts)
	}
}
