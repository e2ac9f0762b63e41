// Command redsync gives two clients a valid redsync lock at once, with default options.
// It needs redis-server on PATH, and exits with status 0 only if that happens.
//
// Lock keeps one token for all its tries, and sends a clean-up release after each
// failed one. If the network delays that release until the next try has won, it
// deletes the live key.
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/go-redsync/redsync/v4"
	"github.com/go-redsync/redsync/v4/redis/goredis/v9"
	"github.com/redis/go-redis/v9"
)

const portTries = 5

func main() {
	log.SetFlags(0)
	if err := run(); err != nil {
		log.Fatal("not reproduced: ", err)
	}
}

func run() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	addr, stop, err := startRedis(ctx)
	if err != nil {
		return err
	}
	defer stop()
	fmt.Println("The release is delayed, and its connection is cut:")
	if err := overtake(ctx, addr, "cut", true); err != nil {
		return err
	}
	fmt.Println("The release is only delayed, past go-redis's read timeout:")
	return overtake(ctx, addr, "delayed", false)
}

func overtake(ctx context.Context, addr, name string, cut bool) error {
	link, err := newRelay(addr, cut)
	if err != nil {
		return err
	}
	defer link.close()
	a, b, c := newMutex(link.addr(), name), newMutex(addr, name), newMutex(addr, name)
	// A first turn loads the release script, so that the held request can run.
	if err := errors.Join(b.LockContext(ctx), unlock(b), b.LockContext(ctx)); err != nil {
		return err
	}
	locked := make(chan error, 1)
	go func() { locked <- a.LockContext(ctx) }()
	var deliver func() error
	select {
	case deliver = <-link.held:
		fmt.Println("  B holds the lock. A is refused, and sends a clean-up release, which the network holds")
	case err := <-locked:
		return errors.Join(errors.New("no clean-up release was sent"), err)
	}
	if err := errors.Join(unlock(b), <-locked); err != nil {
		return err
	}
	fmt.Println("  B unlocks. A's next try wins")
	if c.TryLockContext(ctx) == nil {
		return errors.New("the lock was free before the release arrived")
	}
	if err := errors.Join(deliver(), c.TryLockContext(ctx)); err != nil {
		return err
	}
	left := time.Until(a.Until())
	if left <= 0 {
		return errors.New("the lease had run out")
	}
	fmt.Printf("  The release arrives. C locks, while A's lock is valid for another %v\n", left.Round(time.Millisecond))
	return nil
}

func newMutex(addr, name string) *redsync.Mutex {
	return redsync.New(goredis.NewPool(redis.NewClient(&redis.Options{Addr: addr}))).NewMutex(name)
}

func unlock(m *redsync.Mutex) error {
	_, err := m.Unlock()
	return err
}

// startRedis lets the server tell whether it gets a port: one that was free a moment ago may be gone.
func startRedis(ctx context.Context) (addr string, stop func(), err error) {
	var line string
	for range portTries {
		port := strconv.Itoa(10_000 + rand.IntN(22_000))
		server := exec.CommandContext(ctx, "redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "")
		output, err := server.StdoutPipe()
		if err := errors.Join(err, server.Start()); err != nil {
			return "", nil, err
		}
		stop = func() { _, _ = server.Process.Kill(), server.Wait() }
		for lines := bufio.NewScanner(output); lines.Scan(); {
			if line = lines.Text(); strings.Contains(line, "Ready to accept") {
				return "127.0.0.1:" + port, stop, nil
			}
		}
		stop()
	}
	return "", nil, errors.New("redis-server did not start: " + line)
}
