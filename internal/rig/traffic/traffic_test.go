package traffic

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/lockrig/lockrig/history"
)

func TestAShapeLeavesOutIDsTimesAndTokens(t *testing.T) {
	command := func(text string) string { return OfCommand(strings.Fields(text)).Shape }
	turn := func(text string) string { return OfTurn("db", []byte(text)).Shape }
	assert.Equal(t, command("SET lock:17 a1b2c3 NX"), command("set lock:18 ffee NX"))
	assert.NotEqual(t, command("GET session:1"), command("GET balance:1"))
	assert.Equal(t, turn("Q\x00\x00\x00\x20select from jobs where at < 1766"), turn("Q\x00\x00\x00\x21select from jobs where at < 17670"))
	assert.Equal(t, turn("\x05\x00\x00\x00\x19\x01\x00\x00\x00"), turn("\x05\x00\x00\x00\x19\x02\x00\x00\x00"), "MySQL's close of a statement")
	assert.Equal(t, turn("\x17\x03\x03\x00\x05noise"), turn("\x17\x03\x03\x00\x05other"), "TLS")
}

func TestAnItemIsFoundAsTextAndInBinary(t *testing.T) {
	marks := MarksOf("1234567890")
	for sent, want := range map[string]bool{"id=1234567890": true, "\x00\x49\x96\x02\xd2": true, "\xd2\x02\x96\x49\x00": true, "id=1234567891": false} {
		assert.Equal(t, want, marks.In([]byte(sent)), sent)
	}
}

func TestASlowHeartbeatIsNoPartOfTheWork(t *testing.T) {
	var h Habits
	for _, shapes := range [][]string{{"write", "beat"}, {"write"}, {"write", "beat"}} {
		assert.False(t, h.Knows())
		h.SawRun("pay", shapes)
	}
	assert.True(t, h.IsUsual("write"))
	assert.False(t, h.IsUsual("beat"))
}

// runsOf makes three runs of commands such as "A: SET k:# t NX -> created 30s", with # for the item. An empty sender is idle.
func runsOf(commands ...string) (runs []Run) {
	for item := 1000000001; item <= 1000000003; item++ {
		var run Run
		for i, line := range commands {
			by, rest, _ := strings.Cut(strings.ReplaceAll(line, "#", fmt.Sprint(item)), ": ")
			text, effect, changes := strings.Cut(rest, " -> ")
			sent := &Sent{Message: OfCommand(strings.Fields(text)), ID: i + 1, Copy: 1, By: by, Background: by == "W1"}
			if run.Sent = append(run.Sent, sent); changes {
				change, length, _ := strings.Cut(effect, " ")
				ttl, _ := time.ParseDuration(length)
				d := &history.Detail{ID: sent.ID, RedisKey: sent.firstKey(), Change: history.Change(change)}
				run.Changes = append(run.Changes, history.Event{TTL: ttl, Detail: d})
			}
		}
		runs = append(runs, run)
	}
	return runs
}

func TestALockIsKnownByWhatIsDoneToIt(t *testing.T) {
	const take, release = "A: SET job:# 0f3a9c51e7b24d68 NX -> created 30s", "A: EVALSHA abc 1 job:# 0f3a9c51e7b24d68"
	for name, c := range map[string]struct {
		commands      []string
		taken, others []string
	}{
		"taken and released":          {[]string{take, release + " -> deleted"}, []string{"job:*"}, nil},
		"released after its lease":    {[]string{take, "A: GET job:# -> expired", release}, []string{"job:*"}, nil},
		"a limiter's key":             {[]string{"A: SET seen:# 1 -> created 5ms"}, nil, nil},
		"a record of what is done":    {[]string{"A: SET done:# 1 NX -> created 24h"}, nil, nil},
		"a worker's claim":            {[]string{"W1: SET job:# busy NX -> created 1h", "W1: INCR n", "W1: SET job:# done -> overwritten"}, []string{"job:*"}, nil},
		"a worker's record":           {[]string{"W1: INCR n", "W1: SET job:# done NX -> created 1h"}, nil, nil},
		"a cache's entry":             {[]string{"A: GET page:#", "A: SETNX page:# html -> created 1m", "A: DEL page:# -> deleted"}, nil, nil},
		"a queue's entry":             {[]string{"W1: HSET unacked 0f3a9c51e7b24d68 m -> created", "W1: HDEL unacked 0f3a9c51e7b24d68 -> deleted"}, nil, nil},
		"a timer's, around its work":  {[]string{": SET tick 1 NX -> created 30s", "W1: GET due", ": DEL tick -> deleted"}, []string{"tick"}, nil},
		"a timer's, beside the calls": {[]string{": SET tick 1 NX -> created 30s", ": DEL tick -> deleted", "A: GET due"}, nil, []string{"tick"}},
	} {
		locks := LearnLocks(runsOf(c.commands...))
		assert.Equal(t, c.taken, locks.Taken, name)
		assert.Equal(t, c.others, locks.Others, name)
		assert.Equal(t, len(c.taken) > 0, locks.Has("job:1000000099") || locks.Has("tick"), name)
	}
}

func TestALockAroundEveryPollMayAtFirstSeemTheWorksOwn(t *testing.T) {
	runs := runsOf(": SET tick 1 NX -> created 30s", "W1: GET due", ": DEL tick -> deleted")
	runs[0].Sent[0].By, runs[0].Sent[2].By = "W1", "W1"
	assert.Equal(t, []string{"tick"}, LearnLocks(runs).Taken)
}

func TestATimersGrantMayComeBeforeARunBegins(t *testing.T) {
	runs := runsOf(": SET tick 1 NX -> created 30s", "W1: GET due", ": DEL tick -> deleted")
	runs[1].Sent, runs[1].Changes = runs[1].Sent[1:], runs[1].Changes[1:]
	assert.Equal(t, []string{"tick"}, LearnLocks(runs).Taken)

	unlocked := runsOf("W1: GET due")
	assert.Empty(t, LearnLocks(append(runs, unlocked...)).Taken, "another job's lock is held during some runs by chance")
}

func TestALocksKeyMayBeABareID(t *testing.T) {
	locks := LearnLocks(runsOf("A: SET c7558f2b-d319-4dd2-ba4f-00# 1 NX -> created 10s", "A: DEL c7558f2b-d319-4dd2-ba4f-00# -> deleted"))
	assert.True(t, locks.Has("2297b055-cb7e-43c7-9b21-70b2e29f722e"))
	assert.False(t, locks.Has("face"))
}

func TestACallNamesWhatARivalHasLocked(t *testing.T) {
	assert.True(t, NamesWhatIsLocked([]byte("/transfer?from=7&to=8"), "lock:8", []string{"lock:7"}))
	assert.False(t, NamesWhatIsLocked([]byte("/withdraw?from=7"), "deposit:7", []string{"withdraw:7"}))
}
