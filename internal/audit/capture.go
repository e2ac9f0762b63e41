package audit

import (
	"bufio"
	"bytes"
	"crypto/sha1"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/lockrig/lockrig/internal/plain"
	"github.com/lockrig/lockrig/internal/redis/monitor"
)

// The limits of a capture.
const (
	maxLines     = 50_000_000
	maxLineBytes = 64 << 20
	// maxStepBack is how far the server's clock may be set back without making TTLs meaningless.
	maxStepBack = time.Second
)

// scriptGap parts the lines of two scripts whose calls are not printed, as those of functions are not by Redis 7.0.0 to 7.0.5.
const scriptGap = 2 * time.Millisecond

// A Capture is what MONITOR printed, by key. Of a value it keeps a hash and a few bytes.
type Capture struct {
	commands    int
	first, last time.Duration
	notes       []string

	keys           []key
	ops            []op
	requests       []request
	peers, scripts names
	flushes        []flush
}

type keyName struct {
	db   int
	name string
}

// A key has its ops as a list through Capture.ops.
type key struct {
	keyName
	first, last int32
	// conditional says that something wrote it on a condition, and data that it is a counter or a collection.
	conditional, data bool
}

// A request is what ran as one: a command, a transaction, or a script with its commands.
type request struct {
	line, peer int32
	// script is zero if the capture does not show the call.
	script int32
	// hashes are those of a script's arguments. They are a pointer since most requests have none.
	hashes      *[]uint64
	form        form
	severalKeys bool
}

func (q *request) args() []uint64 {
	if q.hashes == nil {
		return nil
	}
	return *q.hashes
}

// callUnseen says that only a script's commands are shown, and perhaps not all of them.
func (q *request) callUnseen() bool { return q.form == script && q.script == 0 }

type form uint8

const (
	command form = iota
	transaction
	script
)

// A flush empties a database, or with everyDB all of them.
type flush struct {
	at time.Duration
	db int
}

const everyDB = -1

// names numbers strings from one.
type names struct {
	ids  map[string]int32
	list []string
}

func (n *names) id(name string) int32 {
	id, known := n.ids[name]
	if !known {
		name = strings.Clone(name)
		n.list = append(n.list, name)
		id = int32(len(n.list))
		n.ids[name] = id
	}
	return id
}

// A reader groups lines into requests.
type reader struct {
	*Capture
	line   int32
	keyIDs map[keyName]int32
	// transactions has, by peer, the request of an open MULTI.
	transactions map[int32]int32
	// call is the script that the previous line called, and running that of the lua lines being read. Each may be none.
	call, running int32
	// callArgs are those of the latest line but for lua's, if that was a call.
	callArgs []string
	// orphaned says that no call came before those lua lines. callsFollow says
	// that the server prints a call after its script's lines, as some of Redis 6.2 do.
	orphaned, callsFollow bool
	// informed says that the running script has had an answer that it may act on.
	informed bool
}

const none = -1

// Read reads a capture. An error reads "name:line: cause", and never quotes the line, which may hold secrets.
func Read(in io.Reader, name string) (*Capture, error) {
	r := reader{
		Capture: &Capture{peers: names{ids: map[string]int32{}}, scripts: names{ids: map[string]int32{}}},
		keyIDs:  map[keyName]int32{}, transactions: map[int32]int32{}, call: none, running: none,
	}
	lines := bufio.NewScanner(transform.NewReader(in, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(make([]byte, 64<<10), maxLineBytes)
	ended := true
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		advance, text, err := bufio.ScanLines(data, atEOF)
		ended = advance == 0 || data[advance-1] == '\n'
		return advance, text, err
	})
	for lines.Scan() {
		r.line++
		if err := r.add(string(bytes.TrimSpace(lines.Bytes())), ended); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", name, r.line, err)
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return nil, fmt.Errorf("%s:%d: the line is longer than the limit of %d MiB", name, r.line+1, maxLineBytes>>20)
	case err != nil:
		return nil, fmt.Errorf("%s: %w", name, err)
	case r.commands == 0:
		return nil, fmt.Errorf("%s: the capture has no commands: record one with redis-cli MONITOR > FILE while the lock is in use", name)
	}
	return r.Capture, nil
}

