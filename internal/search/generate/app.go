package generate

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/redis/command"
	"github.com/lockrig/lockrig/internal/rig"
	"github.com/lockrig/lockrig/internal/scenario"
	"github.com/lockrig/lockrig/internal/timeline"
	"github.com/lockrig/lockrig/nemesis"
	"github.com/lockrig/lockrig/workload"
)

// The actors of an application. Faults hit A, or the first piece of background work. Rival calls another copy, and Neighbour A's own.
const (
	Rival     = "B"
	Neighbour = "A2"
	third     = "B2"
	bystander = "C"
	worker    = "W1"
	coworker  = "W2"
)

// A turn is one exchange of a call with Redis or with another server.
type turn struct {
	call     nemesis.Call
	position int
	// aboutLock says that it names the lock's key, and locked that the key had been made and not yet deleted.
	aboutLock, locked bool
	refusable, last   bool
}

func (t turn) fault(kind nemesis.Kind, client string, until nemesis.End) nemesis.Fault {
	return nemesis.Fault{Do: kind, Client: client, Call: t.call, Command: nemesis.Command(t.position), Until: until}
}

// A Duel is a call that faults are aimed at, and its rival. A timer has no calls, and its work is its own rival.
type Duel struct {
	app *App
	// first and second are their steps, and stock is a shop's.
	first, second string
	stock         int64
	// target is the first's caller, or the worker that does what the call has queued.
	target string
}

// An App makes the scenarios for an application, from the turns that its calls take when they are alone.
type App struct {
	base    scenario.Scenario
	profile *rig.AppProfile
	// samples has the turns of each plain run, by the target and its step, the fewest first.
	samples map[[2]string][][]turn
	// outlasts has the steps that took longer than their lease, with how long.
	outlasts map[string]outlasted
	// leaveKey has the targets and steps whose lock is left to expire.
	leaveKey map[[2]string]bool
}

// NewApp has no turns until it has read the runs of [Duel.Plain].
func NewApp(base scenario.Scenario, profile *rig.AppProfile) *App {
	return &App{
		base: base, profile: profile,
		samples: map[[2]string][][]turn{}, outlasts: map[string]outlasted{}, leaveKey: map[[2]string]bool{},
	}
}

// WorkerLeavesKey reports whether background work leaves its lock to expire.
func (a *App) WorkerLeavesKey() bool {
	for of, leaves := range a.leaveKey {
		if leaves && of[0] == worker {
			return true
		}
	}
	return false
}

const sameOrder = "process order-1"

// Pairs has every call against every call. A shop's are for the last item, for the last two, and for one order.
func (a *App) Pairs() (all []Duel) {
	if a.profile.IsShop() {
		all = []Duel{{a, "buy", "buy", 1, target}, {a, "buy", "buy", 2, target}}
		if a.profile.UniqueOrders {
			all = append(all, Duel{a, sameOrder, sameOrder, 2, target})
		}
		return all
	}
	names := a.profile.CallNames()
	// A call against itself is the simplest story, and comes first.
	for offset := range names {
		for i, name := range names {
			all = append(all, Duel{a, "call " + name, "call " + names[(i+offset)%len(names)], 0, target})
		}
	}
	if names == nil {
		return []Duel{{app: a, target: worker}}
	}
	return all
}

// Duels are the pairs, aimed at each of their actors that has turns: the work that a call queues goes first.
func (a *App) Duels() (all []Duel) {
	for _, actor := range []string{worker, target} {
		for _, d := range a.Pairs() {
			if d.target = actor; len(d.turns()) > 0 {
				all = append(all, d)
			}
		}
	}
	return all
}

// Selves are the duels of each call with itself, for the faults that need no other rival.
func (a *App) Selves() []Duel {
	return slices.DeleteFunc(a.Duels(), func(d Duel) bool { return d.first != d.second || d.first == "buy" && d.stock > 1 })
}

// Second names the rival: its step, and whether it is the work that this queues.
func (d Duel) Second() string { return d.target + " " + d.second }

// SendsOneOrder reports whether both of a shop's buyers send the same order.
func (d Duel) SendsOneOrder() bool { return d.first == sameOrder }

// admits reports whether a rival can be where its name says. A neighbour has to share the target's process.
func (d Duel) admits(rival string) bool {
	name, isCall := strings.CutPrefix(d.first, "call ")
	if !isCall {
		name = "buy"
	}
	return rival != Neighbour || d.target == target && !d.app.profile.IsCommand(name)
}

// LacksRival reports whether a message that was queued while a worker was held found no other.
func (d Duel) LacksRival(h *history.History) bool {
	return d.target == worker && d.first != "" && d.RivalIn(timeline.ReadAll(h)) == nil
}

// Locks reports whether the target takes a lock.
func (d Duel) Locks() bool {
	return slices.ContainsFunc(d.turns(), func(t turn) bool { return t.locked })
}

// RivalIn is the request that the second call, or the work that it queued, is in a run of the duel.
func (d Duel) RivalIn(tl *timeline.Timeline) *timeline.Request {
	for _, r := range tl.Requests() {
		if name := tl.Name(r.Client); name != d.target && r.Background == (d.target == worker) {
			return r
		}
	}
	return nil
}

