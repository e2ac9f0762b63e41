package embedded

import (
	"context"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/bsm/redislock"
	"github.com/go-redsync/redsync/v4"
	"github.com/go-redsync/redsync/v4/redis/goredis/v9"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/lockrig/lockrig/internal/rig/witness"
)

// placeholders are what the words of a step may turn into. Every TTL outlasts the test.
var placeholders = map[string][]string{
	"$key":     {"k1", "k2", "k3"},
	"$hash":    {"h1", "h2", "h1", "h2", "k1"},
	"$list":    {"l1", "l2", "l1", "l2", "k2"},
	"$zset":    {"z1", "z2", "z1", "z2", "l1"},
	"$any":     {"k1", "k2", "k3", "h1", "h2", "l1", "l2", "z1", "z2", "s"},
	"$token":   {"alpha", "bravo", "7"},
	"$ms":      {"3600000", "7200000", "3600000", "7200000", "3600000", "0", "-1", "1.5"},
	"$s":       {"3600", "7200", "3600", "7200", "0"},
	"$at":      {inYears(1), inYears(2), inYears(3)},
	"$n":       {"-1", "0", "1", "2"},
	"$side":    {"LEFT", "right"},
	"$when":    {"NX", "XX", "GT", "lt"},
	"$option":  {"NX", "xx", "GET", "KEEPTTL"},
	"$channel": {"lock:a", "lock:b", "other"},
}

func inYears(n int) string { return strconv.FormatInt(time.Now().AddDate(n, 0, 0).UnixMilli(), 10) }

func fill(random *rand.Rand, step []string) []string {
	args := slices.Clone(step)
	for i, word := range args {
		if choices := placeholders[word]; choices != nil {
			args[i] = choices[random.IntN(len(choices))]
		}
	}
	return args
}

func steps(text string) (all [][]string) {
	for step := range strings.SplitSeq(text, ",") {
		all = append(all, strings.Fields(step))
	}
	return all
}

var plainSteps = steps(`
	SET $key $token NX PX $ms, SET $any $token, SET $key $token $option $option, SET $key $token $option EX $s,
	SET $key $token PXAT $at, SETNX $key $token, SETEX $key $s $token, PSETEX $key $ms $token, GETSET $key $token,
	GET $any, GETDEL $key, GETEX $key PX 3600000, GETEX $key PERSIST, MSET $key $token $key $token,
	MSETNX $key $token $key $token, MGET $key $any, INCR $key, DECRBY $key $n, APPEND $key x, GETRANGE $key 0 2,
	DEL $any, DEL $any $any, UNLINK $any, EXISTS $any $any, TYPE $any, RENAME $any $any, RENAMENX $key $key,
	PEXPIRE $any $ms, EXPIRE $any $s, PEXPIREAT $any $at $when, EXPIREAT $any 1, PERSIST $any, PTTL $any, TTL $any,
	HSET $hash $token 1, HSETNX $hash $token 1, HINCRBY $hash $token $n, HDEL $hash $token, HGET $hash $token,
	HEXISTS $hash $token, HLEN $hash, HMGET $hash $token $token,
	LPUSH $list $token, RPUSH $list $token $token, RPUSHX $list $token, LPOP $list, RPOP $list 2, LREM $list $n $token,
	LTRIM $list $n $n, LINDEX $list $n, LRANGE $list 0 -1, LLEN $list, LPOS $list $token, LINSERT $list BEFORE $token $token,
	RPOPLPUSH $list $list, LMOVE $list $list $side $side,
	ZADD $zset $n $token, ZADD $zset $when $n $token, ZADD $zset $when CH $n $token, ZINCRBY $zset $n $token, ZREM $zset $token,
	ZSCORE $zset $token, ZRANK $zset $token, ZCARD $zset, ZCOUNT $zset $n +inf, ZRANGE $zset 0 $n, ZRANGE $zset 0 $n WITHSCORES,
	ZRANGEBYSCORE $zset -inf $n, ZRANGEBYSCORE $zset -inf $n WITHSCORES, ZREMRANGEBYSCORE $zset -inf $n, ZREMRANGEBYRANK $zset $n $n,
	ZPOPMIN $zset, ZPOPMAX $zset 2, ZINTERSTORE z1 2 z1 z2 WEIGHTS 1 0, ZUNIONSTORE $zset 1 z2,
	SADD s $token, SREM s $token, SISMEMBER s $token, SCARD s,
	PUBLISH $channel $token, PUBSUB NUMSUB $channel, WATCH $any, UNWATCH, MULTI, EXEC, EXEC, EXEC, EXEC, EXEC, DISCARD,
	WAIT 0 0, GET, PING, ECHO $token`)

var blockingSteps = steps(`
	BLPOP $list $list 0, BRPOP $list 0, BRPOPLPUSH $list $list 0, BLMOVE $list $list $side $side 0, BZPOPMIN z2 z1 0, BLPOP $list -1`)

var subscriberSteps = steps(`
	SUBSCRIBE $channel, SUBSCRIBE $channel $channel, UNSUBSCRIBE $channel, PSUBSCRIBE lock:[a-b]*, PUNSUBSCRIBE, PING, ECHO $token`)

func evalStep(source, args string) []string {
	return append([]string{"EVAL", source}, strings.Fields(args)...)
}

