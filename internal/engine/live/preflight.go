package live

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/lockrig/lockrig/internal/engine/server"
	"github.com/lockrig/lockrig/internal/engine/topology"
)

const (
	preflightTimeout = 10 * time.Second
	// markLife outlasts the preflight, and removes the mark if lockrig is killed.
	markLife = "300000"
)

func sharedPrefix() string { return "lockrig:" + strings.ToLower(rand.Text()[:12]) + ":" }

// preflight tries out the servers and the toxiproxy that the user gave. A lock would
// take the blame for a node that refuses writes or is given twice, and for a
// link that leads elsewhere.
func (pool *Pool) preflight(ctx context.Context, nodes []topology.Node) (err error) {
	mark := sharedPrefix() + "node"
	for i, n := range nodes {
		node := firstServer(n)
		number := strconv.Itoa(i + 1)
		// The write is waited for even on Ctrl-C, so that it cannot land after its removal.
		set, setErr := node.Do(context.WithoutCancel(ctx), "SET", mark, number, "NX", "PX", markLife)
		switch {
		case setErr != nil:
			return fmt.Errorf("cannot write a key to Redis at %s: %w", node.Addr(), setErr)
		case set.Null:
			return fmt.Errorf("node %s, Redis at %s, is the same database as an earlier node; nodes must be independent",
				number, node.Addr())
		}
		defer func() {
			if _, delErr := node.Do(context.WithoutCancel(ctx), "DEL", mark); delErr != nil && err == nil {
				err = fmt.Errorf("cannot delete a key from Redis at %s: %w", node.Addr(), delErr)
			}
		}()
		if pool.proxies == pool.local {
			continue
		}
		if err := pool.readMarkVia(ctx, node, mark, number); err != nil {
			return fmt.Errorf("toxiproxy does not lead to Redis at %s (see upstream= and listen= in its URL): %w", node.Addr(), err)
		}
	}
	return nil
}

// readMarkVia reads a node's mark as a client would, through toxiproxy.
func (pool *Pool) readMarkVia(ctx context.Context, node server.Server, mark, want string) (err error) {
	through, err := pool.proxies.Open(node.Addr())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, through.Close()) }()
	ctx, cancel := context.WithTimeout(ctx, preflightTimeout)
	defer cancel()
	got, err := server.DoVia(ctx, node, through.Addr(), "GET", mark)
	if err == nil && got.Text != want {
		return errors.New("it reaches another server")
	}
	return err
}
