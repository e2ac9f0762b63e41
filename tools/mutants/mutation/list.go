package mutation

const (
	reference = "reference.go"
	mutex     = "mutex.go"
	lease     = "lease.go"
	renewing  = "renewing.go"
	fenced    = "fenced.go"
	redlock   = "redlock.go"

	ownerCheck = "if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end\n"
	px         = `"PX", l.ttl.Milliseconds(),`
	newToken   = "uuid.NewString()"
	increment  = "redis.call('INCR', KEYS[2])\nreturn redis.call('GET', KEYS[2])"
)

var (
	noExtendCheck  = edit{reference, ownerCheck + "return redis.call('PEXPIRE'", "return redis.call('PEXPIRE'"}
	errorIgnored   = edit{reference, "return err\n\t}\n\tif answer", "return nil\n\t}\n\tif answer"}
	refusalIgnored = edit{reference, "answer == 0", "answer < 0"}
)

// commands change what is sent to Redis, and how its answers are read.
var commands = []Mutant{
	harmful("no-nx", "refusals-keep-key unchecked-set", edit{reference, `"NX",`, ""}),
	harmful("no-px", "no-ttl", edit{reference, px, ""}),
	harmful("px-in-a-second-step", "no-ttl", edit{reference, px, ""},
		edit{reference, "redis.Nil) {\n\t\treturn nil", "redis.Nil) {\n\t\treturn l.expireIfOwner(ctx, node)"}),
	harmful("ttl-read-as-seconds", "ttl-too-long", edit{reference, `"PX",`, `"EX",`}),
	harmful("ttl-sent-in-seconds", "granted-twice", edit{reference, px, `"PX", int64(l.ttl.Seconds()),`}),
	harmless("ttl-rounded-up-to-seconds", "", "the key outlasts its lease by less than the slack",
		edit{reference, px, `"EX", l.ttl.Milliseconds()/1000+1,`}),
	harmful("extend-read-as-seconds", "ttl-too-long", edit{reference, "'PEXPIRE'", "'EXPIRE'"}),
	harmful("extend-sent-in-seconds", "extend-deletes-key",
		edit{reference, "extendScript, l.ttl.Milliseconds()", "extendScript, int64(l.ttl.Seconds())"}),
	harmful("extend-does-nothing", "extend-does-nothing", edit{reference, "redis.call('PEXPIRE', KEYS[1], ARGV[2])", "1"}),
	harmful("release-no-owner-check", "unchecked-delete",
		edit{reference, ownerCheck + "return redis.call('DEL'", "return redis.call('DEL'"}),
	harmful("extend-no-owner-check", "unchecked-extend", noExtendCheck),
	harmful("release-in-two-steps", "check-then-delete", edit{reference, "return l.run(ctx, node, releaseScript)",
		"if node.Get(ctx, l.name).Val() != l.token { return errRefused }; return node.Del(ctx, l.name).Err()"}),
	harmful("old-server-no-nx", "script-overwrote-rival", edit{reference, "'NX', ", ""}),
	harmful("old-server-no-owner-check", "granted-without-key", edit{reference, "redis.call('GET', KEYS[1]) == ARGV[1] and 1 or 0", "1"}),
	harmful("acquire-error-ignored", "error-ignored", edit{reference, "return err\n\t}\n\t// go-redis", "return nil\n\t}\n\t// go-redis"}),
	harmful("acquire-refusal-ignored", "granted-without-key", edit{reference, "holder == l.token", `holder != ""`}),
	harmful("script-error-ignored", "error-ignored", errorIgnored),
	harmful("script-refusal-ignored", "granted-without-key", refusalIgnored),
	harmless("own-token-refused", "key-left-by-acquire", "the key that it leaves expires",
		edit{reference, "holder == l.token", `holder == ""`}),
	harmless("no-noscript-recovery", "key-left-by-acquire no-script-recovery", "releases and extends fail and say so, and the key expires",
		edit{reference, "script.Run(", "l.loadOnce(ctx, node, script).EvalSha("},
		edit{mutex, "type Mutex struct {", `func (m *Mutex) loadOnce(ctx context.Context, node redis.Scripter, s *redis.Script) *redis.Script {
	if m.loaded == nil {
		m.loaded = map[*redis.Script]bool{}
	}
	m.loaded[s] = m.loaded[s] || s.Load(ctx, node).Err() == nil
	return s
}

type Mutex struct {
	loaded map[*redis.Script]bool`}),
}

