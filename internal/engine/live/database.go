package live

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/lockrig/lockrig/internal/redis/resp"
	"github.com/lockrig/lockrig/internal/rig/tap"
)

// oneDatabase keeps a connection to a user's server in the database of its URL.
// The tap writes one whole command at a time.
type oneDatabase struct {
	tap.Conn
	db     int
	refuse func(error)
}

func (o oneDatabase) Write(b []byte) {
	args, _, _ := resp.Command(b)
	switch what := leavesDatabase(args); {
	case what != "":
		o.refuse(fmt.Errorf("the lock sends %s, which could touch more than its own keys in database %d of your server: "+
			"leave out --redis, and lockrig starts a server of its own", what, o.db))
		o.Close()
	case len(args) == 2 && strings.EqualFold(args[0], "SELECT"):
		o.Conn.Write(resp.AppendCommand(nil, "SELECT", strconv.Itoa(o.db)))
	default:
		o.Conn.Write(b)
	}
}

var scriptSelects = regexp.MustCompile(`(?i)call\s*\(\s*["'](select|move|swapdb|flushall|flushdb)["']`)

// leavesDatabase names what a command does, other than SELECT, that can reach another database or empty this one.
func leavesDatabase(args []string) string {
	if len(args) == 0 {
		return ""
	}
	switch name := strings.ToUpper(args[0]); name {
	case "MOVE", "SWAPDB", "FLUSHALL", "FLUSHDB", "RESET":
		return name
	case "COPY":
		if slices.ContainsFunc(args[min(3, len(args)):], func(arg string) bool { return strings.EqualFold(arg, "DB") }) {
			return "COPY with DB"
		}
	case "EVAL", "EVAL_RO", "SCRIPT", "FUNCTION":
		for _, arg := range args[1:] {
			if found := scriptSelects.FindStringSubmatch(arg); found != nil {
				return "a script that calls " + strings.ToUpper(found[1])
			}
		}
	}
	return ""
}
