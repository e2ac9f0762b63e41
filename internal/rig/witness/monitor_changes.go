package witness

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// changesOf folds a command's events into one change for each key. The
// command's name is in upper case, or empty if the events are nobody's.
func changesOf(events []keyEvent, command string, line monitorLine) []Change {
	var changes []Change
	for _, e := range events {
		next := changeOf(e, command, line)
		i := slices.IndexFunc(changes, func(c Change) bool { return c.Key == e.key })
		switch {
		case i < 0:
			changes = append(changes, next)
		case next.Effect == Retimed && changes[i].Effect == Wrote:
			changes[i].TTL = next.TTL
		default:
			changes[i] = next
		}
	}
	return changes
}

func changeOf(e keyEvent, command string, line monitorLine) Change {
	switch {
	case e.name == "del" || e.name == "rename_from" || e.name == "move_from":
		return Change{Key: e.key, Effect: Deleted}
	case e.name == "persist":
		return Change{Key: e.key, Effect: Retimed}
	case e.name == "expire":
		return Change{Key: e.key, Effect: Retimed, TTL: statedTTL(command, line, KeepsTTL)}
	case e.name == "set" || e.name == "restore":
		return Change{Key: e.key, Effect: Wrote, TTL: statedTTL(command, line, 0)}
	case strings.HasSuffix(e.name, "store"):
		return Change{Key: e.key, Effect: Wrote}
	default:
		// That includes the target of RENAME or COPY: no event shows the TTL that it inherits.
		return Change{Key: e.key, Effect: Wrote, TTL: KeepsTTL}
	}
}

// statedTTL returns the TTL that a command asks for, or otherwise if it asks for none.
func statedTTL(command string, line monitorLine, otherwise time.Duration) time.Duration {
	args := line.args
	if len(args) < 3 {
		return otherwise
	}
	if option, ok := expireOptions[command]; ok {
		return ttlOf(option, args[2], line.at)
	}
	options := 2
	switch command {
	case "SETEX":
		return ttlOf("EX", args[2], line.at)
	case "PSETEX":
		return ttlOf("PX", args[2], line.at)
	case "RESTORE":
		return restoredTTL(line)
	case "SETNX", "GETSET", "MSET", "MSETNX", "BITOP":
		return otherwise // what follows the key is data, however much it looks like an option
	case "SET":
		options = 3
	case "MSETEX":
		pairs, _ := strconv.ParseUint(args[1], 10, 24)
		options = 2 + 2*int(pairs)
	}
	for i := options; i < len(args); i++ {
		switch option := strings.ToUpper(args[i]); option {
		case "KEEPTTL":
			return KeepsTTL
		case "IFEQ", "IFNE", "IFDEQ", "IFDNE":
			i++
		case "EX", "PX", "EXAT", "PXAT":
			if i+1 < len(args) {
				return ttlOf(option, args[i+1], line.at)
			}
		}
	}
	return otherwise
}

// restoredTTL reads RESTORE key ttl value [ABSTTL ...].
func restoredTTL(line monitorLine) time.Duration {
	switch {
	case line.args[2] == "0":
		return 0
	case slices.ContainsFunc(line.args[3:], func(arg string) bool { return strings.EqualFold(arg, "ABSTTL") }):
		return ttlOf("PXAT", line.args[2], line.at)
	default:
		return ttlOf("PX", line.args[2], line.at)
	}
}

// ttlOf reads the number after one of SET's options. The result is at least
// 1 ms, since zero and less mean something else in a Change.
func ttlOf(option, number string, now time.Time) time.Duration {
	const longest = math.MaxInt64 / 2 / float64(time.Millisecond) // leaves room to add a time of day
	return time.Duration(min(max(millisLeft(option, number, now), 1), longest)) * time.Millisecond
}

func millisLeft(option, number string, now time.Time) float64 {
	ms, _ := strconv.ParseFloat(number, 64) // the server has accepted it
	if strings.HasPrefix(option, "EX") {
		ms *= 1000
	}
	if strings.HasSuffix(option, "AT") {
		ms -= float64(now.UnixMilli())
	}
	return ms
}

// expireOptions has, for each command that only sets a TTL, SET's option with the same unit.
var expireOptions = map[string]string{"EXPIRE": "EX", "PEXPIRE": "PX", "EXPIREAT": "EXAT", "PEXPIREAT": "PXAT"}

// expiresAtOnce reports whether a command sets the key's expiry to now or earlier.
func expiresAtOnce(line monitorLine, key string) bool {
	option, ok := expireOptions[strings.ToUpper(line.args[0])]
	return ok && len(line.args) > 2 && line.args[1] == key && millisLeft(option, line.args[2], line.at) <= 0
}
