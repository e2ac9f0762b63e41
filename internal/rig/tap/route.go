package tap

import (
	"bytes"
	"slices"
	"strings"
)

// A Route is the way from one client to one endpoint of a node.
type Route struct {
	Node int
	// Connect opens a connection over it. What the server sends goes to replies.
	Connect func(replies Conn) Conn
	// Sentinel says that the endpoint holds no keys, so that nothing sent to it belongs to a call.
	Sentinel bool
	// Rewrite, if set, replaces the servers' addresses in a frame with those of the client's own links.
	Rewrite func(frame []byte) []byte
}

var tellsAddresses = strings.Fields("CLUSTER INFO ROLE")

// rewrite leaves the lock's own data alone, whatever it looks like. Cmd is nil for a pushed message.
func (r *Route) rewrite(cmd *command, frame []byte) []byte {
	if r.Rewrite != nil &&
		(r.Sentinel || isRedirect(frame) || cmd != nil && slices.Contains(tellsAddresses, strings.ToUpper(cmd.args[0]))) {
		return r.Rewrite(frame)
	}
	return frame
}

// isRedirect reports whether a server has sent the client to another.
func isRedirect(frame []byte) bool {
	return frame[0] == '-' &&
		(bytes.HasPrefix(frame, []byte("-MOVED ")) || bytes.HasPrefix(frame, []byte("-ASK ")) ||
			bytes.HasPrefix(frame, []byte("-REDIRECT ")))
}
