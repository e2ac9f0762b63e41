package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/plain"
)

const (
	// findingSteps and runSteps are how long a story grows by context, with and without a finding.
	findingSteps = 16
	runSteps     = 24
	// mostSteps bounds a story whose evidence is itself long.
	mostSteps = 40
	// mostClients is how many clients a story follows.
	mostClients = 6
	// reach is how many events either side of the evidence count as its context.
	reach = 3000
)

// A story is the few steps that lead to a finding, or that make up a run.
type story struct {
	*trace
	// finding is nil for the story of a run.
	finding *checker.Finding
	plot
	// anchors are the events that must be told.
	anchors map[int]bool
	// locks are the names that the story is about. Without any, it is about all.
	locks []string
	// clients are those whom it follows.
	clients []string
	steps   []step
	clock   clock
	// partial says that the clients did more than the steps tell.
	partial bool
}

// A plot is what a story leads up to: as a rule, its finding's evidence.
type plot struct {
	evidence []int
	// blamed is the event that caused it, or none.
	blamed int
	// until is when the harm was complete, and harm its name.
	until time.Duration
	harm  string
	// origin is set if the plot is how the finding came about, long before its evidence, and says so.
	origin string
}

func (t *trace) story(f *checker.Finding) *story {
	s := &story{trace: t, finding: f, anchors: map[int]bool{}}
	if f != nil {
		s.plot, s.clients = plot{evidence: f.Evidence, blamed: f.Culprit, until: f.At, harm: string(f.Anomaly)}, f.Clients
		if f.Anomaly == checker.Oversold {
			s.followResale()
		}
	}
	s.findAnchors()
	events := s.followBuyers(s.context())
	s.chooseLocks(events)
	onAnyLock := len(events)
	events = slices.DeleteFunc(events, func(event int) bool { return !s.anchors[event] && !s.isAbout(event) })
	s.partial = s.partial || f == nil && len(events) < onAnyLock
	s.chooseClients(events)
	for _, event := range events {
		if client := s.client(event); client == "" || s.anchors[event] || slices.Contains(s.clients, client) && !s.afterItsSale(event) {
			if told := s.tell(event, s.anchors[event], s.who); told.words != "" {
				s.steps = append(s.steps, told)
			}
		}
	}
	s.nameLocks()
	s.addDeadlines()
	slices.SortStableFunc(s.steps, func(a, b step) int { return cmp.Compare(a.at, b.at) })
	s.mark()
	s.steps = s.joinCalls(fold(s.steps))
	s.conclude()
	s.trim()
	s.clock = clockFor(s.times())
	return s
}

func (s *story) times() []time.Duration {
	times := make([]time.Duration, len(s.steps))
	for i, step := range s.steps {
		times[i] = step.at
	}
	return times
}

func (s *story) findAnchors() {
	if s.finding == nil {
		return
	}
	for _, event := range append([]int{s.culprit()}, s.evidence...) {
		if event >= 0 && event < len(s.Events) {
			s.anchors[event] = true
		}
	}
	// A fault is part of the evidence if it hit a command or a call that is.
	for _, event := range slices.Collect(maps.Keys(s.anchors)) {
		for _, f := range s.faults {
			id, call := s.detail(f.fired).ID, s.callOf[f.fired]
			if id != 0 && id == s.detail(event).ID || call != none && call == s.callOf[event] {
				s.anchors[f.fired] = true
			}
		}
	}
}

// culprit is the event to mark as the cause: for a command, the change that it made or the fault that it met.
func (s *story) culprit() int {
	event := s.blamed
	if event < 0 || event >= len(s.Events) {
		return none
	}
	if s.Events[event].F == history.Command {
		for _, change := range s.changesOf[int(s.callOf[event])] {
			if s.detail(change).ID == s.detail(event).ID {
				return change
			}
		}
		for _, f := range s.faults {
			if d := s.detail(event); d.Fault != "" && !s.wasHeld(d) && s.detail(f.fired).ID == d.ID {
				return f.fired
			}
		}
	}
	return event
}

// context lists the events that may be told: those near the evidence and no
// later than it, or for a run those of its start and its first fault.
func (s *story) context() []int {
	centres, last := slices.Sorted(maps.Keys(s.anchors)), time.Duration(0)
	for _, event := range centres {
		last = max(last, s.at(event))
	}
	last = max(last, s.until)
	if len(centres) == 0 {
		centres = []int{s.centre()}
	}
	var events []int
	next, healed := 0, false
	for _, centre := range centres {
		for next = max(next, centre-reach); next < min(centre+reach, len(s.Events)); next++ {
			healed = healed || s.Events[next].F == history.Heal
			if healed && s.Header.OfApplication() && s.Events[next].Process == history.Nemesis && !s.anchors[next] {
				continue // The probe's readings may take locks of their own.
			}
			// What follows the healing is the harness's probe, which a sound run need not tell.
			if s.finding == nil && (!healed || s.Events[next].F == history.Stock) || s.finding != nil && s.at(next) <= last {
				events = append(events, next)
			}
		}
	}
	s.partial = s.finding == nil && (next < len(s.Events) || centres[0] > reach)
	return events
}

// centre is where to look when there is no evidence.
func (s *story) centre() int {
	if s.finding != nil {
		event, _ := slices.BinarySearchFunc(s.Events, s.until, func(e history.Event, at time.Duration) int {
			return cmp.Compare(e.Time, at)
		})
		return event
	}
	if len(s.faults) > 0 {
		return s.faults[0].fired
	}
	return 0
}

