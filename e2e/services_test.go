//go:build linux && apps

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockrig/lockrig/internal/engine/server"
	"github.com/lockrig/lockrig/internal/engine/server/servertest"
)

const (
	shopFields = `
reset: POST /reset?item={item}&stock={stock}
buy: POST /buy?item={item}&order={order}
stock: GET /stock?item={item}
sold: [200]
sold-out: [409]
busy: [429]`
	onRedis = `
start: exec python3 -S "$APPS/shop/shop.py"
env: {REDIS: "{redis}", DB: "{db}"}
links: {db: "{env.STORE}"}`
	onPostgres = `
start: exec "$APPS/.venv/bin/python" "$APPS/orders/app.py"
env: {REDIS_URL: "redis://{redis}", DATABASE_URL: "postgres://{db}?sslmode=disable"}
links: {db: "127.0.0.1:{env.PGPORT}"}`
	onMariaDB = `
env: {REDIS: "{redis}", DRIVER: mysql, DSN: "root@tcp({db})/shop"}
links: {db: "{env.MARIADB}"}`

	perOrder = "repeated: [208]\nunique-orders: true"
	// oneCall has no stock, and counts the rows that its call writes.
	oneCall = `
calls: {book: "POST /buy?item={item}&order={item}"}
state: psql -AtXc "SELECT count(*) FROM orders WHERE item = $LOCKRIG_ITEM"
busy: [429]`
	wallet = `
start: exec "$BANK"
env: {REDIS: "{redis}"}
reset: POST /open?id={item}&amount=100
calls: {withdraw: "POST /add?id={item}&amount=-70", deposit: "POST /add?id={item}&amount=5"}
state: GET /balance?id={item}
busy: [429]`
	walletOnPostgres = `
env: {DRIVER: postgres, DSN: "postgres://{db}?sslmode=disable"}
links: {db: "127.0.0.1:{env.PGPORT}"}`

	onlyLimits = `^([a-z-]+/limit/[a-z-]+,?)+$`
)

type appCase struct {
	name    string
	file    appFile
	status  int
	pattern string
}

func searchEach(t *testing.T, common appFile, cases []appCase) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			searches(t, append(common[:len(common):len(common)], c.file...).write(t), c.status, c.pattern)
		})
	}
}

func TestServicesOnRedis(t *testing.T) {
	store, err := server.Launch(t.Context(), servertest.RealRedis(t))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, store.Close()) })
	t.Setenv("STORE", store.Addr())
	t.Setenv("TOKEN_OF_USER", "hunter2-hunter2")
	const (
		early     = "env: {MISTAKE: release-before-write}"
		swallows  = "env: {MISTAKE: write-error-ignored}"
		goesRound = `env: {DB: "{env.STORE}"}`
	)
	searchEach(t, appFile{onRedis, shopFields}, []appCase{
		{"px-for-ex", appFile{"env: {LEASE_MS: 30, WORK: 0.05}"}, 1, "violation/lease-shorter-than-work"},
		{"no-lock-short-key", appFile{"env: {MISTAKE: no-lock, RATE_MS: 5, WORK: 0.02}"}, 1, "^oversold/violation/no-lock$"},
		{"no-ttl", appFile{"env: {MISTAKE: no-ttl}"}, 1, "never-freed/violation"},
		{"write-error", appFile{swallows}, 1, "violation/write-error-ignored"},
		{"write-error-session", appFile{swallows, goesRound, "env: {SESSION: x}\nlinks:"}, 0, "state was out of reach"},
		{"write-error-pinged", appFile{swallows, goesRound, `env: {PING: "{db}", PING_EVERY: 0.02}`}, 2, "none of the work uses this link"},
		{"write-error-lock-elsewhere", appFile{swallows, goesRound, "env: {SESSION: x, LOCK_AT: '{env.STORE}'}\nlinks:"}, 3, "^$"},
		{"pings-bad", appFile{early, `env: {PING: "{db} {redis}", PING_EVERY: 0.05}`}, 1, "^oversold/violation/release-before-commit$"},
		{"always-200", appFile{"env: {ALWAYS_200: 1}"}, 2, `"sold" matches a refusal`},
		{"reset-ignored", appFile{"env: {DEFAULT_STOCK: 100}\nreset: POST /reset?item={item}&qty={stock}\nstock:"}, 2,
			"reset does not set the stock"},
		{"orders-stock-zero", appFile{"env: {ORDERS: 1}\nstock: GET /stock?item=sku-{item}\nunique-orders: true"}, 2,
			"stock: .* reads as 0"},
		{"supervised-good", appFile{`start: cd "$APPS/shop" && python3 -S supervisor.py`}, 0, onlyLimits},
		{"under-timeout", appFile{early, `start: cd . && timeout 600 python3 -S "$APPS/shop/shop.py"`}, 1, "release-before-commit"},
		{"hour-plain-del", appFile{"env: {MISTAKE: plain-del, LEASE_MS: 3600000}"}, 1,
			"release-after-expiry.*was not waited for"},
		{"token-in-log", appFile{"env: {LOGS: 1, API_KEY: '{env.TOKEN_OF_USER}'}\nsold: [201]"}, 2, `'API_KEY': '\{env.TOKEN_OF_USER}'`},
	})
	t.Run("pidfile", func(t *testing.T) {
		const startsOnce = `start: test -e pid{copy} && exit 1; touch pid{copy}; exec python3 -S "$APPS/shop/shop.py"`
		s := searches(t, appFile{onRedis, shopFields, early, startsOnce}.write(t), 1, "release-before-commit", "--budget", "50s")
		assert.Contains(t, s.output(), "ended before it was ready")
	})
}

