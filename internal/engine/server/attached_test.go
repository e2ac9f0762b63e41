package server

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockrig/lockrig/internal/engine/proxy"
)

// usersServer starts a server that stands for the user's, with their own choice of events.
func usersServer(t *testing.T) Server {
	t.Helper()
	s := launchReal(t)
	do(t, s, "CONFIG", "SET", eventsOption, "xE")
	return s
}

func events(t *testing.T, s Server) string {
	t.Helper()
	return fields(do(t, s, "CONFIG", "GET", eventsOption))[eventsOption]
}

func attach(t *testing.T, rawURL string) Server {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel() // nothing later may depend on it
	s, err := Attach(ctx, rawURL)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, s.Close()) })
	return s
}

// asUser returns the URL of a new ACL user, who may do everything but what the rules take away.
func asUser(t *testing.T, s Server, rules ...string) string {
	t.Helper()
	do(t, s, append([]string{"ACL", "SETUSER", "alice", "reset", "on", ">s3cret/@", "~*", "&*", "+@all"}, rules...)...)
	return "redis://alice:s3cret%2F%40@" + s.Addr()
}

func assertNoCredentials(t *testing.T, err error) {
	t.Helper()
	require.Error(t, err)
	assert.NotContains(t, err.Error(), "alice")
	assert.NotContains(t, err.Error(), "s3cret")
}

func TestAttachedKeepsToItsDatabaseAndKeys(t *testing.T) {
	theirs := usersServer(t)
	s := attach(t, asUser(t, theirs)+"/3")
	assert.Equal(t, theirs.Name(), s.Name())
	assert.Equal(t, "xE", events(t, theirs))
	n := watch(t, s)

	proxies := proxy.Embedded()
	defer func() { assert.NoError(t, proxies.Close()) }()
	link, err := proxies.Open(s.Addr())
	require.NoError(t, err)
	conn, err := s.Dial(t.Context(), link.Addr())
	require.NoError(t, err)
	defer func() { _ = conn.Close() }()

	do(t, theirs, "SET", "run[1]*:in database 0", "v")
	send(t, conn, "SET", "run1:theirs", "v")
	assert.Equal(t, changes{wrote("run1:theirs", 0)}, n.changes())

	many := []string{"MSET"}
	for i := range 2500 {
		many = append(many, "lock:run[1]*:"+strconv.Itoa(i), "v")
	}
	do(t, s, many...)
	assert.ErrorContains(t, s.Reset(t.Context(), ""), "prefix")
	require.NoError(t, s.Reset(t.Context(), "run[1]*:"))
	assert.Equal(t, "1", send(t, conn, "DBSIZE").Text)

	do(t, s, "SET", "run[1]*:left over", "v")
	require.NoError(t, s.Close())
	assert.Equal(t, "1", send(t, conn, "DBSIZE").Text)
	assert.Equal(t, "1", do(t, theirs, "DBSIZE").Text)
	assert.Equal(t, "xE", events(t, theirs))
	assert.Empty(t, n.lost)
}

func TestAttachedRefusesFaults(t *testing.T) {
	s := attach(t, "redis://"+usersServer(t).Addr())
	assert.False(t, s.Can(Faults) || s.Can(Failover))
	ctx := t.Context()
	for _, err := range []error{s.Stop(ctx), s.Start(ctx, false), s.Persist(ctx), s.Replicate(ctx, nil), s.Failover(ctx)} {
		assert.ErrorIs(t, err, errors.ErrUnsupported)
	}
}

func TestLastToLeaveRestoresEvents(t *testing.T) {
	theirs := usersServer(t)
	first, second := attach(t, "redis://"+theirs.Addr()), attach(t, "redis://"+theirs.Addr()+"/1")
	watch(t, first)
	n := watch(t, second)
	require.NoError(t, first.Close())
	do(t, second, "SET", "k", "v")
	assert.Equal(t, changes{wrote("k", 0)}, n.changes())
	require.NoError(t, second.Close())
	assert.Equal(t, "xE", events(t, theirs))
}

