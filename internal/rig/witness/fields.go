package witness

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lockrig/lockrig/internal/redis/monitor"
)

// Fields is what a step did to some fields of one hash. Keyspace events name
// only the key, so the fields are read from the command.
type Fields struct {
	Key   string
	Names []string
	// Effect and TTL are as in a [Change]. There is no Effect for the members of
	// a set or a sorted set, which can be removed without being named.
	Effect Effect
	TTL    time.Duration
}

// FieldsOf reads a command that has changed its key. It is nil if the command names no field.
func FieldsOf(args []string, now time.Time) *Fields {
	if len(args) < 3 {
		return nil
	}
	f := &Fields{Key: args[1], Effect: Wrote}
	options, listed := splitAtFields(args)
	// asKey lets the readers of a key's TTL read a field's.
	asKey := func(command string) monitor.Line {
		return monitor.Line{At: now, Args: slices.Concat([]string{command, f.Key}, options)}
	}
	switch name := strings.ToUpper(args[0]); name {
	case "HSET", "HMSET", "HSETNX":
		f.Names = everyOther(args[2:])
	case "HINCRBY", "HINCRBYFLOAT":
		f.Names, f.TTL = args[2:3], KeepsTTL
	case "HSETEX":
		f.Names, f.TTL = everyOther(listed), asKey(name).TTL(name, 0)
	case "HDEL":
		f.Names, f.Effect = args[2:], Deleted
	case "HGETDEL":
		f.Names, f.Effect = listed, Deleted
	case "HPERSIST", "HGETEX", "HEXPIRE", "HPEXPIRE", "HEXPIREAT", "HPEXPIREAT":
		line := asKey(name[1:])
		f.Names, f.Effect, f.TTL = listed, Retimed, line.TTL(name[1:], 0)
		if line.ExpiresAtOnce(f.Key) {
			f.Effect, f.TTL = Deleted, 0
		}
	case "SADD", "ZADD", "ZINCRBY":
		f.Names, f.Effect = args[2:], 0
	default:
		return nil
	}
	return f
}

// splitAtFields reads COMMAND key options... FIELDS count fields...
func splitAtFields(args []string) (options, listed []string) {
	at := slices.IndexFunc(args[2:], func(arg string) bool { return strings.EqualFold(arg, "FIELDS") }) + 2
	if at < 2 || at+2 > len(args) {
		return nil, nil
	}
	count, _ := strconv.ParseUint(args[at+1], 10, 24)
	if strings.EqualFold(args[0], "HSETEX") {
		count *= 2
	}
	end := min(at+2+int(count), len(args))
	return slices.Concat(args[2:at], args[end:]), args[at+2 : end]
}

func everyOther(pairs []string) (names []string) {
	for pair := range slices.Chunk(pairs, 2) {
		names = append(names, pair[0])
	}
	return names
}
