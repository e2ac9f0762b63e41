package generate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/rig"
	"github.com/lockrig/lockrig/internal/scenario"
	"github.com/lockrig/lockrig/nemesis"
	"github.com/lockrig/lockrig/workload"
)

// A Story is a word of the grammar, as a scenario in which cues put every move after the one before.
type Story struct {
	scenario.Scenario
	moves      []move
	situations []situation
}

// Stories has all that a lock with these abilities can be put through. The few in cover meet every situation between them.
func Stories(p *rig.Profile, base scenario.Scenario, canRun func(scenario.Scenario) bool) (cover, rest []Story) {
	for _, d := range dialects(p) {
		for _, word := range d.words(p) {
			if story := tell(world{Profile: p, dialect: d, actors: make([]actor, d.clients+1)}, word, base); canRun(story.Scenario) {
				rest = append(rest, story)
			}
		}
	}
	met := map[situation]bool{}
	for {
		best, most := -1, 0
		for i, story := range rest {
			if n := len(slices.DeleteFunc(slices.Clone(story.situations), func(s situation) bool { return met[s] })); n > most {
				best, most = i, n
			}
		}
		if best < 0 {
			return cover, rest
		}
		for _, s := range rest[best].situations {
			met[s] = true
		}
		cover, rest = append(cover, rest[best]), slices.Delete(rest, best, best+1)
	}
}

// Kinship is how many moves two stories begin with in common.
func (s Story) Kinship(other Story) (n int) {
	for n < min(len(s.moves), len(other.moves)) && s.moves[n] == other.moves[n] {
		n++
	}
	return n
}

// A teller turns moves into steps.
type teller struct {
	world
	story Story
	steps [][]string
	// given counts each client's cues, and heard those that each client has waited for.
	given map[signal]int
	heard []map[signal]int
	// last ends the latest call, and since are the sleeps that have to follow it.
	last  signal
	since []string
}

type signal struct {
	client int
	cue    workload.Cue
}

var storyNames = workload.Names(4)

func tell(w world, word []move, base scenario.Scenario) Story {
	t := &teller{world: w, story: Story{Scenario: base, moves: word}, steps: make([][]string, len(w.actors)), given: map[signal]int{}}
	for range w.actors {
		t.heard = append(t.heard, map[signal]int{})
	}
	t.story.Faults = nil
	for _, m := range word {
		t.play(m)
	}
	// Those whose leases have run out leave first, which is when they can do harm.
	t.releaseWhile(actor.isLate)
	if t.census {
		t.play(move{try, slices.IndexFunc(t.actors, func(a actor) bool { return !a.asked }), claim{names: firstName}})
	}
	t.releaseWhile(func(a actor) bool { return len(a.holds) > 0 })
	t.story.Workload = workload.Spec{Threads: w.threads}
	for i, steps := range t.steps {
		if steps != nil {
			role := workload.Role{Client: storyNames[i], Steps: workload.Steps(strings.Join(steps, ","))}
			t.story.Workload.Script = append(t.story.Workload.Script, role)
		}
	}
	return t.story
}

func (t *teller) releaseWhile(leaves func(actor) bool) {
	for {
		i := slices.IndexFunc(t.actors, func(a actor) bool { return !a.dead && leaves(a) })
		if i < 0 {
			return
		}
		t.play(move{verb: release, client: i})
	}
}

func (t *teller) play(m move) {
	if s := t.situationOf(m); !slices.Contains(t.story.situations, s) {
		t.story.situations = append(t.story.situations, s)
	}
	const lease = "sleep 1.2ttl"
	switch m.verb {
	case try:
		t.call(m.client, t.asking(m), workload.Asks)
	case giveUp:
		t.call(m.client, "wait"+m.claim.String()+" 0.2ttl", workload.Asks)
	case queue:
		t.take(m.client, "wait"+m.claim.String()+" "+longWait)
		t.since = append(t.since, "sleep 0.1ttl")
	case extend:
		t.call(m.client, "extend", workload.Extends)
	case release:
		t.call(m.client, "release", workload.Releases)
	case crash:
		t.call(m.client, "work 1ms", workload.Finishes)
		t.story.Faults = []nemesis.Fault{{Do: nemesis.Crash, Client: storyNames[m.client], Call: nemesis.Work, Optional: true}}
	case freeze:
		t.take(m.client, "work 1ms")
		t.story.Faults = []nemesis.Fault{{Do: nemesis.Pause, Client: storyNames[m.client], Call: nemesis.Work, Until: nemesis.Expired,
			Optional: true}}
		t.since = append(t.since, lease)
	case outlive:
		t.since = append(t.since, lease)
	}
	waiter := t.waiter()
	if t.world = t.after(m); waiter >= 0 && t.waiter() < 0 {
		t.give(waiter, workload.Asks)
	}
}

// asking polls where a lease has just run out, since a key may outlast its lease by some rounding.
func (t *teller) asking(m move) string {
	a := t.actors[m.client]
	switch {
	case len(a.holds) > 0 && t.Reenters && a.holds[len(a.holds)-1].claim == m.claim:
		return "reenter"
	case len(a.holds) == 0 && t.admits(m.client, m.claim) && slices.ContainsFunc(t.actors, actor.isLate):
		return "poll" + m.claim.String()
	}
	return "acquire" + m.claim.String()
}

func (c claim) String() (text string) {
	if c.shared {
		text = " shared"
	}
	return text + map[nameSet]string{secondName: " of seats", bothNames: " of tickets+seats"}[c.names]
}

// take gives a client a step that comes after all before it.
func (t *teller) take(client int, step string) {
	for ; t.last.client != client && t.heard[client][t.last] < t.given[t.last]; t.heard[client][t.last]++ {
		t.steps[client] = append(t.steps[client], fmt.Sprintf("after %s %s", storyNames[t.last.client], t.last.cue))
	}
	t.steps[client] = append(append(t.steps[client], t.since...), step)
}

func (t *teller) call(client int, step string, cue workload.Cue) {
	t.take(client, step)
	t.give(client, cue)
}

func (t *teller) give(client int, cue workload.Cue) {
	t.last, t.since = signal{client, cue}, nil
	t.given[t.last]++
}

// Singles aims the likeliest faults at each command of the story that is not known, with a rival
// that comes in the gap. News says that its history had a command or a reply that was not known.
func (s Story) Singles(h *history.History, known Known) (cases []scenario.Scenario, news bool) {
	rival := workload.Role{Client: "R", Steps: workload.Steps("after fault, poll 2.5ttl, work 0.3ttl, release")}
	for _, at := range sites(h) {
		newCommand, newReply := known.learn(at)
		news = news || newReply
		// Whose command it is would be a guess between threads, and a story's own fault would let the rival in too soon.
		if canAim := len(s.Faults) == 0 && !s.Workload.Threads && at.call != nemesis.Renew; !canAim || !newCommand {
			continue
		}
		for _, f := range at.faults(s.Nodes, false) {
			sc := s.Scenario
			if sc.Faults, sc.Workload.Script = []nemesis.Fault{f}, append(slices.Clip(sc.Workload.Script), rival); isLikely(sc) {
				cases = append(cases, sc)
			}
		}
	}
	return cases, news
}