func TestEventsTurnedOnAgainByAnotherAreRestored(t *testing.T) {
	theirs := usersServer(t)
	first, second := attach(t, "redis://"+theirs.Addr()), attach(t, "redis://"+theirs.Addr())
	watch(t, first)
	do(t, theirs, "CONFIG", "SET", eventsOption, "")
	watch(t, second)
	watch(t, first)
	require.NoError(t, second.Close())
	require.NoError(t, first.Close())
	assert.Empty(t, events(t, theirs))
}

func TestEventsTakenAwayLoseTheWitness(t *testing.T) {
	theirs := usersServer(t)
	s := attach(t, "redis://"+theirs.Addr())
	n := watch(t, s)
	do(t, theirs, "CONFIG", "SET", eventsOption, "")
	assert.ErrorContains(t, n.awaitLoss(), eventsOption)

	require.NoError(t, s.Reset(t.Context(), "run:"))
	do(t, s, "SET", "k", "v")
	assert.Equal(t, changes{wrote("k", 0)}, n.changes())

	do(t, theirs, "CONFIG", "SET", eventsOption, "gE")
	assert.ErrorContains(t, s.Sync(t.Context()), eventsOption)
	require.NoError(t, s.Close())
	assert.Equal(t, "gE", events(t, theirs), "the user's later choice stands")
}

func TestDeniedCommandsBlindTheWitnessOnly(t *testing.T) {
	theirs := usersServer(t)
	for rules, denied := range map[string]string{
		"-monitor":         "MONITOR",
		"-config":          "CONFIG GET",
		"-config|set":      "CONFIG SET",
		"-psubscribe":      "PSUBSCRIBE",
		"resetchannels":    "PSUBSCRIBE",
		"-echo":            "ECHO",
		"resetkeys ~run:*": "SET of a key under lockrig:",
	} {
		s := attach(t, asUser(t, theirs, strings.Fields(rules)...))
		err := s.Watch(func(observation) {}, nil)
		var blind *BlindError
		require.ErrorAs(t, err, &blind, rules)
		assert.Contains(t, blind.Reason, denied+" is denied (NOPERM)")
		assert.Equal(t, "xE", events(t, theirs), rules)

		do(t, s, "SET", "run:k", "v")
		assert.NoError(t, s.Sync(t.Context()))
		assert.NoError(t, s.Reset(t.Context(), "run:"))
		assert.Equal(t, "0", do(t, theirs, "DBSIZE").Text)
		assert.NoError(t, s.Close())
	}
	_, err := attach(t, asUser(t, theirs, "-get")).Do(t.Context(), "GET", "k")
	assertNoCredentials(t, err)
}

func TestEventsThatAreOnNeedNoConfig(t *testing.T) {
	theirs := usersServer(t)
	url := asUser(t, theirs, "-config") + "/2"
	do(t, theirs, "CONFIG", "SET", eventsOption, "Kg$lshz")
	assert.ErrorAs(t, attach(t, url).Watch(func(observation) {}, nil), new(*BlindError), "expiries would go unseen")

	do(t, theirs, "CONFIG", "SET", eventsOption, "KA")
	s := attach(t, url)
	n := watch(t, s)
	do(t, s, "SET", "k", "v")
	assert.Contains(t, n.changes(), wrote("k", 0))
	do(t, theirs, "CONFIG", "SET", eventsOption, "")
	assert.ErrorContains(t, s.Sync(t.Context()), eventsOption)
	assert.Equal(t, "1", do(t, s, "DBSIZE").Text)
}

// The rules are those of docs/your-servers.md.
func TestLeastRightsForAWitness(t *testing.T) {
	theirs := usersServer(t)
	s := attach(t, asUser(t, theirs, strings.Fields("resetkeys ~*lockrig* -@dangerous +monitor +config|get +config|set")...))
	n := watch(t, s)
	do(t, s, "SET", "lockrig:k", "v")
	require.NoError(t, s.Reset(t.Context(), "lockrig:"))
	assert.Equal(t, changes{wrote("lockrig:k", 0), deleted("lockrig:k")}, n.changes())
}

