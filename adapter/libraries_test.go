//go:build adapters

package adapter_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockrig/lockrig/internal/engine/server"
	"github.com/lockrig/lockrig/internal/subject/child"
	"github.com/lockrig/lockrig/lock"
)

const (
	// longTTL does not run out during a test, however slow the machine.
	longTTL  = time.Minute
	shortTTL = time.Second
	patience = 30 * time.Second
	poll     = 5 * time.Millisecond
	lockName = "tickets"
)

// traits are what a library is known to do. A test fails if its adapter says otherwise.
type traits struct {
	can                       string
	deadline, fence, noAnswer bool // noAnswer: to a release or an extend
	// lateDeadline is counted from the reply, and a library that hidesErrors calls them refusals.
	lateDeadline, hidesErrors bool
	permits                   int // more than one
}

var plain = traits{can: "wait extend threads cancel clock", deadline: true}

var libraryTraits = map[string]traits{
	"redisson":                  {can: "wait renew threads cancel reenter"},
	"redisson-fenced":           {can: "wait renew threads cancel reenter", fence: true},
	"redisson-multi":            {can: "wait renew threads cancel reenter several", hidesErrors: true},
	"redlock-py":                {can: "wait threads clock", noAnswer: true, hidesErrors: true},
	"sesamecare-redlock":        {can: "wait extend threads clock several", deadline: true},
	"simple-redis-mutex":        {can: "wait extend threads clock", fence: true, noAnswer: true},
	"verrou":                    {can: "wait extend threads clock", lateDeadline: true},
	"ioredis-lock":              {can: "wait extend threads clock"},
	"redisson-read-write":       {can: "wait renew threads cancel reenter shared"},
	"redisson-semaphore":        {can: "wait extend threads cancel", permits: 2},
	"spring":                    {can: "wait extend threads cancel reenter"},
	"redis-py":                  {can: "wait extend threads clock"},
	"redis-py-asyncio":          {can: "wait extend threads cancel clock"},
	"python-redis-lock":         {can: "wait extend threads clock"},
	"pottery":                   {can: "wait extend threads clock"},
	"redlock4":                  {can: "wait extend threads clock several", deadline: true},
	"redlock5":                  {can: "wait extend threads clock several", deadline: true},
	"redis-semaphore":           {can: "wait renew lost threads cancel clock", noAnswer: true},
	"redis-semaphore-semaphore": {can: "wait renew lost threads cancel clock", noAnswer: true, permits: 2},
	"rueidislock":               {can: "wait renew lost threads cancel", noAnswer: true},
	"go-zero":                   {can: "threads cancel"},
}

func TestLibraries(t *testing.T) {
	t.Parallel()
	var libraries []struct {
		ID, Exec string
		Nodes    []int
	}
	list, err := os.ReadFile("libraries.json")
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(list, &libraries))
	require.Len(t, libraries, len(libraryTraits))
	for _, library := range libraries {
		t.Run(library.ID, func(t *testing.T) {
			t.Parallel()
			require.Contains(t, libraryTraits, library.ID)
			drive(t, "cd .. && exec "+library.Exec, libraryTraits[library.ID], library.Nodes[len(library.Nodes)-1])
		})
	}
}

func drive(t *testing.T, command string, traits traits, mostNodes int) {
	pool := child.NewPool(command)
	t.Cleanup(pool.Close)
	var nodes []*redis.Client
	for range max(mostNodes, 2) {
		nodes = append(nodes, startRedis(t))
	}
	run := func(name string, nodes []*redis.Client, check func(*rig)) {
		t.Run(name, func(t *testing.T) {
			r := &rig{T: t, traits: traits, pool: pool, nodes: nodes}
			r.flush()
			check(r)
		})
	}
	run("abilities", nodes[:1], (*rig).checkAbilities)
	run("error", nodes[:1], (*rig).checkError)
	if traits.permits > 1 {
		run("permits", nodes[:1], (*rig).checkPermits)
		return
	}
	for name, check := range map[string]func(*rig){
		"grant, refusal and release": (*rig).checkExclusion,
		"extend":                     (*rig).checkExtend,
		"renew":                      (*rig).checkRenew,
		"expiry":                     (*rig).checkExpiry,
		"loss":                       (*rig).checkLoss,
		"wait":                       (*rig).checkWait,
		"threads":                    (*rig).checkThreads,
		"cancel":                     (*rig).checkCancel,
		"clock":                      (*rig).checkClock,
		"reenter":                    (*rig).checkReenter,
		"shared":                     (*rig).checkShared,
	} {
		run(name, nodes[:1], check)
	}
	run("init again", nodes[:2], (*rig).checkInitAgain)
	run("init during a renewal", nodes[:2], (*rig).checkInitDuringRenewal)
	if mostNodes > 1 {
		run("quorum", nodes, (*rig).checkExclusion)
	} else {
		run("too many nodes", nodes, (*rig).checkOneNodeOnly)
	}
}

