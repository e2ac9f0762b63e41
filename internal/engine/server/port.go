package server

import (
	"context"
	"fmt"
	"net"
	"strconv"
	"time"
)

const portTries = 100

func loopback(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }

// holdPort keeps a stopped server's port from other servers. It closes every
// connection, which through toxiproxy looks the same as a refusal.
func holdPort(ctx context.Context, port int) (release func(), err error) {
	listener, err := listenAgain(ctx, port)
	if err != nil {
		return nil, err
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			_ = conn.Close()
		}
	}()
	return func() { _ = listener.Close(); <-done }, nil
}

func listenAgain(ctx context.Context, port int) (listener net.Listener, err error) {
	err = retakePort(ctx, port, func() error {
		listener, err = net.Listen("tcp", loopback(port))
		return err
	})
	return listener, err
}

// retakePort binds a port that we have just let go. A child between fork and
// exec can keep the old listener open for a moment.
func retakePort(ctx context.Context, port int, bind func() error) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	var last error
	if poll(ctx, func() (bool, error) { last = bind(); return last == nil, nil }) != nil {
		return fmt.Errorf("cannot listen on port %d again: %w", port, last)
	}
	return nil
}

// poll waits for something that a server does not announce.
func poll(ctx context.Context, done func() (bool, error)) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-time.After(2 * time.Millisecond):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