func TestAttachNamesTheCause(t *testing.T) {
	open, locked, replica := launchReal(t), launchReal(t), launchReal(t)
	host, port, _ := net.SplitHostPort(open.Addr())
	do(t, replica, "REPLICAOF", host, port)
	do(t, locked, "CONFIG", "SET", "requirepass", "right")
	attach(t, "redis://:right@"+locked.Addr())
	attach(t, "redis://right@"+locked.Addr())
	gone := launch(t, "embedded")
	require.NoError(t, gone.Close())
	web := httptest.NewServer(nil)
	defer web.Close()

	for rawURL, want := range map[string]string{
		"redis://:s3cret@" + locked.Addr():        "wrong user name or password",
		"redis://alice:s3cret@" + locked.Addr():   "wrong user name or password",
		"redis://" + locked.Addr():                "needs a password",
		"redis://" + locked.Addr() + "/1":         "needs a password",
		"redis://:s3cret@" + open.Addr():          "has no password",
		"redis://" + open.Addr() + "/99":          "refuses database 99",
		"redis://" + replica.Addr():               "is a replica",
		"redis://alice:s3cret@" + gone.Addr():     "unreachable",
		"redis://" + web.Listener.Addr().String(): "does not answer as Redis",
	} {
		_, err := Attach(t.Context(), rawURL)
		assert.ErrorContains(t, err, want)
		assertNoCredentials(t, err)
	}
}

func TestBadURLsAreNotQuoted(t *testing.T) {
	for _, rawURL := range []string{
		"redis://alice:s3cret%zz@host",
		"redis://alice:s3cret/x@host",
		"redis://alice:123/s3cret@host",
		"redis://alice:123#s3cret@host",
		"redis://alice:123?s3cret@host",
		"redis://alice:s3cret",
		"redis://alice:s3 cret@host",
		"alice:s3cret@host",
		"http://alice:s3cret@host",
		"redis://host/s3cret",
		"redis://host?password=s3cret",
		"rediss://host?s3cret",
	} {
		_, err := parseTarget(rawURL)
		assertNoCredentials(t, err)
	}
}

// tlsFront serves s over TLS, whether or not its program was built with TLS.
// The file holds its self-signed certificate, and that certificate's key.
func tlsFront(t *testing.T, s Server, clients tls.ClientAuthType) (addr, pemFile string) {
	t.Helper()
	web := httptest.NewTLSServer(nil) // only for its certificate
	web.Close()
	key, err := x509.MarshalPKCS8PrivateKey(web.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	pemFile = filepath.Join(t.TempDir(), "tls.pem")
	require.NoError(t, os.WriteFile(pemFile, append(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: web.Certificate().Raw}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...), 0o600))
	listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: web.TLS.Certificates, ClientAuth: clients})
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	relay := func(to, from net.Conn) { _, _ = io.Copy(to, from); _ = to.Close() }
	go func() {
		for {
			front, err := listener.Accept()
			if err != nil {
				return
			}
			if back, err := net.Dial("tcp", s.Addr()); err == nil {
				go relay(front, back)
				go relay(back, front)
			}
		}
	}()
	return listener.Addr().String(), pemFile
}

func TestAttachOverTLS(t *testing.T) {
	addr, ca := tlsFront(t, usersServer(t), tls.NoClientCert)
	_, err := Attach(t.Context(), "rediss://"+addr)
	assert.ErrorContains(t, err, "certificate")
	_, err = Attach(t.Context(), "redis://"+addr)
	assert.ErrorContains(t, err, "use rediss://")
	_, err = Attach(t.Context(), "rediss://"+addr+"?ca="+url.QueryEscape(ca+".absent"))
	assert.ErrorIs(t, err, os.ErrNotExist)

	s := attach(t, "rediss://"+addr+"/2?ca="+url.QueryEscape(ca))
	n := watch(t, s)
	send(t, connect(t, s), "SET", "k", "v")
	assert.Equal(t, changes{wrote("k", 0)}, n.changes())
}

func TestAttachWithAClientCertificate(t *testing.T) {
	addr, file := tlsFront(t, usersServer(t), tls.RequireAnyClientCert)
	file = url.QueryEscape(file)
	_, err := Attach(t.Context(), "rediss://"+addr+"?ca="+file)
	assert.Error(t, err)
	s := attach(t, "rediss://"+addr+"?ca="+file+"&cert="+file+"&key="+file)
	assert.Equal(t, "PONG", do(t, s, "PING").Text)
}
