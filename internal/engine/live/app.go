package live

import (
	"context"
	"errors"
	"net"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/engine/proxy"
	"github.com/lockrig/lockrig/internal/rig"
	"github.com/lockrig/lockrig/internal/rig/loop"
	"github.com/lockrig/lockrig/internal/rig/tap"
	"github.com/lockrig/lockrig/internal/subject/app"
	"github.com/lockrig/lockrig/nemesis"
)

// OpenApp gives an application a server and links that last for all its runs,
// since its copies keep their connections. The result has to be closed.
func (pool *Pool) OpenApp(ctx context.Context, file *app.File, t nemesis.Topology) (*rig.App, error) {
	s, _ := pool.take(t)
	if err := pool.startServers(ctx, s, 1, false); err != nil {
		return nil, err
	}
	e := &appEngine{engine: &engine{loop: loop.Start(nil), pool: pool, servers: s, lost: map[int]func(error){}}}
	e.ctx, e.end = context.WithCancel(context.WithoutCancel(ctx))
	e.failed, e.abort = context.WithCancelCause(context.WithoutCancel(ctx))
	a, err := rig.OpenApp(ctx, e.loop, e, file)
	if err != nil {
		return nil, errors.Join(explainSocketLimit(err), e.Close())
	}
	return a, nil
}

// appEngine is a [rig.AppEngine].
type appEngine struct {
	*engine
	end    context.CancelFunc
	failed context.Context
}

func (e *appEngine) Failed() context.Context { return e.failed }

func (e *appEngine) Close() error {
	e.end()
	defer e.loop.Stop()
	return e.loop.Await(e.close)
}

func (e *appEngine) Relay(client, server string, accept func(tap.Route, tap.Conn) tap.Conn) (addr string, err error) {
	k := &link{client: client, node: history.Store}
	if k.Link, err = e.pool.local.Open(server); err != nil {
		return "", err
	}
	k.OnFailure(e.fail)
	e.links = append(e.links, k)
	l, err := proxy.Listen()
	if err != nil {
		return "", err
	}
	context.AfterFunc(e.ctx, func() { _ = l.Close() })
	route := tap.Route{Node: history.Store, Connect: func(replies tap.Conn) tap.Conn {
		upstream := newSocket()
		go func() {
			conn, err := new(net.Dialer).DialContext(e.ctx, "tcp", k.Addr())
			if e.noteSocketLimit(err); err == nil {
				upstream.carry(e.ctx, e.loop, conn, replies)
			}
			e.loop.Do(replies.Close)
		}()
		return upstream
	}}
	go e.serve(l, func(sender tap.Conn) tap.Conn { return accept(route, sender) })
	return l.Addr().String(), nil
}