func (r *reader) add(text string, ended bool) error {
	text = strings.TrimPrefix(text, "+") // as nc shows it
	switch {
	case r.line > maxLines:
		return fmt.Errorf("the capture has more than the limit of %d lines", maxLines)
	case text == "" || text == "OK" && r.commands == 0:
		return nil
	case text == "OK":
		return errors.New("another capture begins here, and what happened between the two is unknown: audit each by itself")
	}
	line, err := monitor.Parse(text)
	// A SET that lost its options would read as another command.
	if !ended && r.commands > 0 && (err != nil || strings.EqualFold(line.Args[0], "SET")) {
		r.notes = append(r.notes, fmt.Sprintf("line %d is cut short, so the capture is read up to there", r.line))
		return nil
	}
	if err != nil {
		return notALine(text)
	}
	at := time.Duration(line.At.UnixNano())
	if r.commands++; r.commands == 1 {
		r.first = at
	}
	if back := r.last - at; back > maxStepBack {
		return fmt.Errorf("time steps back by %s: if captures were joined, or the server's clock was set, audit each part by itself", plain.Duration(back))
	}
	if r.orphaned && !r.callsFollow && at-r.last > scriptGap {
		r.running = none
	}
	r.last = max(r.last, at)
	r.addCommand(line)
	return nil
}

// notALine names what people give in place of a capture.
func notALine(text string) error {
	switch {
	case strings.HasPrefix(text, "\x1f\x8b"):
		return errors.New("the file is compressed with gzip: unpack it first, as in gunzip < FILE | lockrig audit -")
	case text[0] == '{' || text[0] == '[':
		return errors.New("this looks like JSON, and not like a capture of MONITOR: use lockrig check for histories and logs")
	case strings.Contains(text, "NOAUTH") || strings.Contains(text, "NOPERM") || strings.Contains(text, "ERR unknown command"):
		return errors.New("the server refused MONITOR: record again as a user that may run it")
	}
	return errors.New(`this is not a line as MONITOR prints it, such as 1700000000.000001 [0 127.0.0.1:50000] "GET" "key"`)
}

func (r *reader) addCommand(line monitor.Line) {
	name := strings.ToUpper(line.Args[0])
	if line.Peer == monitor.Script {
		if r.running == none {
			if r.running, r.orphaned = r.call, r.call == none; r.orphaned || r.callsFollow {
				r.running = r.newRequest(request{form: script})
			}
		}
		r.decode(name, line, r.running)
		kind := commands[name].kind
		r.informed = r.informed || kind != opSet && kind != opDelete && kind != opExpire && name != "PUBLISH"
		return
	}
	peer, ran := r.peers.id(line.Peer), r.running
	r.call, r.running, r.informed = none, none, false
	if isScriptCall(name) && len(line.Args) > 2 {
		r.addCall(name, line.Args, peer, ran)
		return
	}
	r.callsFollow, r.callArgs = r.callsFollow && ran == none, nil
	switch name {
	case "MULTI":
		r.transactions[peer] = r.newRequest(request{form: transaction, peer: peer})
	case "EXEC", "DISCARD", "RESET":
		delete(r.transactions, peer)
	case "FLUSHDB":
		r.flushes = append(r.flushes, flush{r.last, line.DB})
	case "FLUSHALL", "SWAPDB":
		r.flushes = append(r.flushes, flush{r.last, everyDB})
	default:
		id, open := r.transactions[peer]
		if !open {
			id = r.newRequest(request{peer: peer})
		}
		r.decode(name, line, id)
	}
}

func isScriptCall(name string) bool {
	return strings.HasPrefix(name, "EVAL") || strings.HasPrefix(name, "FCALL")
}

// addCall takes EVAL script numkeys key... arg..., and the request of the lua lines just before it, or none.
func (r *reader) addCall(name string, args []string, peer, ran int32) {
	const mostArgs, longestToken = 32, 1024
	digest := args[1]
	if name == "EVAL" || name == "EVAL_RO" {
		sum := sha1.Sum([]byte(digest))
		digest = hex.EncodeToString(sum[:])
	}
	keys, _ := strconv.Atoi(args[2])
	call := request{form: script, peer: peer, script: r.scripts.id(strings.ToLower(digest)), severalKeys: keys > 1}
	hashes := make([]uint64, 0, min(len(args)-3, mostArgs))
	for _, arg := range args[max(3, len(args)-mostArgs):] {
		if len(arg) <= longestToken {
			hashes = append(hashes, hashOf(arg))
		}
	}
	call.hashes = &hashes
	// The first lines of a capture may be the end of a script, and show nothing.
	if before, after := r.endsOn(ran, r.callArgs), r.endsOn(ran, args[3:]); before != after && ran > 0 {
		r.callsFollow = after
	}
	r.callArgs = args[3:]
	if ran != none && r.callsFollow {
		call.line = r.line
		r.requests[ran] = call
		return
	}
	r.call = r.newRequest(call)
}

// endsOn reports whether the latest op is of a request, and on one of these keys.
func (r *reader) endsOn(id int32, keys []string) bool {
	n := len(r.ops)
	return n > 0 && r.ops[n-1].request == id && slices.Contains(keys, r.keys[r.ops[n-1].key].name)
}

func (r *reader) newRequest(q request) int32 {
	q.line = r.line
	r.requests = append(r.requests, q)
	return int32(len(r.requests) - 1)
}