// chooseClients takes the clients of the finding, and the others too if they are
// few. A crowded run is told by those that got somewhere.
func (s *story) chooseClients(events []int) {
	var involved, busy, everyone nameSet
	involved.add(s.clients...)
	for _, event := range events {
		e, client := &s.Events[event], s.client(event)
		everyone.add(client)
		if s.anchors[event] {
			involved.add(client)
		}
		if e.F == history.Fault || e.Type == history.OK && (e.F == history.Acquire || e.F == history.Buy) {
			busy.add(client)
		}
	}
	switch {
	case s.origin == "" && len(everyone.names) <= mostClients && (len(involved.names) == 0 || len(s.Events) < reach):
		involved.add(everyone.names...)
	case len(involved.names) == 0:
		involved.add(busy.names[:min(len(busy.names), mostClients-2)]...)
		involved.add(everyone.names[:mostClients]...)
	}
	s.partial = s.partial || s.finding == nil && len(everyone.names) > mostClients
	s.clients = involved.names[:min(len(involved.names), mostClients)]
}

// A nameSet keeps names in order of first mention.
type nameSet struct {
	names []string
	has   map[string]bool
}

func (c *nameSet) add(names ...string) {
	if c.has == nil {
		c.has = map[string]bool{}
	}
	for _, name := range names {
		if name != "" && !c.has[name] {
			c.has[name], c.names = true, append(c.names, name)
		}
	}
}

// addDeadlines tells of leases that ran out under their holders, where no witness saw the key expire.
func (s *story) addDeadlines() {
	if len(s.changes) > 0 && !s.Header.SeveralHolders() || len(s.steps) == 0 {
		return
	}
	told, last := map[int]bool{}, time.Duration(0)
	for _, step := range s.steps {
		told[step.event], last = true, max(last, step.at)
	}
	for _, h := range s.holds {
		if told[h.grant] && !h.inner && h.from < h.deadline && h.deadline < last && (h.deadline < h.to || h.abandoned) {
			s.steps = append(s.steps, step{
				at: h.deadline, event: none, client: h.client, words: "its lease runs out", locks: s.lockWords(h.key),
				essential: s.anchors[h.grant], times: 1,
			})
		}
	}
}

// mark finds the cause, and the step that completes the anomaly.
func (s *story) mark() {
	if s.finding == nil {
		return
	}
	harm, culprit := none, s.culprit()
	for i := range s.steps {
		step := &s.steps[i]
		step.cause = culprit != none && step.event == culprit
		if !step.essential || step.event == none {
			continue
		}
		if min(step.at, s.recorded.Events[step.event].Time) <= s.until && !s.outlasts(*step, harm) {
			harm = i
		}
	}
	if harm != none {
		s.steps[harm].harm = true
	}
}

// outlasts reports whether a step only ends a hold at the instant of the step that completed the anomaly.
func (s *story) outlasts(step step, harm int) bool {
	return harm != none && step.role == opening && s.recorded.Events[s.steps[harm].event].Time == s.until
}

// subject is who did a step: a client, the nodes, or nobody.
func (s *story) subject(step step) string {
	switch {
	case step.client != "":
		return s.who(step.client)
	case step.fault != "" && len(step.nodes) == 0:
		return "everyone"
	}
	return s.nodeList(step.nodes)
}

// plural fits what is said of one node to several.
var plural = strings.NewReplacer(
	"goes ", "go ", "is back", "are back", "is replaced by its replica", "are replaced by their replicas", "restarts ", "restart ",
	"runs ", "run ", "jumps ", "jump ", "forgets ", "forget ", "cuts ", "cut ", "has ", "have ",
	"its file", "their files", "its scripts", "their scripts",
)

// predicate is what the subject did, where and how often.
func (s *story) predicate(step step) string {
	words := step.words
	if step.client == "" && strings.HasPrefix(s.subject(step), "nodes ") {
		words = plural.Replace(words)
	}
	if step.client != "" && !slices.Contains(step.nodes, history.Store) {
		where := s.onNodes(step.nodes)
		if step.toward {
			where = strings.Replace(where, " on ", " to ", 1)
		}
		words += where
	}
	words += after(" ", step.locks)
	if step.times > 1 && step.role != opening {
		words += fmt.Sprintf(" (%s times, until %s)", number(step.times), s.clock.read(step.until))
	}
	return words
}

// remark is what stands beside a step.
func (s *story) remark(step step) string {
	var cause, harm string
	if step.cause {
		cause = "cause"
	}
	if step.harm {
		harm = s.harm
	}
	return join("; ", after("fault: ", step.fault), cause, plain.Text(harm))
}

// summaryOf says what the steps add up to. A finding that has no history has no story.
func summaryOf(f checker.Finding, s *story) string {
	summary, _ := splitSummary(f)
	if s != nil {
		return join(" ", sentence(summary), s.origin)
	}
	return sentence(summary)
}

// splitSummary parts a crash's sentence from the log or the stack that follows it.
func splitSummary(f checker.Finding) (summary string, details []string) {
	if f.Anomaly != checker.Crash {
		return f.Summary, nil
	}
	summary, rest, _ := strings.Cut(f.Summary, "\n")
	return summary, plain.Lines(strings.TrimSuffix(rest, "."))
}

// footnote says that the story is not all that happened.
func (s *story) footnote() string {
	switch {
	case !s.partial:
		return ""
	case s.finding != nil:
		return "Other steps in between are left out."
	}
	return "This is part of a history of " + count(len(s.Events), "event") + "."
}
