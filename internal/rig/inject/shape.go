package inject

import (
	"slices"
	"strings"

	"github.com/lockrig/lockrig/history"
)

// Shape is a recorded command without its keys and tokens: its name, or "script" and
// the start of the script's hash, however that was sent.
func Shape(command string) string {
	const digits = 6
	words := strings.SplitN(command, " ", 3)
	if len(words) < 2 || !strings.HasPrefix(words[0], "EVAL") {
		return words[0]
	}
	hash := strings.TrimPrefix(words[1], "<script:")
	return "script " + strings.ToLower(hash[:min(len(hash), digits)])
}

type nodePosition struct{ node, position int }

// count is a command's place in its call, among those that the fault counts, or zero.
func (a *armed) count(d *history.Detail) (n int) {
	if a.Like == "" {
		return d.Position
	}
	if !strings.EqualFold(a.Like, Shape(d.Text)) {
		return 0
	}
	// A script that the server did not know is sent again in the same position.
	if at := (nodePosition{d.Node, d.Position}); !slices.Contains(a.counted, at) {
		a.counted = append(a.counted, at)
	}
	for _, at := range a.counted {
		if at.node == d.Node {
			n++
		}
	}
	return n
}