func TestServicesOnPostgreSQL(t *testing.T) {
	usePostgres(t)
	const (
		envelope = `
env: {MODE: good, ENVELOPE: 1}
buy: {request: "POST /buy?item={item}&order={order}", field: errorMsg}
sold: [status 200]
sold-out: [gone]
busy: [busy]`
		queued = "env: {MODE: queued}\nstock:"
		timer  = `
reset: psql -AtXc "INSERT INTO stock VALUES ($LOCKRIG_ITEM, -1)"
state: psql -AtXc "SELECT count(*) FROM orders WHERE item = $LOCKRIG_ITEM"`
		slowOnce     = `start: test -e slow || export FIRST_TICK=12; touch slow; exec "$APPS/.venv/bin/python" "$APPS/orders/app.py"`
		resetWaits   = `reset: psql -AtXc "SELECT pg_advisory_xact_lock(2); INSERT INTO stock VALUES ($LOCKRIG_ITEM, -1)"`
		onceForOrder = `check: test "$(psql -AtXc "SELECT count(*) = count(DISTINCT ord) FROM orders WHERE item = $LOCKRIG_ITEM")" = t`
	)
	searchEach(t, appFile{onPostgres}, []appCase{
		{"per-user-impatient", appFile{shopFields, perOrder, "env: {MODE: per_user_impatient}"}, 1, "duplicate/violation/refusal-ignored"},
		{"per-user", appFile{shopFields, perOrder, "env: {MODE: per_user}"}, 0, "duplicate/limit"},
		{"stale-write", appFile{shopFields, "env: {MODE: stale_write}"}, 1, "^oversold/violation/read-before-lock$"},
		{"leak", appFile{shopFields, "env: {MODE: leak}"}, 0, "orphan/warning/lock-not-released"},
		{"envelope-status", appFile{shopFields, envelope}, 0, onlyLimits},
		{"no-lock", appFile{shopFields, "env: {MODE: sell}"}, 1, "^oversold/violation/no-lock$"},
		{"password", appFile{shopFields, `env: {MODE: good, REDIS_URL: "redis://:secret@{redis}"}`}, 0, onlyLimits},
		{"seat", appFile{oneCall, "env: {MODE: seat}"}, 0, onlyLimits},
		{"once", appFile{oneCall, "env: {MODE: once}"}, 0, onlyLimits},
		{"once-early", appFile{oneCall, "env: {MODE: once_early}"}, 1, "^not-serializable/violation/read-before-lock$"},
		{"timer", appFile{timer, "env: {MODE: timer}"}, 0, "not-serializable/limit/lock-left-to-expire"},
		{"timer-releases", appFile{timer, "env: {MODE: timer_releases}"}, 1, `"cause_id": ?"read-before-lock".*"repeated": ?5`},
		{"timer-slow-to-start", appFile{timer, "env: {MODE: timer}", slowOnce}, 0, "not-serializable/limit/lock-left-to-expire"},
		{"timer-that-an-error-ends", appFile{timer, "env: {MODE: timer_rereads, FRAGILE: 1}"}, 0, "not-serializable/limit/eviction"},
		{"timer-with-a-standby", appFile{timer, "env: {MODE: timer_rereads, ELECTS: 1}"}, 0, `"verdict": ?"pass"`},
		{"timer-that-reset-waits-for", appFile{timer, "env: {MODE: timer_rereads, LOCKS_TABLE: 1}", resetWaits}, 0,
			"leaves its key to expire"},
		{"timer-rereads", appFile{timer, "env: {MODE: timer_rereads}"}, 0, `^(not-serializable/limit/(eviction|overrun),?)+$`},
		{"renewer-outlives-release", appFile{shopFields, "env: {MODE: renewed}"}, 1, "^never-freed/violation/renewed-forever"},
		{"renewer-stops", appFile{shopFields, "env: {MODE: renewed, STOPS: 1}"}, 0, onlyLimits},
		{"claim", appFile{oneCall, "env: {MODE: claims}"}, 0, "not-serializable/limit/eviction"},
		{"claim-whose-rival-stops", appFile{oneCall, "env: {MODE: claims, WEDGES: 1}"}, 0, "not-serializable/limit/eviction"},
		{"claim-cleared-by-late-retry", appFile{oneCall, "env: {MODE: claims, RETRIES: 1}"}, 1, "violation/release-after-refusal"},
		{"lock-around-every-poll", appFile{oneCall, "env: {MODE: claims, POLLS: 1}"}, 0, "not-serializable/limit/eviction"},
		{"queued", appFile{shopFields, queued}, 3, "was not judged"},
		{"queued-with-check", appFile{shopFields, queued, onceForOrder}, 1, "failed-check/violation/release-before-commit"},
	})
	t.Run("cron", func(t *testing.T) {
		usePostgres(t)
		searches(t, appFile{onPostgres, timer, "env: {MODE: cron}"}.write(t), 1, "violation/read-before-lock")
	})
	t.Run("slow-retry-with-done", func(t *testing.T) {
		const done = `done: test -z "$(for list in messages taken; do redis-cli -p {redis.port} LPOS $list $LOCKRIG_ITEM; done)"`
		path := appFile{onPostgres, oneCall, done, "env: {MODE: claims, FINISHES: 1, BACKOFF: 8}"}.write(t)
		s := start(t, "run", testApps(t)+"/orders/finisher.drop.yaml", "--json", "--app", path).ends(0)
		assert.Empty(t, s.result().causes())
		s = start(t, "run", testApps(t)+"/orders/finisher.crash.yaml", "--json", "--app", path).ends(0)
		assert.Contains(t, s.output(), "The background work never finished.")
	})
	t.Run("per-user-strict", func(t *testing.T) {
		path := appFile{onPostgres, shopFields, perOrder, "env: {MODE: per_user_strict}"}.write(t)
		s := start(t, "run", testApps(t)+"/orders/per-user.evict.yaml", "--json", "--app", path).ends(1)
		assert.Contains(t, s.result().causes(), "duplicate/limit/eviction")
	})
}