// leases change tokens, deadlines and tidying up.
var leases = []Mutant{
	harmful("constant-token", "shared-token", edit{mutex, newToken, "uuid.Nil.String()"}),
	harmful("one-token-for-all-attempts", "granted-on-old-key",
		edit{mutex, newToken, `uuid.NewMD5(uuid.Nil, fmt.Appendf(nil, "%p", m)).String()`}),
	harmful("token-from-the-clock", "shared-token",
		edit{mutex, newToken, "uuid.NewMD5(uuid.Nil, fmt.Append(nil, time.Now().UnixMilli())).String()"}),
	harmful("deadline-from-the-reply", "deadline-past-expiry",
		edit{mutex, "l.until = m.deadline(start)", "l.until = m.deadline(time.Now())"}),
	harmful("extend-deadline-from-the-reply", "deadline-past-expiry", edit{lease, "l.deadline(start)", "l.deadline(time.Now())"}),
	harmful("drift-margin-added", "deadline-past-expiry", edit{mutex, "m.ttl - drift", "m.ttl + drift"}),
	harmful("wait-ends-in-a-grant", "granted-without-key",
		edit{mutex, `return nil, fmt.Errorf("%w: %w", err, cause)`, "return m.grant(&attempt{Mutex: m, name: name}), nil"},
		// A variable hides the type's name there.
		edit{mutex, "func passed(", "type attempt = lease\n\nfunc passed("}),
	harmful("clean-up-no-owner-check", "acquire-deletes-rival-key",
		edit{lease, "defer cancel()\n\tl.ask(ctx, time.Now().Add(l.ttl), l.deleteIfOwner)",
			"defer cancel()\n\tl.nodes[0].Del(ctx, l.name)"}),
	harmless("no-drift-margin", "", "the deadline holds while clocks agree; a fast server clock is a limit",
		edit{mutex, "m.ttl / 100", "time.Duration(0)"}),
	harmless("no-clean-up", "key-left-by-acquire", "the key that it leaves expires", edit{mutex, "l.cleanUp(ctx, votes.cancelled)", ""}),
	harmless("late-grant-accepted", "", "the lease states a deadline that has passed", edit{mutex, "err = errTooLate", ""}),
}

var watchdogs = []Mutant{
	harmful("never-signals", "loss-not-signalled", edit{renewing, "close(r.lost)", ""}),
	harmful("stops-silently-on-one-error", "loss-not-signalled", edit{renewing, "pause = retry", "pause = retry; r.stop()"}),
	harmful("outlives-the-release", "renewed-forever", edit{renewing, "r.stop()\n\treturn r.lease.Release(ctx)",
		"return r.held(r.ask(ctx, time.Now().Add(r.ttl), r.deleteIfOwner))"}),
	harmful("no-owner-check", "unchecked-extend", noExtendCheck),
	harmful("error-ignored", "loss-not-signalled", errorIgnored),
	harmful("refusal-ignored", "granted-without-key", refusalIgnored),
	harmless("gives-up-on-one-error", "", "it signals the loss at the deadline", edit{renewing, "pause = retry", "_ = retry; return"}),
	harmless("not-stopped-by-release", "", "a released lease refuses to extend",
		edit{renewing, "r.stop()\n\treturn r.lease", "return r.lease"}),
}

var fences = []Mutant{
	harmful("no-nx", "script-overwrote-rival", edit{fenced, "'NX', ", ""}),
	harmful("no-px", "no-ttl", edit{fenced, ", 'PX', ARGV[2]", ""}),
	harmful("no-owner-check", "granted-without-key", edit{fenced, ownerCheck, ""}),
	harmful("not-incremented", "fence-shared", edit{fenced, increment, "return redis.call('INCRBY', KEYS[2], 0) + 1"}),
	harmless("not-atomic", "", "a token that is drawn after the lease has run out is refused with its grant",
		edit{fenced, "l.fence = fence\n\treturn nil",
			"l.fence, err = node.Incr(context.WithoutCancel(ctx), keys[1]).Result()\n\treturn err"}),
	harmful("drawn-first", "fence-out-of-order", edit{fenced, increment, "return tonumber(ARGV[3])"},
		edit{fenced, "l.ttl.Milliseconds())", "l.ttl.Milliseconds(), node.Incr(ctx, keys[1]).Val())"}),
	harmful("counter-expires", "fence-shared", edit{fenced, increment,
		"local n = redis.call('INCR', KEYS[2]) redis.call('PEXPIRE', KEYS[2], ARGV[2]) return n"}),
	harmful("no-noscript-recovery", "no-script-recovery", edit{fenced, "fenceScript.Run(", "fenceScript.EvalSha("},
		edit{fenced, "m.claim = (*lease).setAndCount", `loaded := false
	m.claim = func(l *lease, ctx context.Context, node redis.UniversalClient) error {
		loaded = loaded || fenceScript.Load(ctx, node).Err() == nil
		return l.setAndCount(ctx, node)
	}`}),
}

var quorums = []Mutant{
	harmful("acquire-quorum-one-less", "minority",
		edit{redlock, "granted(t tally) error {\n\tif t.yes >=", "granted(t tally) error {\n\tif t.yes+1 >="}),
	harmful("acquire-quorum-one-more", "needs-every-node",
		edit{redlock, "granted(t tally) error {\n\tif t.yes >=", "granted(t tally) error {\n\tif t.yes >"}),
	harmful("extend-quorum-one-less", "minority",
		edit{redlock, "held(t tally) error {\n\tif t.yes >=", "held(t tally) error {\n\tif t.yes+1 >="}),
	harmful("half-is-a-quorum", "minority", edit{redlock, "len(m.nodes)/2 + 1", "(len(m.nodes) + 1) / 2"}).on(4),
	harmful("error-counts-as-yes", "error-ignored", edit{redlock, "t.failed++", "t.yes++"}),
	harmful("waits-for-every-node", "needs-every-node", edit{redlock, "min(m.ttl/10, 100*time.Millisecond)", "time.Hour"}),
}
