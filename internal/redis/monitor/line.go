// Package monitor reads the lines that Redis's MONITOR prints.
package monitor

import (
	"errors"
	"strconv"
	"strings"
	"time"
)

// Script is the peer of a command that a script or a function runs.
const Script = "lua"

// ErrLine does not quote the line, which may hold another application's secrets.
var ErrLine = errors.New("the server sent a MONITOR line in an unknown form")

// A Line is one command: 1700000000.000001 [0 127.0.0.1:50000] "GET" "k".
type Line struct {
	At   time.Time // on the server's clock
	DB   int
	Peer string
	// Args are never empty.
	Args []string
}

// Parse reads one line, without its line break.
func Parse(text string) (Line, error) {
	const latest = 1 << 32 // seconds, so that the difference of any two times is a Duration
	stamp, rest, _ := strings.Cut(text, " [")
	dbText, rest, _ := strings.Cut(rest, " ")
	peerEnd := strings.Index(rest, `] "`)
	seconds, stampErr := strconv.ParseFloat(stamp, 64)
	db, dbErr := strconv.Atoi(dbText)
	if inRange := seconds >= 0 && seconds < latest; peerEnd < 0 || stampErr != nil || dbErr != nil || !inRange {
		return Line{}, ErrLine
	}
	args, err := unquoteArgs(rest[peerEnd+2:])
	return Line{At: time.UnixMicro(int64(seconds*1e6 + 0.5)), DB: db, Peer: rest[:peerEnd], Args: args}, err
}

// unquoteArgs undoes Redis's quoting, which is ASCII with a subset of Go's escapes.
func unquoteArgs(text string) ([]string, error) {
	gaps := strings.Count(text, `" "`)
	if strings.HasSuffix(text, `"`) && strings.Count(text, `"`) == 2*gaps+2 && !strings.Contains(text, `\`) {
		if args := strings.Split(text[1:len(text)-1], `" "`); len(args) == gaps+1 {
			return args, nil
		}
	}
	args := make([]string, 0, gaps+1)
	for text != "" {
		quoted, err := strconv.QuotedPrefix(text)
		if err != nil || quoted[0] != '"' {
			return nil, ErrLine
		}
		arg, _ := strconv.Unquote(quoted) // QuotedPrefix has checked it
		args = append(args, arg)
		text = strings.TrimPrefix(text[len(quoted):], " ")
	}
	return args, nil
}
