//go:build adapters

package adapter_test

import (
	"flag"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lockrig/lockrig/checker"
)

var soak = flag.Bool("soak", false, "verify the correct locks, and run the whole search on each template")

// TestCorrectLocks looks for false alarms, on locks of other shapes and clients than the built-in ones.
func TestCorrectLocks(t *testing.T) {
	if !*soak {
		t.Skip("make -C adapter soak runs this")
	}
	const java = "java @adapter/redisson/jvm.options -cp adapter/java/target/adapter.jar "
	for name, command := range map[string]string{
		"lettuce":    java + "correct.LettuceHash",
		"jedis":      java + "correct.JedisTransaction",
		"node-redis": "node adapter/node/correct/watchdog.js",
		"asyncio":    "adapter/redis-py/.venv/bin/python adapter/redis-py/correct/transaction.py",
		"phpredis":   "php adapter/php/correct-other-database.php",
	} {
		t.Run(name, func(t *testing.T) { assertPasses(t, "..", command) })
	}
}

// assertPasses runs a part of the search, or in a soak all of it.
func assertPasses(t *testing.T, dir, command string) {
	args := []string{"verify", "--exec", command, "--out", t.TempDir()}
	if !*soak {
		args = append(args, "--shard", "1/8")
	}
	o := lockrig(t, dir, args...)
	assert.Equal(t, checker.Pass, o.Verdict, "%+v", o)
	t.Logf("%s after %d runs", o.Verdict, o.Runs)
}
