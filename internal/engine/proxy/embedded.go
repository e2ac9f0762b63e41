package proxy

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"sync/atomic"

	toxiproxy "github.com/Shopify/toxiproxy/v2"
	"github.com/Shopify/toxiproxy/v2/toxics"
	"github.com/rs/zerolog"
	"github.com/rs/zerolog/log"
)

func init() {
	toxics.Register(chainType, new(toxicChain))
	// The bandwidth toxic traces through the global logger. The other levels stay
	// on for a program that imports lockrig and logs through it too.
	log.Logger = log.Logger.Level(max(log.Logger.GetLevel(), zerolog.DebugLevel))
}

// Embedded returns a toxiproxy inside this process. Its links listen on loopback.
func Embedded() *Proxies {
	server := toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop())
	return newProxies(func(upstream string) (route, error) { return openEmbedded(server, upstream) })
}

type embeddedRoute struct {
	proxy                *toxiproxy.Proxy
	upstream, downstream *toxicChain
	down                 bool
	failure              failureLog
}

func openEmbedded(server *toxiproxy.ApiServer, upstream string) (route, error) {
	r := &embeddedRoute{proxy: toxiproxy.NewProxy(server, "lockrig", anyPort, upstream)}
	logger := zerolog.New(&r.failure).Level(zerolog.WarnLevel)
	r.proxy.Logger = &logger
	var err error
	if r.upstream, err = addChain(r.proxy, "upstream"); err != nil {
		return nil, err
	}
	if r.downstream, err = addChain(r.proxy, "downstream"); err != nil {
		return nil, err
	}
	return r, ports.bind(func(addr string) (string, func(), error) {
		r.proxy.Listen = addr
		err := r.proxy.Start()
		return r.proxy.Listen, r.proxy.Stop, err
	})
}

func addChain(proxy *toxiproxy.Proxy, stream string) (*toxicChain, error) {
	added, err := proxy.Toxics.AddToxicJson(strings.NewReader(fmt.Sprintf(`{"type":%q,"stream":%q}`, chainType, stream)))
	if err != nil {
		return nil, err
	}
	w := added.Toxic.(*toxicChain)
	w.changed = make(chan struct{})
	w.setDown(false)
	return w, nil
}

func (r *embeddedRoute) addr() string { return r.proxy.Listen }

func (r *embeddedRoute) add(toxic Toxic) (func() error, error) {
	built, err := toxic.build()
	if err != nil {
		return nil, err
	}
	w := r.upstream
	if toxic.Downstream {
		w = r.downstream
	}
	remove := w.add(built)
	return func() error { remove(); return nil }, nil
}

func (r *embeddedRoute) setDown(down bool) error {
	r.down = down
	r.upstream.setDown(down)
	r.downstream.setDown(down)
	return nil
}

func (r *embeddedRoute) retarget(upstream string) error {
	wasDown := r.down
	r.stop()
	r.proxy.Upstream = upstream
	_ = r.setDown(wasDown)
	return rebind(r.proxy.Start)
}

func (r *embeddedRoute) stop() {
	_ = r.setDown(true)
	r.proxy.Stop()
}

func (r *embeddedRoute) close() error {
	ports.retire(r.addr())
	r.stop()
	if cause := r.failure.cause.Load(); cause != nil {
		return *cause
	}
	return nil
}

func (r *embeddedRoute) onFailure(tell func(error)) { r.failure.tell.Store(&tell) }

// failureLog picks out of toxiproxy's log the failures that are this machine's
// and not the link's. toxiproxy reports them nowhere else, and after a failed
// accept it serves nobody.
type failureLog struct {
	cause atomic.Pointer[error]
	tell  atomic.Pointer[func(error)]
}

func (f *failureLog) Write(line []byte) (int, error) {
	if bytes.Contains(line, []byte("Error while accepting")) || bytes.Contains(line, []byte("too many open files")) {
		var entry struct{ Error string }
		_ = json.Unmarshal(line, &entry)
		cause := fmt.Errorf("toxiproxy could not serve a connection (see ulimit -n): %s", entry.Error)
		if tell := f.tell.Load(); f.cause.CompareAndSwap(nil, &cause) && tell != nil {
			(*tell)(cause)
		}
	}
	return len(line), nil
}
