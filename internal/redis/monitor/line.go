package witness

import (
	"errors"
	"strconv"
	"strings"
	"time"
)

// scriptPeer stands in a MONITOR line for whoever is running a script or a function.
const scriptPeer = "lua"

// It does not quote the line, which may hold another application's secrets.
var errMonitorLine = errors.New("the server sent a MONITOR line in an unknown form")

// A monitorLine is one command: 1700000000.000001 [0 127.0.0.1:50000] "GET" "k".
type monitorLine struct {
	at   time.Time // on the server's clock
	db   int
	peer string
	args []string
}

func parseMonitorLine(text string) (monitorLine, error) {
	stamp, rest, _ := strings.Cut(text, " [")
	dbText, rest, _ := strings.Cut(rest, " ")
	peerEnd := strings.Index(rest, `] "`)
	seconds, stampErr := strconv.ParseFloat(stamp, 64)
	db, dbErr := strconv.Atoi(dbText)
	if peerEnd < 0 || stampErr != nil || dbErr != nil {
		return monitorLine{}, errMonitorLine
	}
	args, err := unquoteArgs(rest[peerEnd+2:])
	return monitorLine{at: time.UnixMicro(int64(seconds*1e6 + 0.5)), db: db, peer: rest[:peerEnd], args: args}, err
}

// unquoteArgs undoes Redis's quoting, which is ASCII with a subset of Go's escapes.
func unquoteArgs(text string) ([]string, error) {
	if len(text) > 1 && strings.HasSuffix(text, `"`) && !strings.Contains(text, `\`) {
		return strings.Split(text[1:len(text)-1], `" "`), nil
	}
	args := make([]string, 0, strings.Count(text, `" "`)+1)
	for text != "" {
		quoted, err := strconv.QuotedPrefix(text)
		if err != nil {
			return nil, errMonitorLine
		}
		arg, _ := strconv.Unquote(quoted) // QuotedPrefix has checked it
		args = append(args, arg)
		text = strings.TrimPrefix(text[len(quoted):], " ")
	}
	return args, nil
}
