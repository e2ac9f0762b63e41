package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"
)

const ttl = time.Second

// play uses a lock in two acts, with an ECHO between them. In the first nothing
// goes wrong. In the second a holder outlives its lease, and then extends or releases.
func play(ctx context.Context, db *redis.Client, a, b, c client) error {
	var errs []error
	requests := 0
	work := func(d time.Duration) {
		requests++
		errs = append(errs, otherTraffic(ctx, db, requests))
		time.Sleep(d)
	}
	take := func(who client, name string, wait time.Duration) {
		if !who.acquire(name, wait) {
			errs = append(errs, fmt.Errorf("%s was not granted", name))
		}
	}

	take(a, "lock:order:1001", 0)
	work(ttl / 50)
	b.acquire("lock:order:1001", 0)
	b.release()
	a.extend()
	work(ttl / 50)
	a.release()
	take(b, "lock:order:1001", ttl)
	work(ttl / 20)
	b.release()

	take(a, "lock:order:1002", 0)
	granted := make(chan bool)
	go func() { granted <- b.acquire("lock:order:1002", 3*ttl) }()
	work(ttl / 4)
	a.release()
	if !<-granted {
		return errors.New("the waiter was not granted the lock")
	}
	work(ttl / 10)
	b.release()

	take(c, "lock:order:1003", 0)
	work(ttl * 6 / 10)
	c.release()
	take(a, "lock:order:1001", ttl)
	work(ttl / 100)
	a.release()

	errs = append(errs, db.Echo(ctx, "overrun").Err())
	for i, late := range []func(){a.release, a.extend} {
		name := fmt.Sprint("lock:order:", 2001+i)
		take(a, name, 0)
		work(ttl * 12 / 10)
		b.acquire(name, 0)
		time.Sleep(ttl / 20)
		late()
		time.Sleep(ttl / 20)
		b.release()
		a.release()
	}
	return errors.Join(errs...)
}

// otherTraffic is one web request's use of a cache, rate limiters and idempotency keys.
func otherTraffic(ctx context.Context, db *redis.Client, n int) error {
	cached, limited, request := fmt.Sprint("cache:user:", n%3), fmt.Sprint("rate:10.0.0.", n%2), fmt.Sprint("idempotency:", 7000+n)
	commands := [][]any{
		{"GET", cached}, {"SET", cached, fmt.Sprintf(`{"email":"secret%d@example.com"}`, n), "EX", 60},
		{"INCR", limited}, {"EXPIRE", limited, 60},
		{"SET", request, "processing", "NX", "EX", 86400},
	}
	switch n % 4 {
	case 0: // the request failed, and may be tried again
		commands = append(commands, []any{"DEL", request})
	case 1:
		commands = append(commands, []any{"DEL", cached}, []any{"SET", request, `{"status":201}`, "EX", 86400})
	default:
		commands = append(commands, []any{"SET", request, `{"status":201}`, "EX", 86400})
	}
	for _, command := range commands {
		if err := db.Do(ctx, command...).Err(); err != nil && !errors.Is(err, redis.Nil) {
			return err
		}
	}
	return nil
}
