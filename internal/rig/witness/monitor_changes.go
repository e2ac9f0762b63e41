package witness

import (
	"slices"
	"strings"

	"github.com/lockrig/lockrig/internal/redis/monitor"
)

// changesOf folds a command's events into one change for each key. The
// command's name is in upper case, or empty if the events are nobody's.
func changesOf(events []keyEvent, command string, line monitor.Line) []Change {
	var changes []Change
	for _, e := range events {
		next := changeOf(e, command, line)
		i := slices.IndexFunc(changes, func(c Change) bool { return c.Key == e.key.name })
		switch {
		case i < 0:
			changes = append(changes, next)
		case next.Effect == Retimed && changes[i].Effect == Wrote:
			changes[i].TTL = next.TTL
		default:
			changes[i] = next
		}
	}
	return changes
}

func changeOf(e keyEvent, command string, line monitor.Line) Change {
	switch {
	case e.name == "del" || e.name == "rename_from" || e.name == "move_from":
		return Change{Key: e.key.name, Effect: Deleted}
	case e.name == "persist":
		return Change{Key: e.key.name, Effect: Retimed}
	case e.name == "expire":
		return Change{Key: e.key.name, Effect: Retimed, TTL: line.TTL(command, KeepsTTL)}
	case e.name == "set" || e.name == "restore":
		return Change{Key: e.key.name, Effect: Wrote, TTL: line.TTL(command, 0)}
	case strings.HasSuffix(e.name, "store"):
		return Change{Key: e.key.name, Effect: Wrote}
	default:
		// That includes the target of RENAME or COPY: no event shows the TTL that it inherits.
		return Change{Key: e.key.name, Effect: Wrote, TTL: KeepsTTL}
	}
}
