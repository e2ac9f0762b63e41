package embedded

import (
	"strings"

	"github.com/lockrig/lockrig/internal/redis/resp"
)

// A handler runs a command whose number of arguments has been checked. args[0] is its name.
type handler func(c *Conn, args []string) resp.Value

type command struct {
	name  string
	arity int // as Redis counts it: with the name, and negative for "at least"
	flags flags
	run   handler
}

type flags uint8

const (
	writes flags = 1 << iota
	noScript
	neverQueued
	notInMulti
	whileSubscribed

	subscription = noScript | notInMulti | whileSubscribed
)

// commands is indexed by both the lower-case and the upper-case name.
var commands = map[string]*command{}

// The table is filled in here because EVAL refers back to it.
func init() {
	defineConnectionCommands()
	defineKeyCommands()
	defineValueCommands()
	defineCoordinationCommands()
}

// define adds commands that share an arity, flags and a handler.
func define(names string, arity int, f flags, run handler) {
	for name := range strings.FieldsSeq(names) {
		cmd := &command{name, arity, f, run}
		commands[name], commands[strings.ToUpper(name)] = cmd, cmd
	}
}

// lookUp returns the command that args ask for, or else the reply that refuses them.
func lookUp(args []string) (*command, resp.Value) {
	cmd := commands[args[0]]
	if cmd == nil {
		cmd = commands[strings.ToLower(args[0])]
	}
	if cmd == nil {
		return nil, unknownCommand(args)
	}
	if len(args) < -cmd.arity || cmd.arity > 0 && len(args) != cmd.arity {
		return nil, wrongArity(cmd.name)
	}
	return cmd, noReply
}

func defineConnectionCommands() {
	define("hello", -1, noScript, hello)
	define("auth", -2, noScript, auth)
	define("client", -2, noScript, client)
	define("select", 2, 0, selectDatabase)
	define("ping", -1, whileSubscribed, ping)
	define("echo", 2, 0, echo)
	define("quit", -1, noScript|neverQueued|whileSubscribed, quit)
	define("info", -1, 0, info)
	define("role", 1, noScript, role)
	define("command", -1, 0, describeCommands)
	define("time", 1, 0, serverTime)
}

func defineKeyCommands() {
	define("del unlink", -2, writes, del)
	define("rename renamenx", 3, writes, rename)
	define("flushall flushdb", -1, writes, flush)
	define("expire", -3, writes, expire(seconds))
	define("pexpire", -3, writes, expire(milliseconds))
	define("expireat", -3, writes, expire(unixSeconds))
	define("pexpireat", -3, writes, expire(unixMilliseconds))
	define("persist", 2, writes, persist)
	define("ttl", 2, 0, timeToLive(seconds))
	define("pttl", 2, 0, timeToLive(milliseconds))
	define("expiretime", 2, 0, timeToLive(unixSeconds))
	define("pexpiretime", 2, 0, timeToLive(unixMilliseconds))

	define("get", 2, 0, get)
	define("set", -3, writes, set)
	define("setnx", 3, writes, msetnx)
	define("setex", 4, writes, setWithTTL(seconds))
	define("psetex", 4, writes, setWithTTL(milliseconds))
	define("getset", 3, writes, getset)
	define("getex", -2, writes, getex)
	define("mset", -3, writes, mset)
	define("msetnx", -3, writes, msetnx)
	define("delex", -2, writes, delex)
}

// defineValueCommands lists what miniredis runs, and when each has changed its key.
func defineValueCommands() {
	define("dbsize", 1, 0, delegate)
	define("randomkey", 1, 0, seeded(delegate))
	define("type keys strlen hgetall hkeys hvals hlen llen scard smembers zcard xlen", 2, 0, delegate)
	define("exists touch mget scan", -2, 0, delegate)
	define("hget hexists hstrlen lindex sismember zscore", 3, 0, delegate)
	define("hmget hscan lpos smismember sscan zmscore zrank zrevrank zscan", -3, 0, delegate)
	define("getrange lrange zcount zlexcount", 4, 0, delegate)
	define("zrangebylex zrevrangebylex xrange xrevrange", -4, 0, delegate)
	define("zrange zrangebyscore zrevrange zrevrangebyscore", -4, 0, paired(delegate))
	define("sdiff sinter sunion", -2, 0, sorted)

	define("incr decr", 2, writes, edit(always))
	define("append incrby decrby incrbyfloat", 3, writes, edit(always))
	define("getdel", 2, writes, edit(ifAny))

	define("hset hmset", -4, writes, edit(always))
	define("hincrby hincrbyfloat", 4, writes, edit(always))
	define("lpush rpush", -3, writes, edit(always))
	define("lset", 4, writes, edit(always))
	define("xadd", -5, writes, edit(ifAny))
	define("hdel lpushx rpushx sadd srem zrem xdel", -3, writes, edit(ifCounted))
	define("hsetnx lrem zremrangebyscore zremrangebyrank zremrangebylex", 4, writes, edit(ifCounted))
	define("xtrim", -4, writes, edit(ifCounted))
	define("linsert", 5, writes, edit(ifCounted))
	define("lpop rpop", -2, writes, edit(ifAny))
	define("zpopmin zpopmax", -2, writes, paired(edit(ifAny)))
	define("spop", -2, writes, seeded(edit(ifAny)))
	define("ltrim", 4, writes, ltrim)
	define("rpoplpush", 3, writes, moveElement)
	define("lmove", 5, writes, moveElement)
	define("zadd", -4, writes, rescore)
	define("zincrby", 4, writes, rescore)
	define("zinterstore zunionstore", -4, writes, storeResult)
}

func defineCoordinationCommands() {
	define("multi", 1, noScript|neverQueued, multi)
	define("exec", 1, noScript|neverQueued, execute)
	define("discard", 1, noScript|neverQueued, discard)
	define("watch", -2, noScript|neverQueued, watch)
	define("unwatch", 1, noScript, unwatch)

	define("subscribe", -2, subscription, channelTopics.subscribe)
	define("psubscribe", -2, subscription, patternTopics.subscribe)
	define("unsubscribe", -1, subscription, channelTopics.unsubscribe)
	define("punsubscribe", -1, subscription, patternTopics.unsubscribe)
	define("publish", 3, 0, publish)
	define("pubsub", -2, 0, pubsub)

	define("blpop brpop", -3, writes, blockingPop("list"))
	define("bzpopmin bzpopmax", -3, writes, blockingPop("zset"))
	define("brpoplpush", 4, writes, blockingMove)
	define("blmove", 6, writes, blockingMove)
	define("wait", 3, 0, waitForReplicas)

	define("eval eval_ro", -3, noScript, eval)
	define("evalsha evalsha_ro", -3, noScript, evalSHA)
	define("script", -2, noScript, manageScripts)
}
