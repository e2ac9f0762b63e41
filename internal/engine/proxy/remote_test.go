package proxy

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	toxiproxy "github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// api is toxiproxy's own server, as its command runs it.
type api struct {
	url     string
	proxies *toxiproxy.ProxyCollection
}

func startAPI(t *testing.T) api {
	server := toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop())
	web := httptest.NewServer(server.Routes())
	t.Cleanup(web.Close)
	return api{web.URL, server.Collection}
}

func remoteAt(t *testing.T, url string) *Proxies {
	t.Helper()
	p, err := Remote(t.Context(), url)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, p.Close()) })
	return p
}

func TestTwoUsersOfOneToxiproxyDoNotMeet(t *testing.T) {
	api := startAPI(t)
	first, second := remoteAt(t, api.url), remoteAt(t, api.url+"/")
	open(t, first, startEcho(t, "a"))
	link := open(t, second, startEcho(t, "b"))
	require.NoError(t, first.Close())
	assert.Len(t, api.proxies.Proxies(), 1)
	reach(t, link, "b")
	require.NoError(t, second.Close())
	assert.Empty(t, api.proxies.Proxies())
}

func TestUpstreamsAreTranslated(t *testing.T) {
	a, b := startEcho(t, "a"), startEcho(t, "b")
	link := open(t, remoteAt(t, startAPI(t).url+"?upstream="+a+"="+b+"&upstream="+b+"="+a), a)
	reach(t, link, "b")
	require.NoError(t, link.Retarget(b))
	reach(t, link, "a")
}

// portPair returns a listener on a port, and the next port, which is free.
func portPair(t *testing.T) (net.Listener, int) {
	for range 100 {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		t.Cleanup(func() { _ = listener.Close() })
		next := listener.Addr().(*net.TCPAddr).Port + 1
		if probe, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", next)); err == nil {
			require.NoError(t, probe.Close())
			return listener, next
		}
	}
	require.FailNow(t, "no two ports in a row are free")
	return nil, 0
}

func TestListenRangeSkipsPortsInUse(t *testing.T) {
	api, upstream := startAPI(t), startEcho(t, "a")
	taken, free := portPair(t)
	p := remoteAt(t, fmt.Sprintf("%s?listen=%s-%d", api.url, taken.Addr(), free))
	for range 2 {
		link := open(t, p, upstream)
		assert.Equal(t, fmt.Sprint("127.0.0.1:", free), link.Addr())
		reach(t, link, "a")
		require.NoError(t, link.SetDown(true))
		_, err := p.Open(upstream)
		assert.ErrorContains(t, err, "none of its 2 listen ports is free")
		require.NoError(t, link.Close())
	}
}

func TestRemoteRefusals(t *testing.T) {
	for url, want := range map[string]string{
		"127.0.0.1:8474":                             "should look like http://",
		"http://me:s3cret@127.0.0.1":                 "no credentials",
		"http://me:s3cret%zz@127.0.0.1":              "should look like http://",
		"http://127.0.0.1?upstream=redis":            "upstream should look like",
		"http://127.0.0.1?listen=127.0.0.1:200-100":  "listen should look like",
		"http://127.0.0.1?listen=127.0.0.1:1-100000": "listen should look like",
		"http://127.0.0.1?port=1":                    `unknown parameter "port"`,
	} {
		_, err := parseRemote(url)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "s3cret")
	}
	web := httptest.NewServer(http.NotFoundHandler())
	defer web.Close()
	_, err := Remote(t.Context(), web.URL)
	assert.ErrorContains(t, err, "no toxiproxy answers at "+web.URL)
}