func TestServicesOnMariaDB(t *testing.T) {
	useMariaDB(t)
	buildApp(t, "mysqlshop")
	searchEach(t, appFile{onMariaDB, shopFields, `start: exec "$MYSQLSHOP"`, "env: {AUTOCOMMIT: 1}"}, []appCase{
		{"release-before-write", appFile{"env: {PER_REQUEST: 1, MISTAKE: release-before-write}"}, 1,
			"^oversold/violation/release-before-commit$"},
		{"read-before-lock", appFile{"env: {MISTAKE: read-before-lock}"}, 1, "^oversold/violation/read-before-lock$"},
	})
}

func TestCorrectServices(t *testing.T) {
	usePostgres(t)
	useMariaDB(t)
	buildApp(t, "bank")
	for range 2 {
		if *busy {
			background(t, "sh", "-c", "while :; do :; done")
		}
	}
	const (
		oneWay   = `calls: {withdraw: "POST /add?id={item}&amount=-70"}`
		commands = `{start: , reset: '"$BANK" open 100', calls: {withdraw: '"$BANK" add -70'}, state: '"$BANK" balance 0', busy: [1]}`
		lostLock = `"severity":"limit"`
	)
	for _, c := range []appCase{
		{name: "two-calls-on-redis", pattern: lostLock},
		{name: "waiting-on-mariadb", file: appFile{onMariaDB, oneWay, "env: {SHAPE: waits}"}, pattern: lostLock},
		{name: "pinged-on-postgresql", file: appFile{walletOnPostgres, oneWay, "env: {SHAPE: pings}"}, pattern: lostLock},
		{name: "row-lock-on-postgresql", file: appFile{walletOnPostgres, oneWay, "env: {SHAPE: row-lock}"},
			pattern: "saw no lock in Redis"},
		{name: "commands-on-mariadb", file: appFile{onMariaDB, commands}, pattern: lostLock},
		{name: "check-on-redis", file: appFile{oneWay, "state:\ncheck: '! \"$BANK\" balance 0 | grep -e :-'", "env: {SHAPE: decrements}"},
			pattern: lostLock},
	} {
		t.Run(c.name, func(t *testing.T) { passesEachTime(t, append(appFile{wallet}, c.file...).write(t), c.pattern) })
	}
}

