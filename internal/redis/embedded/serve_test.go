package embedded

import (
	"io"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func serve(t *testing.T, options Options) (*Server, string) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	s := New(options)
	done := make(chan error)
	go func() { done <- s.Serve(l) }()
	t.Cleanup(func() {
		assert.NoError(t, l.Close())
		assert.NoError(t, <-done)
		s.Close()
	})
	return s, l.Addr().String()
}

func goRedis(t *testing.T, options *redis.Options) *redis.Client {
	rdb := redis.NewClient(options)
	t.Cleanup(func() { _ = rdb.Close() })
	return rdb
}

func TestGoRedis(t *testing.T) {
	for _, protocol := range []int{2, 3} {
		_, addr := serve(t, Options{})
		ctx := t.Context()
		rdb := goRedis(t, &redis.Options{Addr: addr, Protocol: protocol, DB: 2, ClientName: "me"})
		assert.Equal(t, "me", rdb.ClientGetName(ctx).Val())
		assert.Contains(t, rdb.Info(ctx).Val(), "redis_version:")
		assert.Contains(t, rdb.Command(ctx).Val(), "set")

		released := rdb.Subscribe(ctx, "released")
		_, err := released.Receive(ctx)
		require.NoError(t, err)
		assert.True(t, rdb.SetNX(ctx, "k", "token", time.Minute).Val())
		assert.False(t, rdb.SetNX(ctx, "k", "other", time.Minute).Val())
		release := redis.NewScript(`redis.call('del', KEYS[1]) return redis.call('publish', 'released', KEYS[1])`)
		assert.EqualValues(t, 1, release.Run(ctx, rdb, []string{"k"}).Val())
		message, err := released.ReceiveMessage(ctx)
		require.NoError(t, err)
		assert.Equal(t, "k", message.Payload)
		require.NoError(t, released.Close())

		assert.Equal(t, redis.Nil, rdb.Do(ctx, "BLPOP", "q", "0.001").Err())
	}
}

func TestWatchKeepsConcurrentClientsApart(t *testing.T) {
	_, addr := serve(t, Options{})
	ctx, rdb := t.Context(), goRedis(t, &redis.Options{Addr: addr})
	increment := func(tx *redis.Tx) error {
		n, _ := tx.Get(ctx, "n").Int()
		_, err := tx.TxPipelined(ctx, func(p redis.Pipeliner) error { return p.Set(ctx, "n", n+1, 0).Err() })
		return err
	}
	var clients sync.WaitGroup
	for range 20 {
		clients.Go(func() {
			err := error(redis.TxFailedErr)
			for err == redis.TxFailedErr {
				err = rdb.Watch(ctx, increment, "n")
			}
			assert.NoError(t, err)
		})
	}
	clients.Wait()
	assert.Equal(t, "20", rdb.Get(ctx, "n").Val())
}

func dial(t *testing.T, addr, request, reply string) net.Conn {
	socket, err := net.Dial("tcp", addr)
	require.NoError(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	_, err = io.WriteString(socket, request)
	require.NoError(t, err)
	got := make([]byte, len(reply))
	_, err = io.ReadFull(socket, got)
	require.NoError(t, err)
	require.Equal(t, reply, string(got))
	return socket
}

func TestAClientThatDoesNotReadHoldsNobodyUp(t *testing.T) {
	s, addr := serve(t, Options{})
	dial(t, addr, "SUBSCRIBE ch\r\n", "*3")
	message := strings.Repeat("x", 1<<20)
	for range 16 {
		reply, err := s.Do("PUBLISH", "ch", message)
		require.NoError(t, err)
		require.Equal(t, integer(1), reply)
	}
	dial(t, addr, "PING\r\n", "+PONG\r\n")
}

func TestRestartClosesSocketsAndKeepsServing(t *testing.T) {
	s, addr := serve(t, Options{})
	socket := dial(t, addr, "PING\r\n", "+PONG\r\n")
	s.Restart(true)
	_, err := socket.Read(make([]byte, 1))
	assert.Equal(t, io.EOF, err)
	dial(t, addr, "QUIT\r\n", "+OK\r\n")
}
