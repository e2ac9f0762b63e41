package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/workload"
)

// The story of an application speaks of requests, the lock and the servers, since its calls to its library are not seen.

// tellApp puts an event into words, and reports false for one that is told as for any lock.
func (t *trace) tellApp(s *step, who func(string) string) bool {
	switch e := &t.Events[s.event]; {
	case !t.Header.OfApplication():
		return false
	case e.F == history.Buy:
		s.words = t.buyWords(s.event)
	case e.F == history.Call && e.Process == workload.Probe:
		s.words = t.readingWords(s.event)
	case e.F == history.Call && t.detail(s.event).Call == history.BackgroundCall:
		s.words = t.workWords(s.event, who)
	case e.F == history.Call:
		s.words = t.appCallWords(s.event)
	case e.F == history.Heal:
	case e.F == history.Command:
		s.words, s.role = t.trafficWords(s.event, s.essential), routine
	case e.F == history.KeyChange:
		t.tellLock(s, who)
	case e.F == history.Fault && e.Type == history.Invoke && faultWords[e.Detail.Fault].begins == "" && t.commands[e.Detail.ID] != 0:
		t.tellFault(s)
		s.words, s.role = "sends "+t.trafficName(t.commands[e.Detail.ID]), single
	default:
		return false
	}
	return true
}

func (t *trace) buyWords(event int) string {
	var answer string
	if a := t.detail(event).Answer; a != nil {
		answer = " (" + answerWords(*a) + ")"
	}
	switch e := &t.Events[event]; {
	case e.Type == history.Invoke && e.Order != "":
		return `sends the order "` + name(e.Order) + `"` + after(" to ", t.copyOf(e.Process))
	case e.Type == history.Invoke:
		return "asks to buy" + after(" from ", t.copyOf(e.Process))
	case e.Type == history.OK || e.Error == history.SoldAgain:
		return "is answered: sold" + answer
	case e.Type == history.Fail:
		meaning := map[string]string{"sold-out": "sold out", "done": "ordered already"}[e.Error]
		return "is answered: " + cmp.Or(meaning, shorten(e.Error, messageWidth)) + answer
	default:
		return "gets no clear answer" + after(": ", shorten(e.Error, messageWidth))
	}
}

func answerWords(a history.Answer) string {
	return a.StatusText() + after(", ", shorten(a.String(), messageWidth))
}

func (t *trace) appCallWords(event int) string {
	switch e, d := &t.Events[event], t.detail(event); {
	case e.Type == history.Invoke:
		return fmt.Sprintf("calls %s on copy %d", name(d.Text), d.Copy)
	case d.Answer == nil:
		return "gets no answer"
	case e.Type == history.Info:
		return "gets no clear answer: " + answerWords(*d.Answer)
	case e.Type == history.Fail:
		return "is answered: busy (" + answerWords(*d.Answer) + ")"
	default:
		return "is answered: " + answerWords(*d.Answer)
	}
}

// placeWork finds the copy of each worker, and its last sign of work: its call ends only with the run.
func (t *trace) placeWork() {
	if !t.Header.OfApplication() {
		return
	}
	t.copies, t.workEnds = map[string]int{}, map[int]time.Duration{}
	for i, c := range t.callOf[:min(len(t.callOf), len(t.Events))] {
		if c == none || t.detail(t.calls[c].invoke).Call != history.BackgroundCall {
			continue
		}
		if invoke := t.calls[c].invoke; i == invoke || t.Events[i].F == history.Command && t.detail(i).Nth > 0 {
			t.copies[t.Events[invoke].Process], t.workEnds[invoke] = t.detail(invoke).Copy, t.Events[i].Time
		}
	}
}

// actor is whom a reader knows a client as: background work is its copy's.
func (t *trace) actor(client string) string {
	if number, ok := t.copies[client]; ok {
		return fmt.Sprint("copy ", number)
	}
	return client
}

// workWords tell what a copy took, and the name that a scenario has for it. The end of its work is only the run's.
func (t *trace) workWords(event int, who func(string) string) string {
	e, d := &t.Events[event], t.detail(event)
	if e.Type != history.Invoke {
		return ""
	}
	taken, as := "work", ", as "+name(e.Process)
	if d.Client != "" {
		taken = who(d.Client) + "'s message"
	}
	command, source, inRedis := strings.Cut(d.Text, " ")
	switch {
	case d.Text == "" || slices.ContainsFunc(t.ownerships, func(o ownership) bool { return o.key == source }):
		return "starts its work" + as // A timer's first sign is its lock.
	case inRedis:
		return fmt.Sprintf("takes %s from %s with %s%s", taken, shorten(source, keyWidth), name(command), as)
	}
	return "takes " + taken + " from " + name(d.Text) + as
}

func (t *trace) readingWords(event int) string {
	switch e, d := &t.Events[event], t.detail(event); {
	case e.Type == history.Invoke:
		return ""
	case d.Text == history.DoneCall:
		return "waits in vain for the work to finish"
	case d.Text == history.CheckCall && e.Type == history.OK:
		return "runs the check, which succeeds"
	case d.Text == history.CheckCall:
		return "runs the check, which fails" + after(": ", shorten(e.Error, messageWidth))
	case d.Answer == nil:
		return "cannot read the state" + after(": ", shorten(e.Error, messageWidth))
	default:
		return "reads the state: " + stateWords(d.Answer)
	}
}

