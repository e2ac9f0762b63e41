// Package topology makes the nodes of a live run. A node votes once, or owns a
// key. Behind it stands one server, or a group: a primary and its replica, with
// or without sentinels, or a cluster. Clients dial its endpoints.
package topology

import (
	"context"
	"errors"

	"github.com/lockrig/lockrig/internal/engine/server"
	"github.com/lockrig/lockrig/internal/rig"
	"github.com/lockrig/lockrig/internal/rig/witness"
)

// A Node is used by one run at a time. The methods that [server.Server] has too
// mean the same, for all of its servers as one.
type Node interface {
	// Endpoints never change in number or order.
	Endpoints() []Endpoint
	// Master is the name under which its sentinels know it, if it has any.
	Master() string

	Watch(observe func(witness.Observation), lost func(error)) error
	Sync(ctx context.Context) error
	// Do runs a command as a stranger, on each primary that serves its key.
	Do(ctx context.Context, args ...string) error
	// Check fails if a server has gone, or changed its role, other than by a fault.
	Check(ctx context.Context) error
	// Apply returns once the fault is in force and any election is over. Undo
	// returns once the servers have settled. It is nil if the fault could do nothing.
	Apply(ctx context.Context, f rig.GroupFault, links Links) (undo func(context.Context) error, err error)
	Reset(ctx context.Context, prefix string) error
	Close() error
}

// An Endpoint is an address that a client may dial.
type Endpoint struct {
	Server server.Server
	// Names are the addresses under which servers tell clients of it.
	Names []string
	// Seed says that clients are given it at the start.
	Seed     bool
	Sentinel bool
}

// Links are the clients' links to a node's endpoints.
type Links interface {
	// Cut takes the chosen links down: their connections close, and new ones are refused.
	Cut(choose func(client string, endpoint int) bool) (restore func() error, err error)
	// Retarget sends the chosen clients' connections to an endpoint's present server.
	Retarget(endpoint int, choose func(client string) bool) error
}

// Standalone is the node of one server.
func Standalone(s server.Server) Node { return standalone{s} }

type standalone struct{ server.Server }

func (s standalone) Endpoints() []Endpoint { return []Endpoint{{Server: s.Server, Seed: true}} }
func (s standalone) Master() string        { return "" }

func (s standalone) Do(ctx context.Context, args ...string) error {
	_, err := s.Server.Do(ctx, args...)
	return err
}

func (s standalone) Apply(context.Context, rig.GroupFault, Links) (func(context.Context) error, error) {
	return nil, errors.New("it needs a topology")
}
