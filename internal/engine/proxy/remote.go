package proxy

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"net"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	toxiproxy "github.com/Shopify/toxiproxy/v2/client"
)

const (
	helloTimeout = 5 * time.Second
	// nowhere is the upstream of a link that is down. It has no port, so toxiproxy
	// fails each connection without dialling or looking up anything.
	nowhere = "down"
)

type remote struct {
	endpoint   string
	client     *toxiproxy.Client
	host       string            // where we reach toxiproxy, and so its proxies
	upstreams  map[string]string // our address for a server, to toxiproxy's
	listenHost string
	firstPort  int // 0 lets toxiproxy's system choose
	ports      int
	namePrefix string
	serial     atomic.Uint32
}

// Remote returns the running toxiproxy whose API is at rawURL. Two parameters
// describe one in a container:
//
//	upstream=OURS=THEIRS    it reaches our host:port OURS as THEIRS; may be repeated
//	listen=HOST:FIRST-LAST  its proxies listen there, and we reach those ports on the URL's host
//
// Without listen they use any free port of the URL's host. Proxies that others
// have made are left alone.
func Remote(ctx context.Context, rawURL string) (*Proxies, error) {
	r, err := parseRemote(rawURL)
	if err != nil {
		return nil, fmt.Errorf("bad toxiproxy URL: %w", err)
	}
	if err := r.hello(ctx); err != nil {
		return nil, fmt.Errorf("no toxiproxy answers at %s: %w", r.endpoint, err)
	}
	return newProxies(r.open), nil
}

func parseRemote(rawURL string) (*remote, error) {
	u, err := url.Parse(rawURL)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" {
		return nil, errors.New("it should look like http://127.0.0.1:8474")
	}
	if strings.Contains(rawURL, "@") {
		return nil, errors.New("toxiproxy takes no credentials")
	}
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return nil, err
	}
	endpoint := u.Scheme + "://" + u.Host + strings.TrimSuffix(u.EscapedPath(), "/")
	r := &remote{
		endpoint:   endpoint,
		client:     toxiproxy.NewClient(endpoint),
		host:       u.Hostname(),
		upstreams:  map[string]string{},
		listenHost: u.Hostname(),
		ports:      1,
		namePrefix: "lockrig-" + strings.ToLower(rand.Text()[:12]) + "-",
	}
	for name, values := range query {
		for _, value := range values {
			if err := r.setParameter(name, value); err != nil {
				return nil, err
			}
		}
	}
	// Two lockrigs then start at different places in a range of ports.
	r.serial.Store(mathrand.Uint32N(uint32(r.ports)))
	return r, nil
}

func (r *remote) setParameter(name, value string) error {
	switch name {
	case "upstream":
		ours, theirs, _ := strings.Cut(value, "=")
		_, _, oursErr := net.SplitHostPort(ours)
		_, _, theirsErr := net.SplitHostPort(theirs)
		if oursErr != nil || theirsErr != nil {
			return errors.New("upstream should look like 127.0.0.1:7001=redis1:6379")
		}
		r.upstreams[ours] = theirs
	case "listen":
		host, ports, _ := net.SplitHostPort(value)
		from, to, _ := strings.Cut(ports, "-")
		first, firstErr := strconv.ParseUint(from, 10, 16)
		last, lastErr := strconv.ParseUint(to, 10, 16)
		if host == "" || firstErr != nil || lastErr != nil || first == 0 || last < first {
			return errors.New("listen should look like 0.0.0.0:9500-9699")
		}
		r.listenHost, r.firstPort, r.ports = host, int(first), int(last-first+1)
	default:
		return fmt.Errorf("unknown parameter %q: there are upstream and listen", name)
	}
	return nil
}

// hello checks that toxiproxy is there. Its client takes no context, and gives up by itself later.
func (r *remote) hello(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, helloTimeout)
	defer cancel()
	answer := make(chan error, 1)
	go func() {
		_, err := r.client.Proxies()
		answer <- err
	}()
	select {
	case err := <-answer:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (r *remote) open(upstream string) (route, error) {
	var err error
	start := int(r.serial.Add(1))
	for i := range r.ports {
		listen := net.JoinHostPort(r.listenHost, strconv.Itoa(r.firstPort+(start+i)%r.ports))
		var proxy *toxiproxy.Proxy
		proxy, err = r.client.CreateProxy(r.namePrefix+strconv.Itoa(start), listen, r.translate(upstream))
		if err == nil {
			return &remoteRoute{remote: r, proxy: proxy, upstream: upstream}, nil
		}
		if refusal := new(toxiproxy.ApiError); r.firstPort == 0 || !errors.As(err, &refusal) {
			return nil, err
		}
	}
	return nil, fmt.Errorf("none of its %d listen ports is free: %w", r.ports, err)
}

func (r *remote) translate(upstream string) string {
	if theirs, ok := r.upstreams[upstream]; ok {
		return theirs
	}
	return upstream
}

type remoteRoute struct {
	remote   *remote
	proxy    *toxiproxy.Proxy
	upstream string
	down     bool
	toxics   int
}

func (r *remoteRoute) addr() string {
	_, port, _ := net.SplitHostPort(r.proxy.Listen)
	return net.JoinHostPort(r.remote.host, port)
}

func (r *remoteRoute) add(toxic Toxic) (func() error, error) {
	if _, err := toxic.build(); err != nil {
		return nil, err
	}
	r.toxics++
	name := toxic.Type + "-" + strconv.Itoa(r.toxics)
	if _, err := r.proxy.AddToxic(name, toxic.Type, toxic.stream(), 1, toxic.Attributes); err != nil {
		return nil, err
	}
	return func() error { return r.proxy.RemoveToxic(name) }, nil
}

func (r *remoteRoute) setDown(down bool) error {
	r.down = down
	return r.save()
}

func (r *remoteRoute) retarget(upstream string) error {
	r.upstream = upstream
	return r.save()
}

// save makes toxiproxy restart the proxy, and so cut its connections, if its upstream has changed.
func (r *remoteRoute) save() error {
	r.proxy.Upstream = r.remote.translate(r.upstream)
	if r.down {
		r.proxy.Upstream = nowhere
	}
	return rebind(r.proxy.Save)
}

// A running toxiproxy reports its failures only to its own log.
func (r *remoteRoute) onFailure(func(error)) {}

func (r *remoteRoute) close() error { return r.proxy.Delete() }
