// Command go-zero is lockrig's adapter for go-zero's RedisLock.
package main

import (
	"context"
	"math"
	"net"
	"os"
	"sync/atomic"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"github.com/zeromicro/go-zero/core/logx"
	"github.com/zeromicro/go-zero/core/stores/redis"

	"github.com/lockrig/lockrig/adapter/go/internal/version"
	"github.com/lockrig/lockrig/internal/scaffold/templates/go/lockrig"
)

// tolerance is what go-zero adds to the whole seconds that it is asked for.
const tolerance = 500 * time.Millisecond

var gate dialGate

func main() {
	logx.SetWriter(logx.NewWriter(os.Stderr))
	lockrig.Serve(lockrig.About{Name: "go-zero " + version.Of("github.com/zeromicro/go-zero"), Can: []string{"threads", "cancel"}}, open)
}

func open(run *lockrig.Run) (lock lockrig.Lock, err error) {
	addr, err := run.Addr()
	if err != nil {
		return lock, err
	}
	gate.addr.Store(addr)
	store, err := redis.NewRedis(redis.RedisConf{Host: addr, Type: redis.NodeType, NonBlock: true}, redis.WithHook(&gate))
	seconds := int(math.Ceil((run.TTL - tolerance).Seconds()))
	run.TTL = time.Duration(seconds)*time.Second + tolerance
	lock.Acquire = func(ctx context.Context, lease *lockrig.Lease) (bool, error) {
		library := redis.NewRedisLock(store, lease.Name)
		library.SetExpire(seconds)
		lease.Handle = library
		return library.AcquireCtx(ctx)
	}
	lock.Release = func(ctx context.Context, lease *lockrig.Lease) (bool, error) {
		return lease.Handle.(*redis.RedisLock).ReleaseCtx(ctx)
	}
	return lock, err
}

// A dialGate lets only the present run's client connect. go-zero keeps one
// client for each address for good, and has no way to close it.
type dialGate struct{ addr atomic.Value }

func (g *dialGate) DialHook(next goredis.DialHook) goredis.DialHook {
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		if g.addr.Load() != addr {
			return nil, net.ErrClosed
		}
		return next(ctx, network, addr)
	}
}

func (*dialGate) ProcessHook(next goredis.ProcessHook) goredis.ProcessHook { return next }

func (*dialGate) ProcessPipelineHook(next goredis.ProcessPipelineHook) goredis.ProcessPipelineHook {
	return next
}
