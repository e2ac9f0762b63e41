package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"
)

const connectTimeout = 10 * time.Second

// A target is what a redis:// or rediss:// URL says.
type target struct {
	addr string
	auth []string // the whole AUTH command, if any
	db   int
	tls  *tls.Config
	// master is the name under which a sentinel knows the primary.
	master string
}

// at is the same target at another address.
func (t target) at(addr string) *target {
	if t.addr = addr; t.tls != nil {
		t.tls = t.tls.Clone()
		t.tls.ServerName, _, _ = net.SplitHostPort(addr)
	}
	return &t
}

// parseTarget quotes no part of the URL in its errors: in a malformed one, any part could be the password.
func parseTarget(rawURL string) (*target, error) {
	u, err := url.Parse(rawURL)
	if err != nil || strings.Contains(u.Opaque+u.Path+u.RawQuery+u.Fragment, "@") {
		return nil, errors.New("it should look like redis://user:password@host:6379/0, with any / ? # % or space in the password percent-encoded")
	}
	if (u.Scheme != "redis" && u.Scheme != "rediss") || u.Hostname() == "" {
		return nil, errors.New("it should start with redis:// or rediss:// and name a host")
	}
	t := &target{addr: net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "6379")), auth: authCommand(u.User)}
	db, err := strconv.ParseUint(cmp.Or(strings.TrimPrefix(u.Path, "/"), "0"), 10, 31)
	if err != nil {
		return nil, errors.New("its path should be a database number")
	}
	t.db = int(db)
	query, err := url.ParseQuery(u.RawQuery)
	t.master = query.Get("master")
	query.Del("master")
	for name := range query {
		if u.Scheme != "rediss" || (name != "ca" && name != "cert" && name != "key") {
			err = errors.ErrUnsupported
		}
	}
	if err != nil {
		return nil, errors.New("its only parameters are master, for a sentinel, and ca, cert and key, for rediss://")
	}
	if u.Scheme == "rediss" {
		t.tls, err = tlsConfig(u.Hostname(), query)
	}
	return t, err
}

// authCommand reads "password@" as redis-cli does, as a password with no user.
func authCommand(user *url.Userinfo) []string {
	password, hasPassword := user.Password()
	switch {
	case user.Username() == "" && password == "":
		return nil
	case !hasPassword:
		return []string{"AUTH", user.Username()}
	case user.Username() == "":
		return []string{"AUTH", password}
	default:
		return []string{"AUTH", user.Username(), password}
	}
}

func tlsConfig(host string, query url.Values) (*tls.Config, error) {
	config := &tls.Config{ServerName: host, ClientSessionCache: tls.NewLRUClientSessionCache(0)}
	if query.Has("ca") {
		pem, err := os.ReadFile(query.Get("ca"))
		if err != nil {
			return nil, fmt.Errorf("ca: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, errors.New("the ca file holds no PEM certificate")
		}
	}
	if query.Has("cert") || query.Has("key") {
		pair, err := tls.LoadX509KeyPair(query.Get("cert"), query.Get("key"))
		if err != nil {
			return nil, fmt.Errorf("cert and key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

func (t *target) dial(ctx context.Context) (net.Conn, error) { return t.dialVia(ctx, t.addr) }

func (t *target) dialVia(ctx context.Context, addr string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	conn, err := dialTCP(ctx, addr)
	if err != nil {
		return nil, fmt.Errorf("it is unreachable: %w", err)
	}
	if t.tls != nil {
		secure := tls.Client(conn, t.tls)
		if err := secure.HandshakeContext(ctx); err != nil {
			_ = conn.Close()
			return nil, fmt.Errorf("the TLS handshake failed: %w", err)
		}
		conn = secure
	}
	if err := t.logIn(ctx, conn); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

func (t *target) logIn(ctx context.Context, conn net.Conn) error {
	if t.auth != nil {
		reply, err := roundTrip(ctx, conn, t.auth...)
		if err != nil {
			return t.noAnswer(err)
		}
		if reply.IsError() {
			return authError(reply.Text)
		}
	}
	if t.db != 0 {
		reply, err := roundTrip(ctx, conn, "SELECT", strconv.Itoa(t.db))
		switch {
		case err != nil:
			return t.noAnswer(err)
		case strings.HasPrefix(reply.Text, "NOAUTH"):
			return authError(reply.Text)
		case reply.IsError():
			return fmt.Errorf("it refuses database %d: %q", t.db, withoutUser(reply.Text))
		}
	}
	return nil
}

var (
	errNoPassword    = errors.New("it has no password, and the URL gives one")
	errWrongPassword = errors.New("wrong user name or password")
)

// authError never quotes the reply, since one for an unknown command repeats its arguments.
func authError(reply string) error {
	switch {
	case strings.HasPrefix(reply, "NOAUTH"):
		return errors.New("it needs a password, and the URL has none")
	case strings.Contains(reply, "without any password configured"):
		return errNoPassword
	case strings.HasPrefix(reply, "DENIED"):
		return errors.New("it is in protected mode")
	default:
		return errWrongPassword
	}
}

func (t *target) noAnswer(err error) error {
	if errors.Is(err, ErrFull) {
		return err
	}
	if t.tls == nil && !errors.Is(err, context.Canceled) {
		return fmt.Errorf("it does not answer as Redis does (if it needs TLS, use rediss://): %w", err)
	}
	return fmt.Errorf("it does not answer as Redis does: %w", err)
}
