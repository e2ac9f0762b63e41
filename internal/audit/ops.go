package audit

import (
	"slices"
	"strings"
	"time"

	"github.com/lockrig/lockrig/internal/redis/monitor"
)

// An op is what one command did, or tried to do, to one key.
type op struct {
	at, ttl time.Duration
	// value is what it wrote or compared, or the field of a hash.
	value        value
	key, request int32
	// next is the key's next op, or none.
	next int32
	kind opKind
	name commandName
	// informed says that its script had read something before, perhaps another key.
	informed bool
}

type opKind uint8

const (
	opRead opKind = iota + 1
	opWatch
	opSet
	opSetIfFree
	opSetIfThere
	opSetIfEqual
	opDelete
	opDeleteIfEqual
	opExpire
	// opExpireIf has a condition on the TTL that the key has.
	opExpireIf
	// A lock in a hash has a field for its owner, and counts re-entries in it.
	opFieldRead
	opFieldAdd
	opFieldDrop
	opFieldDelete
	// opOther leaves the key in a state that is not followed.
	opOther
	// opData is of a counter or a collection, and is not kept.
	opData
)

// A commandName is a place in commandNames.
type commandName uint8

func (n commandName) String() string { return commandNames[n] }

type commandInfo struct {
	kind opKind
	name commandName
}

var commandNames, commands = indexCommands(map[opKind]string{
	opRead:          "GET MGET GETRANGE EXISTS TTL PTTL TYPE HGETALL HLEN HKEYS HMGET",
	opWatch:         "WATCH",
	opSet:           "SET SETEX PSETEX MSET",
	opSetIfFree:     "SETNX MSETNX",
	opDelete:        "DEL UNLINK GETDEL DELEX",
	opDeleteIfEqual: "DELIFEQ CAD",
	opExpire:        "EXPIRE PEXPIRE EXPIREAT PEXPIREAT PERSIST GETEX",
	opFieldRead:     "HEXISTS HGET",
	opFieldAdd:      "HSET HMSET HSETNX HINCRBY",
	opFieldDelete:   "HDEL",
	opOther:         "GETSET RENAME RENAMENX COPY MOVE RESTORE MSETEX CAS",
	opData:          "INCR INCRBY INCRBYFLOAT DECR DECRBY APPEND SETRANGE SETBIT ZADD SADD LPUSH RPUSH HSETEX",
})

func indexCommands(byKind map[opKind]string) (list []string, index map[string]commandInfo) {
	index = map[string]commandInfo{}
	for kind, names := range byKind {
		for name := range strings.FieldsSeq(names) {
			index[name] = commandInfo{kind, commandName(len(list))}
			list = append(list, name)
		}
	}
	return list, index
}

// decode records a command, whose name is in upper case, under each of its keys.
func (r *reader) decode(name string, line monitor.Line, request int32) {
	info, args := commands[name], line.Args
	if info.kind == 0 || len(args) < 2 {
		return
	}
	o := op{at: r.last, request: request, next: none, kind: info.kind, name: info.name, informed: r.informed}
	switch name {
	case "MGET", "EXISTS", "WATCH", "DEL", "UNLINK":
		for _, key := range args[1:] {
			r.record(line.DB, key, o)
		}
	case "RENAME", "RENAMENX", "COPY":
		for _, key := range args[1:min(3, len(args))] {
			r.record(line.DB, key, o)
		}
	case "MSET", "MSETNX":
		for i := 2; i < len(args); i += 2 {
			o.value = valueOf(args[i], line.At)
			r.record(line.DB, args[i-1], o)
		}
	default:
		if o.refine(name, line); o.kind != 0 {
			r.record(line.DB, args[1], o)
		}
	}
}

// refine reads what follows the key. It clears the kind of a command that is short of arguments.
func (o *op) refine(name string, line monitor.Line) {
	args := line.Args
	valueAt := func(i int) {
		if i >= len(args) {
			o.kind = 0
			return
		}
		o.value = valueOf(args[i], line.At)
	}
	option := func(from int, options ...string) int {
		if i := slices.IndexFunc(args[min(from, len(args)):], func(arg string) bool { return slices.Contains(options, strings.ToUpper(arg)) }); i >= 0 {
			return from + i
		}
		return none
	}
	switch o.kind {
	case opSet:
		o.ttl = line.TTL(name, 0)
		switch equal := option(3, "IFEQ"); {
		case name != "SET":
			valueAt(3)
		case equal != none:
			o.kind = opSetIfEqual
			valueAt(equal + 1)
		case option(3, "IFNE", "IFDEQ", "IFDNE") != none:
			o.kind = opOther
		case option(3, "NX") != none:
			o.kind = opSetIfFree
			valueAt(2)
		case option(3, "XX") != none:
			o.kind = opSetIfThere
			valueAt(2)
		default:
			valueAt(2)
		}
	case opDelete:
		if option(2, "IFEQ") == 2 {
			o.kind = opDeleteIfEqual
			valueAt(3)
		} else if len(args) > 2 {
			o.kind = opOther
		}
	case opExpire:
		switch o.ttl = line.TTL(name, 0); {
		case name == "GETEX" && len(args) == 2:
			o.kind = opRead
		case line.ExpiresAtOnce(args[1]):
			o.kind = opDelete
		case option(3, "NX", "GT", "LT") != none:
			o.kind = opExpireIf
		}
	case opFieldAdd:
		switch {
		case len(args) != 4 || args[3] != "1" && args[3] != "-1":
			o.kind = opRead // such as the mode of a read-write lock, or a bucket of tokens
		case args[3] == "-1":
			o.kind = opFieldDrop
			fallthrough
		default:
			valueAt(2)
		}
	case opSetIfFree, opDeleteIfEqual, opFieldRead, opFieldDelete:
		valueAt(2)
	}
}

func (r *reader) record(db int, name string, o op) {
	id, known := r.keyIDs[keyName{db, name}]
	if !known {
		id = int32(len(r.keys))
		r.keys = append(r.keys, key{keyName: keyName{db, strings.Clone(name)}, first: none})
		r.keyIDs[r.keys[id].keyName] = id
	}
	k := &r.keys[id]
	if o.kind == opData {
		k.data = true
		return
	}
	k.conditional = k.conditional || o.kind == opSetIfFree || o.kind == opSetIfEqual || o.kind == opDeleteIfEqual || o.kind == opWatch ||
		o.kind == opSet && o.value.shape == word || r.requests[o.request].form == script
	o.key = id
	if k.first == none {
		k.first = int32(len(r.ops))
	} else {
		r.ops[k.last].next = int32(len(r.ops))
	}
	k.last = int32(len(r.ops))
	r.ops = append(r.ops, o)
}
