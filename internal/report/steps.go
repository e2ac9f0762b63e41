package report

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lockrig/lockrig/history"
)

// callRenew is the call of a command that a lock sends between calls.
const callRenew = "renew"

// cleanUp names a command with which an acquire deletes a key.
const cleanUp = "clean-up release"

// A step is one line of a story.
type step struct {
	at    time.Duration
	event int
	// client did it. Without one it happened to the nodes, or to everything.
	client string
	words  string
	// locks names the locks that it is about, in a story of several.
	locks string
	nodes []int
	// toward says that the words are about a link to the nodes, not about what is on them.
	toward bool
	// fault describes the fault that fired here.
	fault       string
	cause, harm bool
	role        role
	// essential steps are never left out.
	essential bool
	// times counts the repeats that the step stands for, the last of them at until.
	times int
	until time.Duration
}

// A role says how a step combines with its neighbours.
type role uint8

const (
	// single steps stand alone.
	single role = iota
	// routine steps fold into an equal one shortly before, on the same or another node.
	routine
	// opening steps begin a call, and go if the next step is of the same call.
	opening
	// effect steps are what a command did on time, and join their call's result.
	effect
)

// tell puts an event into words. The words are empty for an event that a story does without.
func (t *trace) tell(event int, essential bool, who func(client string) string) step {
	s := step{at: t.at(event), event: event, client: t.client(event), role: single, essential: essential, times: 1}
	if t.tellApp(&s, who) {
		return s
	}
	switch e := &t.Events[event]; e.F {
	case history.Acquire, history.Extend, history.Release, history.Buy, history.Stock:
		t.tellCall(&s)
	case history.Command:
		t.tellCommand(&s)
	case history.KeyChange:
		t.tellChange(&s, who)
	case history.Fault:
		t.tellFault(&s)
	case history.Lost:
		s.words = "is told that it has lost the lock"
	case history.Crash:
		s.words = "breaks down" + after(": ", shorten(e.Error, messageWidth))
	case history.Heal:
		if essential {
			s.words = "every fault is over, and no live client holds the lock"
		}
	case history.Doubt:
		s.words = "the record stops being reliable" + after(": ", shorten(e.Error, messageWidth))
	}
	return s
}

// callWords tell a call's invoke and its three outcomes, in the order of history.Type.
var callWords = map[history.Op][4]string{
	history.Acquire: {"asks for the lock", "acquires", "is refused", "cannot tell whether it acquired"},
	history.Extend:  {"starts to extend", "extends", "is refused an extension", "cannot tell whether it extended"},
	history.Release: {
		"starts to release", "releases", "tries to release, and is told that the lock is not its own", "cannot tell whether it released",
	},
	history.Buy:   {"starts to buy", "makes a sale", "is turned away", "cannot tell whether it made a sale"},
	history.Stock: {"", "counts the stock", "fails to count the stock", "fails to count the stock"},
}

func (t *trace) tellCall(s *step) {
	e := &t.Events[s.event]
	if e.Type < history.Invoke || e.Type > history.Info {
		return
	}
	s.words = t.kindWords(s.event, callWords[e.F][e.Type-history.Invoke])
	switch {
	case e.Type == history.Invoke:
		s.role = opening
		if e.F == history.Buy && len(t.commands) > 0 {
			s.words = "" // Its lock calls and its commands to the store say more.
		}
	case e.Type == history.OK:
		s.words = t.successWords(s.event, s.words)
	case e.F == history.Release && e.Type == history.Info && e.Error == "" && t.Header.Engine == "":
		s.words = "releases" // A log seldom says what came of it.
	case e.F == history.Buy && e.Error == "busy" && len(t.holds) > 0 && !s.essential:
		s.words = "" // The refusal of its acquire has said so.
	case e.Type == history.Fail && e.F != history.Buy:
		s.role = routine
	case e.F != history.Buy && !s.essential && len(t.faults) > 0:
		s.role = routine // The faults explain it better than the library's error does.
	default:
		s.role = routine
		s.words += after(": ", shorten(e.Error, messageWidth))
	}
}

func (t *trace) successWords(event int, words string) string {
	e := &t.Events[event]
	switch {
	case e.F == history.Stock:
		return fmt.Sprintf("%s: %d left", words, e.Value)
	case e.F == history.Buy && e.Order != "":
		return `completes the order "` + name(e.Order) + `"`
	case e.F != history.Acquire:
		return words
	}
	words = t.grantWords(int(t.callOf[event]), words) + t.sideOf(event)
	if e.HasFence {
		words += fmt.Sprintf(" with fencing token %d", e.Fence)
	}
	if e.HasUntil && e.Until <= e.Time {
		words += ", but its lease has already run out"
	}
	return words
}