// copyOf names the copy that serves a buyer, if its traffic shows that.
func (t *trace) copyOf(buyer string) string {
	for i := range t.Events[:min(len(t.Events), reach)] {
		if d := t.Events[i].Detail; d != nil && d.Client == buyer && d.Copy > 0 {
			return fmt.Sprintf("copy %d", d.Copy)
		}
	}
	return ""
}

// lockChanges lists what a request did to the lock's keys by the commands that it sent before this one.
func (t *trace) lockChanges(command int) (changes []history.Change) {
	for _, c := range t.changesOf[int(t.callOf[command])] {
		if t.detail(c).Sent < t.detail(command).Sent {
			changes = append(changes, t.detail(c).Change)
		}
	}
	if changes == nil && t.isUnderPollsLock(command) {
		return []history.Change{history.Created}
	}
	return changes
}

// isUnderPollsLock reports whether a command's copy holds the key, which it took before it knew that it had work.
func (t *trace) isUnderPollsLock(command int) bool {
	for i := command - 1; i >= max(command-reach, 0); i-- {
		if e := &t.Events[i]; e.F == history.KeyChange && e.Key == t.Events[command].Key {
			return e.Detail.Change == history.Created && e.Detail.Nth == 0 && e.Detail.Copy == t.detail(command).Copy
		}
	}
	return false
}

// trafficName is what a command or a turn is called.
func (t *trace) trafficName(command int) string {
	switch d := t.detail(command); {
	case d.Node == history.Store:
		return "a request to " + name(d.Text)
	case t.Events[command].Key == "":
		return commandName(d.Text) + " to Redis"
	case t.deletes(d.ID):
		return "its release"
	case t.lockChanges(command) == nil:
		return "its acquire"
	default:
		return "its " + commandName(d.Text) + " on the lock"
	}
}

func (t *trace) trafficWords(event int, essential bool) string {
	e, d := &t.Events[event], t.detail(event)
	switch {
	case d.Nth == 0 || d.Position == 0 || t.changedAKey(event), d.Fault != "" && d.Fault != faultPause && !t.wasHeld(d):
		return ""
	case e.Key != "" && t.lockChanges(event) == nil && t.isFirstAsk(event):
		if e.Type != history.OK {
			return "asks for the lock, and gets an error"
		}
		return "asks for the lock, and does not get it"
	case e.Key != "" && !essential:
		return ""
	case t.wasHeld(d) && d.Node == history.Store:
		return "the held request reaches " + name(d.Text)
	case t.wasHeld(d):
		return "the held " + commandName(d.Text) + " reaches Redis"
	case e.Type == history.Fail:
		return "sends " + t.trafficName(event) + ", which fails"
	case d.Node == history.Store:
		return "queries " + name(d.Text)
	}
	return "sends " + t.trafficName(event)
}

// isFirstAsk reports whether a command is its request's first about the lock, or that one again.
func (t *trace) isFirstAsk(command int) bool {
	for i := max(command-reach, 0); i < command; i++ {
		if e := &t.Events[i]; e.F == history.Command && e.Key != "" && e.Detail.Position > 0 && t.callOf[i] == t.callOf[command] {
			return e.Detail.Text == t.detail(command).Text
		}
	}
	return true
}

// keyWidth leaves room for a prefix and the ten digits of an item.
const keyWidth = 48

func (t *trace) tellLock(s *step, who func(string) string) {
	d, owner := t.detail(s.event), t.changes[s.event].owner
	foreign := owner != "" && owner != d.Client
	switch {
	case d.Change == history.Expired && owner != "":
		s.words = "its lease runs out"
	case d.Client == "":
		t.tellChange(s, who)
	case d.Nth == 0 && !s.essential:
		// It is a tick's that found no work.
	case d.Change == history.Created:
		s.words = "takes the lock " + shorten(d.RedisKey, keyWidth)
		if t.Events[s.event].TTL == 0 && !t.changedAgain(s.event) && s.essential {
			s.words += ", with no TTL yet"
		}
	case d.Change == history.Deleted && foreign:
		s.words = "deletes " + who(owner) + "'s lock"
	case d.Change == history.Deleted:
		s.words = "releases the lock"
	case d.Change == history.Retimed && s.essential:
		s.words = "renews the lock"
	case d.Change == history.Overwritten && foreign:
		s.words = "takes the lock too, over " + who(owner) + "'s key"
	}
}

// followBuyers keeps a crowd's story to the two buyers that it is about, and to their last requests.
func (s *story) followBuyers(events []int) []int {
	if !s.Header.OfApplication() || s.finding == nil || len(s.calls) <= mostClients {
		return events
	}
	calls := map[int32]bool{}
	for event := range s.anchors {
		calls[s.callOf[event]] = s.callOf[event] != none
	}
	return slices.DeleteFunc(events, func(event int) bool { return !s.anchors[event] && !calls[s.callOf[event]] })
}
