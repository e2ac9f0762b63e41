// Package traffic tells an application's work from what it sends anyway, without knowing the
// protocols of its links: by whether a message names the run's item, and by its shape.
package traffic

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/lockrig/lockrig/internal/redis/command"
)

// A Message is a Redis command, or the start of a turn on a link. It is kept in memory, and never recorded.
type Message struct {
	// Link and Args are empty for each other's kind.
	Link string
	Args []string
	// Shape is what stays the same when it is sent again with other ids, times and tokens.
	Shape string
	Bytes []byte
}

const (
	// longestLook bounds what is read of a message.
	longestLook = 16 << 10
	// headerSize holds the type and the length of a message in PostgreSQL's protocol, in MySQL's and in TLS.
	headerSize = 5
	mostWords  = 24
)

var (
	token = regexp.MustCompile(`[\w-]+`)
	word  = regexp.MustCompile(`^[A-Za-z_-]{4,}$`)
	// encrypted is the header of a TLS record, whose body is noise.
	encrypted = regexp.MustCompile(`^[\x14-\x17]\x03`)
)

func words(b []byte) string {
	found := slices.DeleteFunc(token.FindAll(b[:min(len(b), longestLook)], -1), func(t []byte) bool { return !word.Match(t) })
	return string(bytes.Join(found[:min(len(found), mostWords)], []byte(" ")))
}

// OfCommand describes a command to Redis.
func OfCommand(args []string) Message {
	m := Message{Args: args, Bytes: []byte(strings.Join(args, " "))}
	m.Shape = strings.ToUpper(args[0]) + " " + words([]byte(m.firstKey()))
	if command.Is(args[0], command.Script) && len(args) > 1 {
		m.Shape += " " + args[1]
	}
	return m
}

func (m Message) firstKey() string {
	if keys := command.Keys(m.Args); len(keys) > 0 {
		return keys[0]
	}
	return ""
}

// OfTurn describes what a connection sends over a link.
func OfTurn(link string, b []byte) Message {
	return Message{Link: link, Bytes: b, Shape: link + ": " + shapeOf(b)}
}

// shapeOf goes by a message's words, or else by its header.
func shapeOf(b []byte) string {
	if text := words(b); text != "" && !encrypted.Match(b) {
		return text
	}
	return fmt.Sprintf("%x %d", b[:min(len(b), headerSize)], len(b))
}

// ReplyShape is the shape of the message together with that of its answer.
func (m Message) ReplyShape(reply []byte) string {
	if m.Link == "" {
		return m.Shape + " → " + string(reply[:1]) + words(reply) + strconv.FormatBool(IsEmpty(reply))
	}
	return m.Shape + " → " + shapeOf(reply)
}

// IsEmpty reports whether a reply of Redis says that there is nothing.
func IsEmpty(reply []byte) bool {
	return slices.Contains([]string{"$-1\r\n", "*-1\r\n", "*0\r\n", "_\r\n", "%0\r\n", ":0\r\n"}, string(reply))
}

// Blocks reports whether the message waits in Redis for something to come.
func (m Message) Blocks() bool { return m.Link == "" && command.Is(m.Args[0], command.Blocks) }

// Source says where a message takes work from, and has none of the work's data.
func (m Message) Source() string {
	if m.Link != "" {
		return m.Link
	}
	return strings.TrimSpace(strings.ToUpper(m.Args[0]) + " " + m.firstKey())
}

// likeToken is an argument that may be random.
var likeToken = regexp.MustCompile(`^\S*\d\S*$`)

// SharesToken reports whether another command has what may be this one's token.
func (m Message) SharesToken(other Message) bool {
	const shortestToken = 12
	return slices.ContainsFunc(m.Args[min(2, len(m.Args)):], func(arg string) bool {
		return len(arg) >= shortestToken && slices.Contains(other.Args, arg) && likeToken.MatchString(arg) &&
			!slices.Contains(command.Keys(m.Args), arg)
	})
}

// Marks are the forms in which a run's item and orders may be sent.
type Marks [][]byte

// MarksOf takes a number as text, and in the binary forms of PostgreSQL and MySQL. It has to fit in 32 bits.
func MarksOf(texts ...string) (marks Marks) {
	for _, text := range texts {
		marks = append(marks, []byte(text))
		if n, err := strconv.ParseUint(text, 10, 32); err == nil {
			marks = append(marks, binary.BigEndian.AppendUint32(nil, uint32(n)), binary.LittleEndian.AppendUint32(nil, uint32(n)))
		}
	}
	return marks
}

// In reports whether any of the marks is in b.
func (m Marks) In(b []byte) bool {
	return slices.ContainsFunc(m, func(mark []byte) bool { return bytes.Contains(b, mark) })
}

var tenDigits = regexp.MustCompile(`\b\d{10}\b`)

// NamesNumber reports whether b has a number of ten digits in [from, to).
func NamesNumber(b []byte, from, to int) bool {
	return slices.ContainsFunc(tenDigits.FindAll(b[:min(len(b), longestLook)], -1), func(digits []byte) bool {
		n, _ := strconv.Atoi(string(digits))
		return from <= n && n < to
	})
}
