package lock

import (
	"errors"
	"time"

	"github.com/redis/go-redis/v9"
)

// Reference is the [Factory] of [New], on the first node.
func Reference(env Env) (Locker, error) { return onFirstNode(env, New) }

// Renewing is the [Factory] of [NewRenewing], on the first node.
func Renewing(env Env) (Locker, error) { return onFirstNode(env, NewRenewing) }

// Fenced is the [Factory] of [NewFenced], on the first node.
func Fenced(env Env) (Locker, error) { return onFirstNode(env, NewFenced) }

// Redlock is the [Factory] of [NewRedlock], on every node.
func Redlock(env Env) (Locker, error) {
	// An Env's nodes are independent whatever their addresses, since each has its own Dial.
	return own(env, func(clients []redis.UniversalClient, ttl time.Duration) (*Mutex, error) {
		return newMutex(ttl, clients...)
	})
}

func onFirstNode(env Env, build func(redis.UniversalClient, time.Duration) (*Mutex, error)) (Locker, error) {
	env.Nodes = env.Nodes[:min(1, len(env.Nodes))]
	return own(env, func(clients []redis.UniversalClient, ttl time.Duration) (*Mutex, error) {
		return build(clients[0], ttl)
	})
}

func own(env Env, build func([]redis.UniversalClient, time.Duration) (*Mutex, error)) (Locker, error) {
	o := owner{clients: env.Clients()}
	var err error
	if o.Mutex, err = build(o.clients, env.TTL); err != nil {
		return nil, errors.Join(err, o.Close())
	}
	o.wall = env.Now
	return o, nil
}

// An owner is a Mutex that made its own clients. Closing them ends the
// goroutine with which go-redis keeps dialling a dead node.
type owner struct {
	*Mutex
	clients []redis.UniversalClient
}

func (o owner) Close() (err error) {
	for _, client := range o.clients {
		err = errors.Join(err, client.Close())
	}
	return err
}
