// Package server starts, watches, breaks and resets the Redis servers of a live
// run, or attaches to ones that the user already has.
package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"regexp"

	"github.com/lockrig/lockrig/internal/engine/proxy"
	"github.com/lockrig/lockrig/internal/redis/resp"
	"github.com/lockrig/lockrig/internal/rig/witness"
)

// A Server is one Redis node. It is safe for concurrent use. A method that
// needs an Ability that it lacks returns an error wrapping errors.ErrUnsupported.
type Server interface {
	// Name is the product and version, such as "Redis 7.0.15".
	Name() string
	// Addr is the host:port for toxiproxy to reach. Only Failover changes it.
	Addr() string
	// Dial connects to the server by way of addr, which is Addr or a link to it, with
	// the TLS, AUTH and SELECT that its URL asks for.
	Dial(ctx context.Context, addr string) (net.Conn, error)
	// Database is the only one that lockrig may use on a user's server, or else [witness.AllDatabases].
	Database() int
	// Do runs a command as a stranger to the run. An error reply is returned both
	// as the value and as the error.
	Do(ctx context.Context, args ...string) (resp.Value, error)
	// Check fails, and says why, if the server has gone other than by Stop.
	Check(ctx context.Context) error

	// Watch sets who is told of observations, in the server's order and from one
	// goroutine at a time, and who of a witness lost other than by Stop, Failover,
	// Reset or Close. A nil observe stops it. Once Watch returns, the earlier pair is
	// not called again. Neither may call the Server, except for Name and Addr.
	//
	// Watching lasts across Stop, Start, Failover and Reset, but a key that expires
	// while the server is stopped may go unobserved. The error is a *BlindError if
	// there can be no witness; everything else then still works.
	Watch(observe func(witness.Observation), lost func(error)) error
	// Sync returns once everything that the server ran before the call has been
	// observed. It fails if the witness is lost, and does nothing if nobody watches.
	Sync(ctx context.Context) error

	// Stop kills the server, after every write that it ran has been observed.
	// Stopping it again does nothing.
	Stop(ctx context.Context) error
	// Start starts a stopped server on the same port, with the witness attached
	// before any client can reach it. To keep data it needs an earlier Persist.
	Start(ctx context.Context, keepData bool) error
	// Persist turns on an append-only file that is synced at every write, until Reset.
	Persist(ctx context.Context) error
	// Replicate starts a replica that has the data of this moment. Its link goes
	// through proxies, and holds back everything later.
	Replicate(ctx context.Context, proxies *proxy.Proxies) error
	// Failover kills the primary, loses what the link holds and promotes the
	// replica. Addr and the witness move to it.
	Failover(ctx context.Context) error
	// Reset readies the server for another run, restores a lost witness and syncs.
	// One of ours ends up running and empty, with no scripts, persistence or
	// replica. The user's loses only the keys whose names contain prefix, and
	// loses them again on Close.
	Reset(ctx context.Context, prefix string) error

	// Can reports whether the server has an ability.
	Can(Ability) bool
	// Close kills one of ours, or undoes what lockrig did to the user's. It may be called again.
	Close() error
}

// An Ability is something that only some servers allow.
type Ability uint8

// The abilities.
const (
	// Faults is any fault aimed at the server. Stop, Start and Persist need it.
	Faults Ability = iota + 1
	// Failover is Replicate and Failover.
	Failover
)

// A BlindError says why a server can have no witness.
type BlindError = witness.BlindError

// FullReply begins the error with which a server turns away one connection too many.
const FullReply = "ERR max number of clients"

// ErrFull says that a server gave the FullReply.
var ErrFull = errors.New("it has reached its limit of clients (see its maxclients, which its ulimit -n caps)")

var (
	errStopped      = errors.New("the server is stopped")
	errRunning      = errors.New("the server is already running")
	errNotPersisted = errors.New("the server has no append-only file to start from")
	errClosed       = errors.New("the server is closed")
)

// Launch starts a server on a free loopback port. The program is a name or a
// path, "embedded", or "" for redis-server or valkey-server from PATH and else
// embedded. The context bounds only the start.
func Launch(ctx context.Context, program string) (Server, error) {
	if program == "" {
		program = Installed(ctx)
	}
	if program == "embedded" {
		return launchEmbedded()
	}
	path, err := findProgram(program)
	if err != nil {
		return nil, err
	}
	return launchLocal(ctx, path, nil)
}

func findProgram(program string) (string, error) {
	path, err := exec.LookPath(program)
	if err == nil {
		path, err = filepath.Abs(path) // it runs in its own folder
	}
	if err != nil {
		return "", fmt.Errorf("cannot start the server: %w", err)
	}
	return path, nil
}

// tooOld matches the version of a server before 7.0, which lacks SET NX GET and what a failover needs.
var tooOld = regexp.MustCompile(`\bv=[0-6]\.`)

// Installed names the program that Launch starts by default.
func Installed(ctx context.Context) string {
	for _, name := range []string{"redis-server", "valkey-server"} {
		// A program that is there and fails is chosen all the same, so that its start says why.
		version, err := exec.CommandContext(ctx, name, "--version").Output()
		if !errors.Is(err, exec.ErrNotFound) && !tooOld.Match(version) {
			return name
		}
	}
	return "embedded"
}
