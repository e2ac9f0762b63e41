package embedded

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestScriptChangesAreObservedOneByOne(t *testing.T) {
	withRig(t, func(r *rig) {
		_, err := r.Do("EVAL", `
			redis.call('hincrby', KEYS[1], 'owner', 1)
			redis.call('exists', KEYS[1])
			redis.call('pexpire', KEYS[1], 30000)
			redis.call('get', KEYS[1])`, "1", "k")
		assert.Regexp(t, "^WRONGTYPE", err)
		r.saw("admin EVAL", "admin wrote(k,keep)", "admin retimed(k,30s)")
	})
}

func TestTimeStandsStillInAScript(t *testing.T) {
	s := New(Options{})
	defer s.Close()
	reply, err := s.Do("EVAL", `
		redis.call('set', 'k', 'v', 'px', 1)
		for i = 1, 200000 do end
		return redis.call('pttl', 'k')`, "0")
	require.NoError(t, err)
	assert.Equal(t, integer(1), reply)
}

func TestScriptsLeaveNothingBehind(t *testing.T) {
	s := New(Options{})
	for _, change := range []string{
		"leak = 1", "_G.leak = 1", "rawset(_G, 'leak', 1)", "redis.call = nil", "string.leak = 1",
		"table.insert(redis, 1)", "setmetatable(_G, {})", "getmetatable('').__index.leak = 1",
		"string.__index.leak = 1", "setmetatable(1, {})", "setfenv(0, {})",
	} {
		_, err := s.Do("EVAL", change, "0")
		assert.Error(t, err, change)
	}
	_, err := s.Do("EVAL", "KEYS[2] = 'x' ARGV.y = 'y' redis.call('select', 1)", "1", "k")
	require.NoError(t, err)
	reply, err := s.Do("EVAL", "return {#KEYS, ARGV.y == nil, ('a'):upper()}", "0")
	require.NoError(t, err)
	assert.Equal(t, array(integer(0), integer(1), bulk("A")), reply)
}

func TestScriptsCannotReachTheMachine(t *testing.T) {
	for _, name := range strings.Fields("io os require dofile loadfile print package debug") {
		_, err := New(Options{}).Do("EVAL", "return type("+name+")", "0")
		assert.ErrorContains(t, err, name)
	}
}

func TestAnEndlessScriptIsStopped(t *testing.T) {
	s := New(Options{})
	_, err := s.Do("EVAL", "while true do pcall(function() while true do redis.call('ping') end end) end", "0")
	assert.ErrorContains(t, err, "steps")
	_, err = s.Do("EVAL", "local function f() return 1 + f() end return f()", "0")
	assert.ErrorContains(t, err, "overflow")
	_, err = s.Do("EVAL", "return 1", "0")
	assert.NoError(t, err)
}

func TestChanceAndOrderRepeat(t *testing.T) {
	const source = `
		local out = {math.random(1000000), math.random(5, 1000000)}
		redis.call('sadd', 's', 1, 2, 3, 4, 5, 6, 7, 8, 9)
		for name in pairs(cjson.decode('{"a":1,"b":2,"c":3,"d":4,"e":5}')) do table.insert(out, name) end
		return {out, redis.call('sunion', 's'), redis.call('spop', 's', 3)}`
	first, err := New(Options{}).Do("EVAL", source, "0")
	require.NoError(t, err)
	for range 10 {
		again, _ := New(Options{}).Do("EVAL", source, "0")
		assert.Equal(t, first, again)
	}
}
