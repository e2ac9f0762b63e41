package audit

import (
	"encoding/hex"
	"hash/maphash"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A value is all that is kept of what a command wrote.
type value struct {
	hash uint64
	// head is the first few bytes, and never more than half. It is empty for data.
	head  [6]byte
	shown uint8
	shape shape
}

// A shape is what a value looks like. One with no shape may well be a token.
type shape uint8

const (
	// word is one that programs write when any value will do, such as 1.
	word shape = iota + 1
	timestamp
	// deadline is a timestamp in the future.
	deadline
	// data is a document, or too long for a token.
	data
)

var seed = maphash.MakeSeed()

func hashOf(text string) uint64 { return maphash.String(seed, text) }

var words = []string{
	"", "0", "1", "true", "t", "yes", "y", "x", "on", "ok", "lock", "locked", "held", "taken", "busy", "running", "processing", "pending",
	"value", "i:1;", "b:1;",
}

func valueOf(text string, now time.Time) value {
	const longestToken, longestWord = 200, 10
	v := value{hash: hashOf(text)}
	switch {
	case len(text) <= longestWord && slices.Contains(words, strings.ToLower(strings.Trim(text, `"`))):
		v.shape = word
	case len(text) > longestToken || strings.ContainsAny(text[:1], "{[<"):
		v.shape = data
		return v
	default:
		if at, ok := timeIn(text, now); ok {
			if v.shape = timestamp; at.Sub(now) > time.Second/10 {
				v.shape = deadline
			}
		}
	}
	v.shown = uint8(copy(v.head[:], text[:len(text)/2]))
	return v
}

// timeIn reads a date, or a Unix time within a day of now in any unit, at the start of a value.
func timeIn(text string, now time.Time) (time.Time, bool) {
	const digits = len("1700000000")
	if len(text) < digits || text[0] < '1' || text[0] > '4' {
		return time.Time{}, false
	}
	if text[4] == '-' && text[7] == '-' {
		return now, true
	}
	seconds, err := strconv.ParseInt(text[:digits], 10, 64)
	if err != nil {
		return time.Time{}, false
	}
	at, unit := time.Unix(seconds, 0), time.Second
	for _, c := range strings.TrimPrefix(text[digits:], ".") {
		if c < '0' || c > '9' {
			break
		}
		unit /= 10
		at = at.Add(time.Duration(c-'0') * unit)
	}
	return at, at.Sub(now).Abs() < 24*time.Hour
}

// String is the shortened token.
func (v value) String() string {
	head := v.head[:v.shown]
	switch {
	case len(head) == 0:
		return "token"
	case slices.ContainsFunc(head, func(c byte) bool { return c <= ' ' || c > '~' }):
		return hex.EncodeToString(head[:(len(head)+1)/2]) + "…"
	}
	return string(head) + "…"
}
