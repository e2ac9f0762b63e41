package tap

import (
	"slices"
	"strings"
)

func setOf(names string) map[string]bool {
	set := map[string]bool{}
	for name := range strings.FieldsSeq(names) {
		set[name] = true
	}
	return set
}

var handshakes = setOf(`ACL ASKING AUTH CLIENT CLUSTER COMMAND CONFIG ECHO FUNCTION HELLO INFO MODULE PING QUIT
	READONLY READWRITE RESET ROLE SCRIPT SELECT SENTINEL`)

// IsHandshake reports whether a command only readies a connection or a server.
func IsHandshake(name string) bool { return handshakes[strings.ToUpper(name)] }

// isClientsOwn reports whether a data command is one that a Redis client sends on
// connecting, whatever its user does. These are StackExchange.Redis's tie-breaker,
// its channels for changes of primary, and its test for a read-only server.
func isClientsOwn(name string, args []string) bool {
	switch {
	case len(args) < 2:
		return false
	case name == "SET":
		return len(args) == 6 && args[4] == "1" && slices.Contains([]string{"replica-read-only", "slave-read-only"}, args[2])
	}
	return strings.Contains(args[1], "__Booksleeve_") || args[1] == "AzureRedisEvents"
}

// neverRefused has the commands that Redis flags allow_busy. It runs them even while it
// is busy, loading, full or read-only, so that a pipelined transaction cannot run unguarded.
var neverRefused = setOf("AUTH DISCARD HELLO MULTI QUIT REPLCONF RESET SHUTDOWN UNWATCH WATCH")

// Refusable reports whether a server can answer a well-formed command with an error.
// Text is the command's name, and may go on as in a history.
func Refusable(text string) bool {
	name, _, _ := strings.Cut(text, " ")
	return !neverRefused[strings.ToUpper(name)]
}

// unpairable names a command after which replies no longer answer requests one for one.
func unpairable(name string, args []string) (string, bool) {
	if name == "CLIENT" && len(args) > 2 && strings.EqualFold(args[1], "REPLY") && !strings.EqualFold(args[2], "ON") {
		return "CLIENT REPLY", true
	}
	return name, name == "MONITOR"
}