// grantWords tell how an acquire came by its key.
func (t *trace) grantWords(call int, words string) string {
	if call == none {
		return words
	}
	var nodes []int
	_, returned := t.span(t.calls[call])
	for _, event := range t.changesOf[call] {
		d := t.detail(event)
		if t.at(event) > returned || d.Change != history.Created && d.Change != history.Overwritten {
			continue
		}
		nodes = append(nodes, d.Node)
		if t.followsFault(call, event) && !strings.HasPrefix(words, "tries") {
			words = "tries again and " + words
		}
	}
	return words + t.onNodes(nodes)
}

// followsFault reports whether a call's earlier command to the same node met a fault.
func (t *trace) followsFault(call, change int) bool {
	return slices.ContainsFunc(t.faults, func(f fault) bool {
		hit, made := t.detail(f.fired), t.detail(change)
		return int(t.callOf[f.fired]) == call && hit.ID != 0 && hit.ID < made.ID && hit.Node == made.Node
	})
}

// onNodes says where something happened, if there is more than one place.
func (t *trace) onNodes(nodes []int) string {
	if t.Header.Nodes <= 1 {
		return ""
	}
	return after(" on ", t.nodeList(nodes))
}

func (t *trace) nodeList(nodes []int) string {
	nodes = slices.Compact(slices.Sorted(slices.Values(nodes)))
	switch {
	case len(nodes) == 0:
		return ""
	case len(nodes) == 1:
		return nodeName(nodes[0], t.Header.Nodes)
	case len(nodes) == t.Header.Nodes:
		return "every node"
	}
	numbers := make([]string, len(nodes))
	for i, node := range nodes {
		numbers[i] = strconv.Itoa(node)
	}
	return "nodes " + strings.Join(numbers, ", ")
}

func (t *trace) tellCommand(s *step) {
	e, d := &t.Events[s.event], t.detail(s.event)
	switch replicas, waited := t.replicasOf(s.event); {
	case waited && t.pair != nil:
		s.words = fmt.Sprintf("its WAIT is answered %s: ", name(replicas)) +
			map[bool]string{true: "no", false: "a"}[replicas == "0"] + " replica has the key"
		s.at, s.role = e.Time, routine
	case d.Node == history.Store && (d.Call == "read" || d.Call == "write"):
		s.words = t.storeWords(s.event)
	case d.Fault != "" && !t.wasHeld(d):
		// The step of its fault tells of it.
	case s.essential && !t.changedAKey(s.event):
		answer := after(" and is answered ", shorten(d.Reply, nameWidth))
		s.words, s.nodes, s.role = "sends its "+t.requestName(d)+answer, []int{d.Node}, opening
		if t.wasHeld(d) {
			s.words, s.role = "the held "+t.requestName(d)+" arrives"+answer, routine
		}
	case t.wasHeld(d) && !t.changedAKey(s.event) && d.Reply != "":
		s.words, s.nodes, s.role = "the held "+t.requestName(d)+" arrives"+t.answerWords(d), []int{d.Node}, routine
	case d.Call == callRenew && e.Type != history.OK:
		s.words, s.nodes, s.role = "tries in vain to renew", []int{d.Node}, routine
	case t.original(s.event) != none && !t.changedAKey(s.event):
		s.words, s.nodes, s.role = "sends its "+t.requestName(t.commandOf(t.original(s.event)))+" again"+t.answerWords(d),
			[]int{d.Node}, routine
	}
}

// answerWords tell what came of a command that changed no key.
func (t *trace) answerWords(command history.Detail) string {
	token := strings.Trim(command.Reply, `"`)
	switch {
	case command.Reply == "":
		return ""
	case len(token) >= 8 && strings.Contains(command.Text, token):
		return " and finds its own token"
	case len(t.changes) > 0 && commandName(command.Text) != "GET":
		return " and changes nothing"
	}
	return " and is answered " + shorten(command.Reply, nameWidth)
}

// original is the fault on the command that this one of the same call repeats, or none.
func (t *trace) original(command int) int {
	d, call := t.detail(command), t.callOf[command]
	for _, f := range t.faults {
		if call == none || t.callOf[f.fired] != call {
			continue
		}
		if hit := t.commandOf(f.fired); hit.ID != 0 && hit.ID < d.ID && hit.Node == d.Node && hit.Text == d.Text {
			return f.fired
		}
	}
	return none
}

func (t *trace) storeWords(event int) string {
	e, d := &t.Events[event], t.detail(event)
	switch {
	case t.fateOf(event) == lost:
		return "its " + d.Call + " never reaches the store"
	case e.Type == history.Fail:
		return "the store turns away its " + d.Call + after(": ", shorten(d.Reply, messageWidth))
	case t.Header.ForgetsOrders:
		return map[string]string{"read": "loads the order", "write": "does the work, and keeps no record of it"}[d.Call]
	case t.Header.Stock == nil:
		return map[string]string{"read": "looks for a record of the order", "write": "does the work, and records it"}[d.Call]
	case t.wasHeld(d):
		return fmt.Sprintf("the held %s reaches the store: %d left", d.Call, e.Value)
	}
	return fmt.Sprintf("%ss the stock: %d left", d.Call, e.Value)
}

