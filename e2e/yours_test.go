//go:build linux

package e2e

import (
	"crypto/tls"
	"encoding/pem"
	"io"
	"net"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	toxiproxy "github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockrig/lockrig/internal/engine/server"
	"github.com/lockrig/lockrig/internal/engine/server/servertest"
)

const (
	user     = "zebra-user"
	password = "quagga-secret"
	// leastRights are those that docs/your-servers.md gives.
	leastRights = "~*lockrig* &* +@all -@dangerous +monitor +config|get +config|set"
	database    = "3"
)

// A usersRedis is a server with data and a setting of the user's.
type usersRedis struct {
	server.Server
	t *testing.T
	// admin is the test's way in.
	admin server.Server
}

func startRedis(t *testing.T) *usersRedis {
	s, err := server.Launch(t.Context(), servertest.RealRedis(t))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, s.Close()) })
	r := &usersRedis{Server: s, t: t, admin: s}
	r.do("CONFIG SET notify-keyspace-events xE")
	r.do("MSET tickets theirs stock 7 lockrig:other theirs")
	r.do("COPY tickets tickets DB " + database)
	return r
}

func (r *usersRedis) do(command string) string {
	r.t.Helper()
	reply, err := r.admin.Do(r.t.Context(), strings.Fields(command)...)
	require.NoError(r.t, err)
	for _, item := range reply.Items {
		reply.Text += item.Text + " "
	}
	return strings.TrimSpace(reply.Text)
}

func (r *usersRedis) requirePassword(secret string) {
	r.do("CONFIG SET requirepass " + secret)
	admin, err := server.Attach(r.t.Context(), "redis://"+url.UserPassword("", secret).String()+"@"+r.Addr())
	require.NoError(r.t, err)
	r.t.Cleanup(func() { _ = admin.Close() })
	r.admin = admin
}

// asUser makes an ACL user, and returns its URL.
func (r *usersRedis) asUser(rights string) string {
	r.do("ACL SETUSER " + user + " reset on >" + password + " " + rights)
	return "redis://" + user + ":" + password + "@" + r.Addr() + "/" + database
}

func (r *usersRedis) assertAsItWas() {
	r.t.Helper()
	assert.Equal(r.t, "notify-keyspace-events xE", r.do("CONFIG GET notify-keyspace-events"))
	assert.Equal(r.t, "theirs 7 theirs", r.do("MGET tickets stock lockrig:other"))
	assert.Regexp(r.t, `^# Keyspace\s+db0:keys=3,expires=0\S*\s+db3:keys=1,expires=0\S*$`, r.do("INFO keyspace"))
	assert.NotRegexp(r.t, `cmdstat_(flush|script\|flush|shutdown|debug|replicaof)`, r.do("INFO commandstats"))
}

// behindTLS serves r through a relay, and returns its address and its authority's file.
func (r *usersRedis) behindTLS() (addr, ca string) {
	web := httptest.NewTLSServer(nil) // only for its certificate
	web.Close()
	ca = filepath.Join(r.t.TempDir(), "ca.pem")
	require.NoError(r.t, os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: web.Certificate().Raw}), 0o600))
	listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: web.TLS.Certificates})
	require.NoError(r.t, err)
	r.relayFrom(listener)
	return listener.Addr().String(), ca
}

// behindRelay gives r a second address, and counts the connections to it.
func (r *usersRedis) behindRelay() (addr string, connections *atomic.Int32) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(r.t, err)
	return listener.Addr().String(), r.relayFrom(listener)
}

func (r *usersRedis) relayFrom(listener net.Listener) *atomic.Int32 {
	var connections atomic.Int32
	r.t.Cleanup(func() { _ = listener.Close() })
	relay := func(to, from net.Conn) { _, _ = io.Copy(to, from); _ = to.Close() }
	go func() {
		for {
			front, err := listener.Accept()
			if err != nil {
				return
			}
			connections.Add(1)
			if back, err := net.Dial("tcp", r.Addr()); err == nil {
				go relay(front, back)
				go relay(back, front)
			}
		}
	}()
	return &connections
}

// A usersToxiproxy is toxiproxy's own API server, with a proxy of the user's.
type usersToxiproxy struct {
	*httptest.Server
	t       *testing.T
	proxies *toxiproxy.ProxyCollection
}

func startToxiproxy(t *testing.T) usersToxiproxy {
	api := toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop())
	require.NoError(t, api.Collection.Add(toxiproxy.NewProxy(api, "theirs", "127.0.0.1:0", "nowhere"), false))
	web := httptest.NewServer(api.Routes())
	t.Cleanup(func() { web.Close(); _ = api.Collection.Clear() })
	return usersToxiproxy{web, t, api.Collection}
}

func (p usersToxiproxy) assertAsItWas() {
	p.t.Helper()
	assert.Len(p.t, p.proxies.Proxies(), 1)
	assert.Contains(p.t, p.proxies.Proxies(), "theirs")
}

// deadAddr has a port that is taken, by one end of a connection, and refuses others.
func deadAddr(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	conn, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	t.Cleanup(func() { _, _ = conn.Close(), listener.Close() })
	return conn.LocalAddr().String()
}

func (s *session) assertNoCredentials() {
	s.t.Helper()
	texts := filesIn(s.t, s.dir)
	texts["the output"] = s.output()
	for where, text := range texts {
		assert.False(s.t, strings.Contains(text, password), "the password is in %s", where)
		assert.False(s.t, strings.Contains(text, user), "the user is in %s", where)
	}
}