// A mistake in the file is a message with its line.
func TestServicesWithAMistakeInTheirFile(t *testing.T) {
	buildApp(t, "bank")
	searchEach(t, appFile{wallet}, []appCase{
		{"state-never-changes", appFile{"state: echo 100"}, 2, `app.yaml:\d+: state: no call ever changes it`},
		{"call-always-fails", appFile{`calls: {withdraw: "POST /add?id={item}&amount=-700"}`}, 2,
			`app.yaml:\d+: calls.withdraw: .*never succeeds`},
		{"state-always-differs", appFile{"state: date +%N"}, 2, `app.yaml:\d+: state: every field`},
		{"check-fails-alone", appFile{"check: exit 1"}, 2, `app.yaml:\d+: check: with no fault`},
		{"work-never-ends", appFile{"done: exit 1\nstart-within: 3s"}, 2, `app.yaml:\d+: done: .*had not finished`},
	})
}

func TestServicesKeepSecretsOutOfWhatIsSaved(t *testing.T) {
	buildApp(t, "bank")
	const keeps = `
reset: [{run: 'echo "{\"token\": \"hunter2-$LOCKRIG_ITEM\"}"', keep: {token: token}}, "POST /open?id={token}&amount=100"]
calls: {withdraw: "POST /add?id={token}&amount=-70"}
state: GET /balance?id={token}`
	s := searches(t, appFile{wallet, keeps}.write(t), 0, onlyLimits)
	saved := filesIn(t, filepath.Join(s.dir, "lockrig-out"))
	require.NotEmpty(t, saved)
	for path, text := range saved {
		assert.False(t, strings.Contains(text, "hunter2"), path)
	}
	history, err := os.ReadFile(filepath.Join(s.dir, strings.TrimSuffix(s.result().Findings[0].Scenario, "yaml")+"jsonl"))
	require.NoError(t, err)
	assert.Contains(t, string(history), "lock:{token}")
}
