package embedded

import (
	"testing"

	"github.com/lockrig/lockrig/internal/redis/resp"
	"github.com/lockrig/lockrig/internal/rig/witness"
)

const compareAndDelete = `if redis.call("get", KEYS[1]) == ARGV[1] then return redis.call("del", KEYS[1]) else return 0 end`

func BenchmarkNew(b *testing.B) {
	for b.Loop() {
		New(Options{}).Close()
	}
}

func BenchmarkSet(b *testing.B) {
	benchmarkRequests(b, []string{"set", "k", "token", "px", "30000"})
}

func BenchmarkAcquireAndRelease(b *testing.B) {
	benchmarkRequests(b,
		[]string{"set", "k", "token", "px", "30000", "nx"},
		[]string{"evalsha", sha1Hex(compareAndDelete), "1", "k", "token"})
}

func BenchmarkHashCommand(b *testing.B) {
	benchmarkRequests(b, []string{"hincrby", "k", "owner", "1"})
}

func benchmarkRequests(b *testing.B, commands ...[]string) {
	s := New(Options{Observe: func(witness.Observation) {}})
	defer s.Close()
	s.load(compareAndDelete)
	c := s.Connect(func(frame []byte) {
		if frame[0] == resp.Error {
			b.Fatal(string(frame))
		}
	}, func() {})
	var request []byte
	for _, args := range commands {
		request = resp.AppendCommand(request, args...)
	}
	for b.Loop() {
		c.Feed(request)
	}
}