// turns are those of the median run. Background work is told by its timing, so one run may have another message's turns too.
func (d Duel) turns() []turn {
	samples := d.app.samples[[2]string{d.target, d.first}]
	if samples == nil {
		return nil
	}
	return samples[len(samples)/2]
}

// mostTurns bounds a call's turns. Of more, the first and the last are kept.
const mostTurns = 48

// Read takes the turns of the first call, and of its work, from a run with no fault. Left is how many it leaves out.
func (a *App) Read(sc scenario.Scenario, h *history.History) (left int) {
	var step string
	if first := sc.Workload.Script[0]; first.Client == target {
		step = first.Steps[0].String()
	}
	tl := timeline.ReadAll(h)
	for _, r := range tl.Requests() {
		of := [2]string{tl.Name(r.Client), step}
		if of[0] != target && of[0] != worker || a.samples[of] != nil && !r.Background {
			continue
		}
		turns := turnsOf(tl, r)
		if turns == nil {
			continue
		}
		if surplus := len(turns) - mostTurns; surplus > 0 {
			turns, left = slices.Delete(turns, mostTurns/2, mostTurns/2+surplus), left+surplus
		}
		a.samples[of] = append(a.samples[of], turns)
		slices.SortStableFunc(a.samples[of], func(x, y []turn) int { return len(x) - len(y) })
		a.leaveKey[of] = slices.ContainsFunc(r.Holds, func(hold *timeline.Ownership) bool {
			return hold.Expires && (hold.Ended == timeline.None || tl.Detail(hold.Ended).Change == history.Expired)
		})
		a.noteOutlasting(step, tl, r)
	}
	return left
}

func turnsOf(tl *timeline.Timeline, r *timeline.Request) (turns []turn) {
	bySending := func(a, b timeline.EventID) int { return cmp.Compare(tl.Detail(a).Sent, tl.Detail(b).Sent) }
	for _, id := range slices.SortedFunc(slices.Values(slices.Concat(r.Asks, r.Work)), bySending) {
		d := tl.Detail(id)
		locked := slices.ContainsFunc(r.Holds, func(o *timeline.Ownership) bool {
			return tl.Detail(o.First).Sent < d.Sent && (o.Ended == timeline.None || d.Sent <= cmp.Or(tl.Detail(o.Ended).Sent, o.Gone))
		})
		if d.Position > 0 {
			refusable := d.Node != history.Store && !command.Is(d.Text, command.NeverRefused)
			turns = append(turns, turn{nemesis.Call(d.Call), d.Position, tl.Events[id].Key != "", locked, refusable, false})
		}
	}
	if len(turns) > 0 {
		turns[len(turns)-1].last = true
	}
	return turns
}

// A role is an actor and the steps that come before its call.
type role struct{ name, before string }

// script has A make the first call, and each rival the second. A timer's only rival is more of its work.
func (d Duel) script(rivals []role, faults ...nemesis.Fault) scenario.Scenario {
	sc := d.app.base
	sc.Workload, sc.Faults = workload.Spec{Stock: d.stock, Remember: d.first == sameOrder}, faults
	add := func(name string, steps ...string) {
		list := strings.Join(slices.DeleteFunc(steps, func(step string) bool { return step == "" }), ", ")
		sc.Workload.Script = append(sc.Workload.Script, workload.Role{Client: name, Steps: workload.Steps(list)})
	}
	if d.first == "" {
		add(worker, "background")
		if len(rivals) > 0 && strings.Contains(rivals[0].before, "sleep") {
			add(coworker, rivals[0].before, "background")
		} else {
			add(coworker, "background")
		}
		return sc
	}
	add(target, d.first)
	for _, rival := range rivals {
		add(rival.name, rival.before, d.second)
	}
	// With no stock to read, only one more buyer shows that two sales took one item.
	if last := len(rivals) - 1; d.first == "buy" && d.app.profile.Stock == nil && d.stock > int64(last+1) {
		add("A3", "after A finishes", "after "+rivals[last].name+" finishes", d.second)
	}
	for i := range len(sc.Workload.Script) {
		if d.app.profile.Background {
			add("W"+strconv.Itoa(i+1), "background")
		}
	}
	return sc
}

func afterward(name, earlier string) role { return role{name, "after " + earlier + " finishes"} }

// Plain has each call come when the one before has finished. A copy that is called
// again after another has been shows a state that it remembers, and a key that was left.
func (d Duel) Plain() []scenario.Scenario {
	all := []scenario.Scenario{d.inTurn()}
	if d.first == d.second && d.app.profile.Background {
		all = slices.Repeat(all, 3)
	}
	if d.first != "" && d.first == d.second && (!d.app.profile.Background || d.app.profile.IsShop()) {
		all = append(all, d.script([]role{afterward(Rival, target), afterward(Neighbour, Rival)}))
	}
	return all
}

func (d Duel) inTurn(faults ...nemesis.Fault) scenario.Scenario {
	return d.script([]role{afterward(Rival, target)}, faults...)
}

func (d Duel) during(rival string, faults ...nemesis.Fault) scenario.Scenario {
	return d.script([]role{{rival, "after fault"}}, faults...)
}

func (d Duel) afterLease(faults ...nemesis.Fault) scenario.Scenario {
	return d.script([]role{{Rival, "after fault, sleep 1.1ttl"}}, faults...)
}

// rival is the actor that meets the target.
func (d Duel) rival() string {
	if d.target == worker {
		return coworker
	}
	return Rival
}
