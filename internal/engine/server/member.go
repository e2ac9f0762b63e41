package server

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// A Member says how a server differs from one that stands alone.
type Member struct {
	// Config gives its configuration file, at each try to start it. Dir outlasts a
	// restart, and sparePort is probably free.
	Config   func(dir string, sparePort int) string
	Sentinel bool
	// Replica says that it takes no writes, so that its witness cannot be tested first.
	Replica bool
}

// LaunchMember is [Launch] for a server of a topology.
func LaunchMember(ctx context.Context, program string, m Member) (Server, error) {
	path, err := findProgram(program)
	if err != nil {
		return nil, err
	}
	return launchLocal(ctx, path, &m)
}

// arguments come first on the command line of a server whose lasting folder is dir.
func (m *Member) arguments(dir string) ([]string, error) {
	if m == nil {
		return []string{"--hz", "100"}, nil // an expiry that no command meets is then noticed within 10 ms
	}
	file := filepath.Join(dir, "member.conf")
	args := []string{file, "--hz", "100"}
	if m.Sentinel {
		args = append(args, "--sentinel")
	}
	return args, os.WriteFile(file, []byte(m.Config(dir, pickPort())), 0o600)
}

// An Entry is a user's URL, and what answers there.
type Entry struct {
	// Mode is standalone, sentinel or cluster.
	Mode string
	// Master is the URL's parameter of that name.
	Master string
	target *target
}

// Identify finds out what kind of server a URL leads to.
func Identify(ctx context.Context, rawURL string) (*Entry, error) {
	t, err := parseTarget(rawURL)
	if err != nil {
		return nil, fmt.Errorf("bad Redis URL: %w", err)
	}
	_, about, err := t.at(t.addr).greetSentinel(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot use Redis at %s: %w", t.addr, err)
	}
	e := &Entry{Mode: "standalone", Master: t.master, target: t}
	if mode := about["mode"]; mode == "sentinel" || mode == "cluster" {
		e.Mode = mode
	}
	if e.Mode == "cluster" && t.db != 0 {
		return nil, fmt.Errorf("cannot use Redis at %s: a cluster has only database 0, and the URL asks for %d", t.addr, t.db)
	}
	return e, nil
}

// Addr is the URL's host and port.
func (e *Entry) Addr() string { return e.target.addr }

// Attach connects to one server of the entry's topology, with the URL's credentials.
func (e *Entry) Attach(ctx context.Context, addr string, sentinel bool) (Server, error) {
	t := e.target.at(addr)
	greet := t.greet
	if sentinel {
		greet = t.greetSentinel
	}
	name, about, err := greet(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot use Redis at %s: %w", addr, err)
	}
	return newAttached(t, name, about["mode"] == "cluster"), nil
}

// greetSentinel drops from the target what is meant for the servers behind a sentinel: the
// database and, if the sentinel has none, the password.
func (t *target) greetSentinel(ctx context.Context) (name string, about map[string]string, err error) {
	t.db = 0
	if name, about, err = t.greet(ctx); errors.Is(err, errNoPassword) || errors.Is(err, errWrongPassword) {
		t.auth = nil
		if name, about, openErr := t.greet(ctx); openErr == nil && about["mode"] == "sentinel" {
			return name, about, nil
		}
	}
	return name, about, err
}