var scriptSteps = [][]string{
	// A token lock whose extension adds to the time left, as redis-py's does.
	evalStep(`
		local owner = redis.call('get', KEYS[1])
		if not owner or owner ~= ARGV[1] then return 0 end
		local left = redis.call('pttl', KEYS[1])
		if left < 0 then return 0 end
		redis.call('pexpire', KEYS[1], ARGV[3] == '0' and ARGV[2] + left or ARGV[2])
		return 1`, "1 $key $token 3600000 $n"),
	evalStep(compareAndDelete, "1 $any $token"),
	// A reentrant lock in a hash that announces its release, as Redisson's is.
	evalStep(`
		if redis.call('exists', KEYS[1]) == 1 and redis.call('hexists', KEYS[1], ARGV[1]) == 0 then
			return redis.call('pttl', KEYS[1])
		end
		redis.call('hincrby', KEYS[1], ARGV[1], 1)
		redis.call('pexpire', KEYS[1], ARGV[2])`, "1 $hash $token $ms"),
	evalStep(`
		if redis.call('hexists', KEYS[1], ARGV[1]) == 0 then return nil end
		if redis.call('hincrby', KEYS[1], ARGV[1], -1) > 0 then
			return redis.call('pexpire', KEYS[1], 3600000) - 1
		end
		redis.call('del', KEYS[1])
		redis.call('publish', KEYS[2], 0)
		return 1`, "2 $hash $channel $token"),
	// A release that wakes one waiter through a list.
	evalStep(`
		if redis.pcall('get', KEYS[1]) ~= ARGV[1] then return redis.error_reply('NOTOWNER of the lock') end
		redis.call('del', KEYS[2])
		redis.call('lpush', KEYS[2], 1)
		redis.call('pexpire', KEYS[2], 3600000)
		return {redis.call('del', KEYS[1]), redis.call('type', KEYS[2])}`, "2 $key $list $token"),
	// A semaphore in a sorted set.
	evalStep(`
		redis.call('zremrangebyscore', KEYS[1], '-inf', ARGV[2] - 2)
		if redis.call('zcard', KEYS[1]) < 2 then redis.call('zadd', KEYS[1], ARGV[2], ARGV[1]) end
		return redis.call('zrange', KEYS[1], 0, -1, 'withscores')`, "1 $zset $token $n"),
	{"EVALSHA", sha1Hex(compareAndDelete), "1", "$key", "$token"},
	{"SCRIPT", "EXISTS", sha1Hex(compareAndDelete)},
	{"SCRIPT", "LOAD", compareAndDelete},
	{"SCRIPT", "FLUSH"},
}

// librarySteps records the scripts that redsync and bsm/redislock really send.
func librarySteps(t *testing.T) (recorded [][]string) {
	s, addr := serve(t, Options{Observe: func(o witness.Observation) {
		if len(o.Args) > 0 && strings.EqualFold(o.Args[0], "eval") {
			recorded = append(recorded, o.Args)
		}
	}})
	ctx, rdb := context.Background(), goRedis(t, &redis.Options{Addr: addr})
	token := redsync.WithGenValueFunc(func() (string, error) { return "$token", nil })
	for _, extra := range []redsync.Option{token, redsync.WithSetNXOnExtend()} {
		mutex := redsync.New(goredis.NewPool(rdb)).NewMutex("$key", redsync.WithExpiry(time.Hour), token, extra)
		require.NoError(t, mutex.Lock())
		_, err := mutex.Extend()
		require.NoError(t, err)
		_, err = mutex.Unlock()
		require.NoError(t, err)
	}
	lock, err := redislock.Obtain(ctx, rdb, "$key", time.Hour, &redislock.Options{Token: "$token"})
	require.NoError(t, err)
	_, err = lock.TTL(ctx)
	require.NoError(t, err)
	require.NoError(t, lock.Refresh(ctx, 2*time.Hour, nil))
	require.NoError(t, lock.Release(ctx))
	s.Close()
	require.Len(t, recorded, 7)
	return recorded
}

// conversions cross between Lua and Redis in both directions.
var conversions = []string{
	`return {1, 2.9, -2.9, 'a', true, false, {1, {2}}, nil, 3}`,
	`return nil`, `return false`, `return true`, `return 1798213197883123`, `return {}`,
	`return redis.status_reply('FINE')`, `return {err = 'MINE no'}`, `return {{err = 'MINE no'}, {ok = 'a'}}`,
	`return redis.error_reply('short')`, `return redis.error_reply('-MINE no')`, `error({err = 'MINE no'})`,
	`return redis.call('set', 'k', 'v').ok`, `return redis.call('get', 'none') == false`,
	`return redis.call('echo', 1798213197883123)`, `return redis.call('echo', 0.5)`, `return redis.call('echo', 30 * 1000)`,
	`return redis.call('set', 'k', 'v', 'px', 1500.5)`, `return redis.pcall('incr', 'k').err`, `redis.call('incr', 'k')`,
	`return {pcall(redis.call, 'incr', 'k')}`,
	`return {pcall(redis.call, 'get', {}) or 0, pcall(redis.call) or 0, pcall(redis.call, 'multi') or 0}`,
	`return {pcall(function() return undefined end) or 0, pcall(function() defined = 1 end) or 0}`,
	`return redis.sha1hex('')`, `redis.log(redis.LOG_DEBUG, 'x')`,
	`return {tonumber('1e3'), tonumber('0x10'), tonumber('010'), tonumber(' 5 '), tonumber('x') == nil, tonumber('11', 2)}`,
	`return {tostring(5), 5 .. '', tostring(0.25), string.format('%d:%s', 12, 'a'), math.floor(7 / 2), 7 % -2}`,
	`return {string.format('%d', '12'), string.format('%.0f', 1798213197883123), string.format('%5s', 1)}`,
	`return {cjson.encode({a = {1, 'b', true}}), cjson.encode({}), cjson.decode('{"a":[1,null]}').a[2] == cjson.null}`,
	`return (pcall(cjson.decode, '{'))`,
	`redis.call('hset', 'h', 'f', 'v') return redis.call('hgetall', 'h')`,
	`return {redis.replicate_commands(), #redis.call('time')}`,
}
