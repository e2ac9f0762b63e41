// Package proxy opens links through toxiproxy, embedded or already running.
package proxy

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"sync"
	"time"
)

// rebindWait bounds the retries of a proxy that restarts on its own port. A
// child between fork and exec holds the old listener open for a moment.
const rebindWait = time.Second

// A route is one proxy of one kind of toxiproxy. Its Link makes one call at a time.
type route interface {
	addr() string
	add(Toxic) (remove func() error, err error)
	setDown(down bool) error
	retarget(upstream string) error
	onFailure(tell func(error))
	close() error
}

// Proxies is one toxiproxy. It and its links are safe for concurrent use.
type Proxies struct {
	open func(upstream string) (route, error)

	opening sync.RWMutex // Close waits for every Open under way
	mu      sync.Mutex
	links   map[*Link]struct{} // nil once closed
}

func newProxies(open func(string) (route, error)) *Proxies {
	return &Proxies{open: open, links: map[*Link]struct{}{}}
}

// Open starts a link to the server at upstream, a host:port. While the server
// is out of reach, the link accepts connections and closes them.
func (p *Proxies) Open(upstream string) (*Link, error) {
	p.opening.RLock()
	defer p.opening.RUnlock()
	if p.links == nil {
		return nil, net.ErrClosed
	}
	r, err := p.open(upstream)
	if err != nil {
		return nil, fmt.Errorf("toxiproxy cannot open a link to %s: %w", upstream, err)
	}
	link := &Link{owner: p, addr: r.addr(), route: r}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.links[link] = struct{}{}
	return link, nil
}

// Close closes every link that is still open. Open then returns net.ErrClosed.
func (p *Proxies) Close() error {
	p.opening.Lock()
	defer p.opening.Unlock()
	p.mu.Lock()
	links := slices.Collect(maps.Keys(p.links))
	p.links = nil
	p.mu.Unlock()

	var errs []error
	for _, link := range links {
		errs = append(errs, link.Close())
	}
	return errors.Join(errs...)
}

// A Link carries any number of connections to one server. After Close, its
// methods return net.ErrClosed.
type Link struct {
	owner *Proxies
	addr  string

	mu    sync.Mutex
	route route // nil once closed
}

// Addr returns where to dial. It never changes.
func (l *Link) Addr() string { return l.addr }

// Add applies a toxic to the link's present and future connections. Removing it
// delivers the bytes that it holds, and for a timeout closes every connection.
// A second remove, or one after Close, does nothing.
func (l *Link) Add(toxic Toxic) (remove func() error, err error) {
	var undo func() error
	err = l.use(func(r route) (err error) {
		undo, err = r.add(toxic)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("adding the toxic %q: %w", toxic.Type, err)
	}
	return sync.OnceValue(func() error {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.route == nil {
			return nil
		}
		return undo()
	}), nil
}

// SetDown takes the link down or brings it back. Going down cuts its
// connections and loses the bytes in flight. A link that is down closes each new
// connection unserved, but keeps its port, which another link could otherwise take.
func (l *Link) SetDown(down bool) error {
	return l.use(func(r route) error { return r.setDown(down) })
}

// Retarget cuts the link's connections and sends new ones to another server.
// Its toxics stay, and so does being down.
func (l *Link) Retarget(upstream string) error {
	return l.use(func(r route) error { return r.retarget(upstream) })
}

// OnFailure has tell called, from another goroutine, if an embedded link runs
// out of descriptors before its Close. Its connections may hang from then on.
func (l *Link) OnFailure(tell func(error)) {
	_ = l.use(func(r route) error { r.onFailure(tell); return nil })
}

// Close cuts the link's connections and loses the bytes in flight. It returns
// an error if the link ever ran out of descriptors. A second Close does nothing.
func (l *Link) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.route == nil {
		return nil
	}
	err := l.route.close()
	l.route = nil
	l.owner.mu.Lock()
	defer l.owner.mu.Unlock()
	delete(l.owner.links, l)
	return err
}

func (l *Link) use(f func(route) error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.route == nil {
		return net.ErrClosed
	}
	return f(l.route)
}

func rebind(start func() error) error {
	deadline := time.Now().Add(rebindWait)
	for {
		if err := start(); err == nil || time.Now().After(deadline) {
			return err
		}
		time.Sleep(2 * time.Millisecond)
	}
}