func startRedis(t *testing.T) *redis.Client {
	node, err := server.Launch(t.Context(), "redis-server")
	require.NoError(t, err)
	t.Cleanup(func() { _ = node.Close() })
	client := redis.NewClient(&redis.Options{Addr: node.Addr()})
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// A rig is one check of one adapter.
type rig struct {
	*testing.T
	traits
	pool  *child.Pool
	nodes []*redis.Client
}

func (r *rig) env(ttl time.Duration) lock.Env {
	env := lock.Env{TTL: ttl}
	for _, node := range r.nodes {
		env.Nodes = append(env.Nodes, lock.Node{Addr: node.Options().Addr})
	}
	return env
}

func (r *rig) flush() {
	for _, node := range r.nodes {
		require.NoError(r, node.FlushAll(r.Context()).Err())
	}
}

func (r *rig) start(ttl time.Duration) *child.Client {
	client, err := r.pool.Open(r.Context(), r.env(ttl))
	require.NoError(r, err)
	r.Cleanup(func() {
		client.Done()
		assert.NoError(r, client.Err())
	})
	return client
}

// needs skips a check of an ability that the library lacks.
func (r *rig) needs(ability string) {
	if !strings.Contains(r.can, ability) {
		r.Skip("the library has no " + ability)
	}
}

// acquire asks until it is granted: on a busy machine, a library's own timeout may end an attempt.
func (r *rig) acquire(client lock.Locker) (lease lock.Lease) {
	require.EventuallyWithT(r, func(c *assert.CollectT) {
		var err error
		lease, err = client.TryAcquire(r.Context(), lockName)
		assert.NoError(c, err)
	}, patience, poll)
	return lease
}

func (r *rig) assertBusy(client lock.Locker) {
	assert.EventuallyWithT(r, func(c *assert.CollectT) {
		_, err := client.TryAcquire(r.Context(), lockName)
		assert.Error(r, err, "granted twice")
		assert.ErrorIs(c, err, lock.ErrBusy)
	}, patience, poll)
}

func (r *rig) assertRelease(lease lock.Lease, want error) {
	r.assertOutcome(lease.Release(r.Context()), want)
}

func (r *rig) assertOutcome(err, want error) {
	if r.noAnswer {
		assert.ErrorIs(r, err, child.ErrUnreported)
	} else {
		assert.ErrorIs(r, err, want)
	}
}

// expiry is when the lock's key on the first node expires, or the zero time if there is none.
func (r *rig) expiry() time.Time {
	for _, key := range r.nodes[0].Keys(r.Context(), "*"+lockName).Val() {
		if at := r.nodes[0].PExpireTime(r.Context(), key).Val(); at > 0 {
			return time.UnixMilli(at.Milliseconds())
		}
	}
	return time.Time{}
}

// assertStated holds what the adapter says against the key that was set after the time asked.
func (r *rig) assertStated(client *child.Client, lease lock.Lease, asked time.Time) {
	expiry := r.expiry()
	assert.WithinRange(r, expiry, asked.Add(client.TTL()).Truncate(time.Millisecond), time.Now().Add(client.TTL()))
	if until := lease.(lock.Deadliner).Until(); r.deadline {
		assert.WithinRange(r, until, asked.Add(client.TTL()*9/10), expiry)
	} else if r.lateDeadline {
		assert.WithinRange(r, until, asked.Add(client.TTL()*9/10), time.Now().Add(client.TTL()))
	} else {
		assert.Zero(r, until)
	}
}

func (r *rig) checkExclusion() {
	a, b := r.start(longTTL), r.start(longTTL)
	asked := time.Now()
	first := r.acquire(a)
	require.Eventually(r, func() bool { return !r.expiry().IsZero() }, patience, poll, "a quorum need not include the first node")
	r.assertStated(a, first, asked)
	r.assertBusy(b)
	r.assertRelease(first, nil)
	second := r.acquire(b)
	r.assertRelease(second, nil)
	select {
	case <-first.(lock.Watcher).Lost():
		r.Error("a release was reported as a loss")
	default:
	}
	fencer, fenced := first.(lock.Fencer)
	if require.Equal(r, r.fence, fenced); fenced {
		assert.Greater(r, second.(lock.Fencer).Fence(), fencer.Fence())
	}
}

func (r *rig) checkExtend() {
	r.needs("extend")
	client := r.start(longTTL)
	lease := r.acquire(client)
	require.True(r, r.nodes[0].PExpire(r.Context(), r.nodes[0].Keys(r.Context(), "*"+lockName).Val()[0], longTTL/2).Val())
	asked := time.Now()
	r.assertOutcome(lease.(lock.Extender).Extend(r.Context()), nil)
	r.assertStated(client, lease, asked)
	r.flush()
	r.assertOutcome(lease.(lock.Extender).Extend(r.Context()), lock.ErrNotHeld)
}

func (r *rig) checkRenew() {
	r.needs("renew")
	r.acquire(r.start(3 * shortTTL))
	first := r.expiry()
	require.NotZero(r, first)
	assert.Eventually(r, func() bool { return r.expiry().After(first) }, patience, poll)
}

func (r *rig) checkExpiry() {
	a, b := r.start(shortTTL), r.start(longTTL)
	expired := r.acquire(a)
	require.NoError(r, a.Pause())
	next := r.acquire(b)
	require.NoError(r, a.Resume())
	r.assertRelease(expired, lock.ErrNotHeld)
	r.assertBusy(a)
	r.assertRelease(next, nil)
	r.acquire(a)
}

func (r *rig) checkLoss() {
	r.needs("lost")
	lease := r.acquire(r.start(shortTTL))
	r.flush()
	select {
	case <-lease.(lock.Watcher).Lost():
	case <-time.After(patience):
		r.Error("no loss was signalled")
	}
}

func (r *rig) checkWait() {
	r.needs("wait")
	a, b := r.start(shortTTL), r.start(longTTL)
	held := r.acquire(b)
	brief, cancel := context.WithTimeout(r.Context(), 100*time.Millisecond)
	defer cancel()
	_, err := a.Acquire(brief, lockName)
	require.ErrorIs(r, err, lock.ErrBusy)
	r.assertRelease(held, nil)

	r.acquire(a)
	a.Kill()
	long, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	lease, err := b.Acquire(long, lockName)
	require.NoError(r, err)
	r.assertRelease(lease, nil)
}

func (r *rig) checkError() {
	client := r.start(longTTL)
	require.NoError(r, r.nodes[0].ConfigSet(r.Context(), "min-replicas-to-write", "1").Err())
	defer r.nodes[0].ConfigSet(r.Context(), "min-replicas-to-write", "0")
	_, err := client.TryAcquire(r.Context(), lockName)
	require.Error(r, err)
	assert.Equal(r, r.hidesErrors, errors.Is(err, lock.ErrBusy), err)
}

// checkInitAgain moves every process to a second node while one of them holds the lock on the first.
func (r *rig) checkInitAgain() {
	old, moved := *r, *r
	old.nodes, moved.nodes = r.nodes[:1], r.nodes[1:]
	holder := old.start(shortTTL)
	old.acquire(holder)
	holder.Done()

	a, b := moved.start(longTTL), moved.start(longTTL) // no check leaves more than two
	assert.Eventually(r, func() bool { return old.expiry().IsZero() }, patience, poll, "the old client still renews")
	require.NoError(r, old.nodes[0].ClientKillByFilter(r.Context(), "TYPE", "normal").Err())
	assert.Never(r, func() bool {
		return strings.Count(old.nodes[0].ClientList(r.Context()).Val(), "\n") > int(old.nodes[0].PoolStats().TotalConns)
	}, shortTTL, 10*poll, "the old client reconnects")
	moved.acquire(a)
	moved.assertBusy(b)
}

// checkInitDuringRenewal drops a client whose renewal is stuck, which must not end its process.
func (r *rig) checkInitDuringRenewal() {
	r.needs("renew")
	old, moved := *r, *r
	old.nodes, moved.nodes = r.nodes[:1], r.nodes[1:]
	holder := old.start(shortTTL)
	old.acquire(holder)
	stuck := old.nodes[0]
	require.NoError(r, stuck.Do(r.Context(), "CLIENT", "PAUSE", patience.Milliseconds(), "WRITE").Err())
	defer stuck.ClientUnpause(r.Context())
	require.Eventually(r, func() bool {
		return strings.Contains(stuck.Info(r.Context(), "clients").Val(), "blocked_clients:1")
	}, patience, poll)
	holder.Done()

	a, b := moved.start(longTTL), moved.start(longTTL)
	moved.acquire(a)
	moved.assertBusy(b)
}

func (r *rig) checkOneNodeOnly() {
	_, err := r.pool.Open(r.Context(), r.env(longTTL))
	assert.ErrorContains(r, err, "one node")
}
