package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/lockrig/lockrig/internal/process"
	"github.com/lockrig/lockrig/lock"
)

// A client has one lease at most. Without one, extend and release do nothing.
type client interface {
	acquire(name string, wait time.Duration) bool
	extend()
	release()
	close()
}

// retry waits for a lock that cannot wait by itself.
func retry(wait time.Duration, try func() bool) bool {
	for deadline := time.Now().Add(wait); !try(); time.Sleep(ttl / 10) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

type goClient struct {
	locker lock.Locker
	lease  lock.Lease
}

func newGoClient(factory lock.Factory, addr string) (client, error) {
	node := lock.Node{Addr: addr, Dial: new(net.Dialer).DialContext, Options: &redis.Options{Addr: addr}}
	locker, err := factory(lock.Env{TTL: ttl, Now: time.Now, Nodes: []lock.Node{node}})
	return &goClient{locker: locker}, err
}

func (c *goClient) acquire(name string, wait time.Duration) bool {
	try := c.locker.TryAcquire
	if waiter, ok := c.locker.(lock.Waiter); ok && wait > 0 {
		try = waiter.Acquire
	}
	ctx, cancel := context.WithTimeout(context.Background(), wait+ttl)
	defer cancel()
	return retry(wait, func() bool {
		lease, err := try(ctx, name)
		if err == nil {
			c.lease = lease
		}
		return err == nil
	})
}

func (c *goClient) extend() {
	if lease, ok := c.lease.(lock.Extender); ok {
		_ = lease.Extend(context.Background()) // the capture is to show what a refusal looks like
	}
}

func (c *goClient) release() {
	if c.lease != nil {
		_ = c.lease.Release(context.Background())
	}
	c.lease = nil
}

func (c *goClient) close() {
	if closer, ok := c.locker.(io.Closer); ok {
		_ = closer.Close()
	}
}

type adapterClient struct {
	process *process.Process
	in      *json.Encoder
	out     *json.Decoder
	calls   int
	can     []string
	lease   string
}

type fields = map[string]any

func newAdapterClient(dir, command, addr string) (client, error) {
	words := strings.Fields(command)
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Dir = dir
	in, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	c := &adapterClient{in: json.NewEncoder(in), out: json.NewDecoder(out)}
	if c.process, err = process.Start(cmd); err != nil {
		return nil, err
	}
	if !c.call("init", fields{"protocol": 1, "nodes": []string{"redis://" + addr}, "ttl_ms": ttl.Milliseconds()}) {
		c.close()
		return nil, fmt.Errorf("%s did not start: run make -C adapter setup", command)
	}
	return c, nil
}

func (c *adapterClient) call(op string, request fields) bool {
	c.calls++
	request["id"], request["op"] = c.calls, op
	for err := c.in.Encode(request); err == nil; {
		var answer struct {
			ID     int
			Result string
			Can    []string
		}
		if err = c.out.Decode(&answer); err == nil && answer.ID == c.calls {
			c.can = append(c.can, answer.Can...)
			return answer.Result == "ok"
		}
	}
	return false
}

func (c *adapterClient) acquire(name string, wait time.Duration) bool {
	return retry(wait, func() bool {
		request := fields{"name": name, "lease": fmt.Sprint("L", c.calls), "wait_ms": 0}
		if slices.Contains(c.can, "wait") {
			request["wait_ms"] = wait.Milliseconds()
		}
		granted := c.call("acquire", request)
		if granted {
			c.lease = request["lease"].(string)
		}
		return granted
	})
}

func (c *adapterClient) extend() {
	if c.lease != "" && slices.Contains(c.can, "extend") {
		c.call("extend", fields{"lease": c.lease})
	}
}

func (c *adapterClient) release() {
	if c.lease != "" {
		c.call("release", fields{"lease": c.lease})
	}
	c.lease = ""
}

func (c *adapterClient) close() { c.process.Kill() }
