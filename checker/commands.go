package checker

import (
	"crypto/sha1"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"

	rediscommand "github.com/lockrig/lockrig/internal/redis/command"
	"github.com/lockrig/lockrig/internal/timeline"
)

// Commands are read to name a cause, and for a few warnings. No violation rests on what they say.

// A command is a recorded command, split into words. That of no event is empty.
type command struct {
	name string
	// digest is the start of its script's SHA-1.
	digest string
	// args follow its keys.
	args []string
}

const digestDigits = 6

func (j *judge) command(id timeline.EventID) (c command) {
	if id == none {
		return c
	}
	words := append(strings.Fields(j.Detail(id).Text), "")
	c.name, words = strings.ToUpper(words[0]), words[:len(words)-1]
	keysEnd := 2
	if c.isScript() && len(words) > 2 {
		digest := strings.TrimPrefix(words[1], "<script:")
		keys, _ := strconv.ParseUint(words[2], 10, 8)
		c.digest, keysEnd = strings.ToLower(digest[:min(len(digest), digestDigits)]), 3+int(keys)
	}
	c.args = words[min(keysEnd, len(words)):]
	return c
}

func (c command) is(traits rediscommand.Trait) bool { return rediscommand.Is(c.name, traits) }

func (c command) isScript() bool { return c.is(rediscommand.Script) }

func (c command) isRead() bool { return c.is(rediscommand.Reads) }

// repeats reports whether it is the other command again, or runs the same script, whatever the arguments.
func (c command) repeats(other command) bool {
	return c.digest == other.digest && (c.digest != "" || c.name == other.name)
}

// setsIfFree reports whether it writes only where there is no key.
func (c command) setsIfFree() bool {
	condition, _ := rediscommand.ConditionOf(append([]string{c.name, "key"}, c.args...))
	return condition == rediscommand.IfFree
}

// tokens are the arguments that may name an owner. One that was shortened may differ in its rest, and is left out.
func (c command) tokens(lockName string) []string {
	switch {
	case len(c.args) == 0 ||
		slices.ContainsFunc(c.args, func(arg string) bool { return strings.HasSuffix(arg, "…") || strings.HasPrefix(arg, "<") }):
		return nil
	case c.name == "SET" || c.name == "SETNX":
		return c.args[:1]
	}
	return slices.DeleteFunc(slices.Clone(c.args), func(arg string) bool {
		_, err := strconv.ParseFloat(arg, 64) // a short number is a TTL or a count
		return err == nil && len(arg) < 10 || strings.EqualFold(arg, "IFEQ") || lockName != "" && strings.Contains(arg, lockName)
	})
}

// script is the source of the script that a command ran, which a history shows once. It is empty if that is not known.
func (j *judge) script(id timeline.EventID) string {
	digest := j.command(id).digest
	if digest == "" {
		return ""
	}
	if j.scripts == nil {
		j.scripts = map[string]string{}
		for _, other := range j.Commands {
			if source := j.Detail(other).Script; source != "" {
				sum := sha1.Sum([]byte(source))
				j.scripts[hex.EncodeToString(sum[:])[:digestDigits]] = source
			}
		}
	}
	return j.scripts[digest]
}

// lastCommandIn is the last command that a call sent, or none.
func (j *judge) lastCommandIn(c timeline.Call) timeline.EventID {
	if sent := j.CommandsIn(c); len(sent) > 0 {
		return sent[len(sent)-1]
	}
	return none
}

// sentNothing reports whether a call sent no command, in a history that shows the others' commands.
func (j *judge) sentNothing(c timeline.Call) bool {
	return j.End != none && len(j.SentBy(j.Events[c.Invoke].Process, longAgo, forever)) > 0 &&
		len(j.SentBy(j.Events[c.Invoke].Process, j.Events[c.Invoke].Time, j.Time(c.Reply))) == 0
}

// lastOf is the last of some commands to have one of the traits, or none.
func (j *judge) lastOf(sent []timeline.EventID, traits rediscommand.Trait) timeline.EventID {
	for _, id := range slices.Backward(sent) {
		if rediscommand.Is(j.Detail(id).Text, traits) {
			return id
		}
	}
	return none
}