func (t *trace) changedAKey(command int) bool { return t.changers[t.detail(command).ID] }

// requestName is a command's name if that tells what it does, or else its purpose.
func (t *trace) requestName(command history.Detail) string {
	if word := commandName(command.Text); word != "" && !strings.HasPrefix(word, "EVAL") && word != "FCALL" {
		return word
	}
	if command.Call == "acquire" && (t.deletes(command.ID) && !t.does(command.ID, history.Created) || t.releaseScripts[scriptID(command)]) {
		return cleanUp
	}
	if command.Call == callRenew {
		return "renewal"
	}
	return cmp.Or(name(command.Call), "Lua") + " script"
}

var scriptDigest = regexp.MustCompile(`^\S+ (?:<script:)?([0-9a-f]{6})`)

// scriptID is the start of the digest of the script that a command runs, or else the whole command.
func scriptID(command history.Detail) string {
	if match := scriptDigest.FindStringSubmatch(command.Text); match != nil {
		return match[1]
	}
	return command.Text
}

func (t *trace) deletes(id int) bool { return t.does(id, history.Deleted) }

func (t *trace) does(id int, what history.Change) bool {
	command, ok := t.commands[id]
	return ok && slices.ContainsFunc(t.changesOf[int(t.callOf[command])], func(c int) bool {
		return t.detail(c).ID == id && t.detail(c).Change == what
	})
}

func (t *trace) tellChange(s *step, who func(string) string) {
	d, owner := t.detail(s.event), t.changes[s.event].owner
	s.nodes, s.role = []int{d.Node}, routine
	key := "the key"
	if owner != "" && owner != d.Client {
		key = who(owner) + "'s key"
	}
	switch d.Change {
	case history.Expired:
		s.words = "its key expires"
		if owner == "" {
			s.client, s.words = "", "the key expires"
		}
	case history.Forgotten:
		if s.client, s.words = "", "no longer has "+key; t.lostInPromotion(s.event) {
			s.words = "has lost " + key + ", which never reached the replica"
		}
	case history.Shortened:
		s.client, s.words = "", "cuts the time left on "+key
	default:
		t.tellWrite(s, key, owner != "" && owner != d.Client)
	}
}

func (t *trace) tellWrite(s *step, key string, foreign bool) {
	e, command := &t.Events[s.event], t.commandOf(s.event)
	did := map[history.Change]string{
		history.Created: "creates ", history.Overwritten: "overwrites ", history.Deleted: "deletes ", history.Retimed: "resets the TTL of ",
	}[t.detail(s.event).Change] + key
	if t.detail(s.event).Change == history.Overwritten && !foreign && (t.Header.SeveralHolders() || t.Header.Reentrant) {
		if t.changedAgain(s.event) {
			return // what its command did next says more
		}
		did = "writes to " + key
	}
	if e.TTL == 0 && t.detail(s.event).Change != history.Deleted && !t.changedAgain(s.event) {
		did += " with no TTL"
	}
	switch {
	case t.wasHeld(command):
		s.words = "the held " + t.requestName(command) + " arrives and " + did
	case command.Call == callRenew && !foreign && t.detail(s.event).Change == history.Retimed:
		s.words = "renews its lease"
	case foreign, s.essential, command.Fault != "", t.leftBehind(s.event), t.isNotableCleanUp(s.event):
		s.words, s.role = "its "+t.requestName(command)+" "+did, effect
	}
}

// isNotableCleanUp reports whether an acquire took its key back. On several nodes, every refused one does.
func (t *trace) isNotableCleanUp(change int) bool {
	c := t.callOf[change]
	if c == none || t.requestName(t.commandOf(change)) != cleanUp {
		return false
	}
	return t.Header.Nodes <= 1 || t.calls[c].done != none && t.Events[t.calls[c].done].Type == history.Info
}

// changedAgain reports whether the command behind a change went on to change that key again, as a script does with HSET and PEXPIRE.
func (t *trace) changedAgain(change int) bool {
	d := t.detail(change)
	return slices.ContainsFunc(t.changesOf[int(t.callOf[change])], func(c int) bool {
		return c > change && t.detail(c).ID == d.ID && t.detail(c).RedisKey == d.RedisKey
	})
}

// leftBehind reports whether a key was made by a call that did not end in a grant, on a single node.
// On several, that is every lost vote.
func (t *trace) leftBehind(change int) bool {
	c := t.callOf[change]
	if c == none || t.Header.Nodes > 1 || t.detail(change).Change != history.Created {
		return false
	}
	done := t.calls[c].done
	return done == none || t.Events[done].Type != history.OK
}
