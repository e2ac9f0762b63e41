package rig

import (
	"cmp"
	"strconv"

	"github.com/lockrig/lockrig/internal/rig/witness"
	"github.com/lockrig/lockrig/nemesis"
	"github.com/lockrig/lockrig/span"
)

// ageScript does to one key what an eviction does, or a jump of the clock by ARGV[2] ms.
// A cluster has only database 0, and refuses SELECT.
const ageScript = `
local key, db, by = KEYS[1], ARGV[1], tonumber(ARGV[2])
if db ~= '0' then redis.call('SELECT', db) end
if not by then return redis.call('DEL', key) end
if ARGV[3] == 'true' then
	for _, field in ipairs(redis.call('HKEYS', key)) do
		local left = redis.call('HPTTL', key, 'FIELDS', 1, field)[1]
		if left >= 0 then redis.call('HPEXPIRE', key, math.max(left - by, 0), 'FIELDS', 1, field) end
	end
end
local left = redis.call('PTTL', key)
if left >= 0 then redis.call('PEXPIRE', key, left - by) end`

// age evicts the lock's keys or brings their expiry closer, and tells done
// whether any key was the worse for it. The witness sees a stranger do it.
func (r *rig) age(f nemesis.Fault, nodes []int, done func(changed bool)) {
	losses := func() (sum int) {
		for _, n := range nodes {
			sum += r.ledgers[n-1].Losses()
		}
		return sum
	}
	sync := func() error { return r.sync(nodes) }
	r.job(f, sync, func() {
		before := losses()
		r.ageKeys(f, nodes)
		r.job(f, sync, func() { done(losses() > before) })
	})
}

func (r *rig) ageKeys(f nemesis.Fault, nodes []int) {
	for _, n := range nodes {
		for _, key := range r.ledgers[n-1].Keys() {
			r.onRunning(f, []int{n}, func(n int) error { return r.engine.Do(n, r.ageCommand(f, key)...) })
		}
	}
}

func (r *rig) ageCommand(f nemesis.Fault, key witness.Key) []string {
	var by string
	if f.Do == nemesis.ClockJump {
		by = strconv.FormatInt(cmp.Or(f.By, span.TTLs(1)).Of(r.Scenario.TTL).Milliseconds(), 10)
	}
	return []string{"EVAL", ageScript, "1", key.Name, strconv.Itoa(key.DB), by, strconv.FormatBool(key.TimedFields)}
}
