package search

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/nemesis"
	"github.com/lockrig/lockrig/span"
	"github.com/lockrig/lockrig/workload"
)

// A place is where a fault can go: one command of one call, on whichever nodes got it.
type place struct {
	client  string
	call    nemesis.Call
	nth     int
	command int
	// shape is the command without its keys and tokens.
	shape string
	nodes []nemesis.Node
	// first and last are when the first and the last node were sent it, and answered when the first replied.
	first, last, answered time.Duration
	// granted and released say that the client got that far afterwards.
	granted, released bool
}

// repeats is how many commands of one shape a call is swept for. A retry loop's later rounds are like its second.
const repeats = 2

// places lists the commands that clients sent to the lock's nodes, in order, without a loop's later rounds.
func places(h *history.History) []place {
	var found []place
	for _, e := range h.Events {
		d := e.Detail
		if e.F != history.Command || d.Position == 0 || d.Node == history.Store || d.Client == workload.Probe {
			continue
		}
		at := slices.IndexFunc(found, func(p place) bool {
			return p.client == d.Client && string(p.call) == d.Call && p.nth == d.Nth && p.command == d.Position
		})
		if at < 0 {
			at = len(found)
			found = append(found, place{
				client: d.Client, call: nemesis.Call(d.Call), nth: d.Nth, command: d.Position, shape: shapeOf(d.Text),
				first: d.Sent, answered: e.Time,
			})
		}
		p := &found[at]
		p.nodes, p.first, p.last = append(p.nodes, nemesis.Node(d.Node)), min(p.first, d.Sent), max(p.last, d.Sent)
	}
	slices.SortStableFunc(found, func(a, b place) int { return cmp.Compare(a.first, b.first) })
	seen := map[[3]string]int{}
	found = slices.DeleteFunc(found, func(p place) bool {
		kind := [3]string{p.client, string(p.call), p.shape}
		seen[kind]++
		return seen[kind] > repeats
	})
	for i := range found {
		found[i].lookAhead(h)
	}
	return found
}

func shapeOf(command string) string {
	words := strings.SplitN(command, " ", 3)
	if len(words) > 1 && strings.HasPrefix(words[0], "EVAL") {
		return words[1]
	}
	return words[0]
}

func (p *place) lookAhead(h *history.History) {
	slices.Sort(p.nodes)
	for _, e := range h.Events {
		if e.Process == p.client && e.Time >= p.first && e.Type != history.Invoke {
			p.granted = p.granted || e.F == history.Acquire && e.Type == history.OK
			p.released = p.released || e.F == history.Release
		}
	}
}

// nodeSets are the sets of nodes to strike. Nodes that are sent the same
// command at once are alike, so one stands for each, and the rest differ only in number.
func (p place) nodeSets(nodes int) [][]nemesis.Node {
	sets := [][]nemesis.Node{nil}
	if nodes == 1 {
		return sets
	}
	singles := p.nodes
	if inParallel := p.last <= p.answered; inParallel && len(p.nodes) == nodes {
		singles = p.nodes[:1]
	}
	for _, node := range singles {
		sets = append(sets, []nemesis.Node{node})
	}
	for _, count := range []int{nodes - majority(nodes), nodes - majority(nodes) + 1} {
		if count > 1 && count < nodes && len(p.nodes) == nodes {
			sets = append(sets, firstNodes(count))
		}
	}
	return sets
}

// faults lists every fault that can fire at the place, with every way for it to end.
func (p place) faults(nodes int, wide bool) []nemesis.Fault {
	var all []nemesis.Fault
	for i, set := range p.nodeSets(nodes) {
		for _, f := range p.variants(wide) {
			// A client's fault is the same wherever it fires, unless the nodes are asked in turn.
			if f.Do.Target() == nemesis.OnClient && i > 0 && (len(set) > 1 || p.last <= p.answered) {
				continue
			}
			f.Client, f.Call, f.Node = p.client, p.call, set
			if p.nth > 1 {
				f.Nth = p.nth
			}
			if p.command > 1 {
				f.Command = nemesis.Command(p.command)
			}
			all = append(all, f)
		}
	}
	return all
}

func (p place) variants(wide bool) []nemesis.Fault {
	var all []nemesis.Fault
	add := func(kind nemesis.Kind, ends ...nemesis.End) {
		for _, end := range ends {
			all = append(all, nemesis.Fault{Do: kind, Until: end})
		}
	}
	const once = nemesis.End("")
	waits := []nemesis.End{nemesis.RivalGranted, nemesis.RivalReleased, nemesis.Expired}
	half := span.TTLs(0.5)
	if p.call != nemesis.Work {
		add(nemesis.HoldRequest, waits...)
		add(nemesis.LateRequest, waits...)
		if p.granted {
			add(nemesis.LateRequest, nemesis.SelfGranted)
		}
		if p.released {
			add(nemesis.LateRequest, nemesis.SelfReleased)
		}
		add(nemesis.HoldReply, waits...)
		all = append(all, nemesis.Fault{Do: nemesis.HoldReply, For: half}, nemesis.Fault{Do: nemesis.HoldRequest, For: half})
		add(nemesis.DropReply, once)
		add(nemesis.DropRequest, once)
		add(nemesis.ErrorReply, once)
		if refusal := oldServerSays(p.shape); refusal != "" {
			all = append(all, nemesis.Fault{Do: nemesis.ErrorReply, Error: refusal})
		}
		if p.call != nemesis.Renew {
			add(nemesis.Cancel, once)
		}
	}
	// Before a call's first command, a pause is that command held.
	if p.call == nemesis.Work || p.call == nemesis.Renew || p.command > 1 {
		add(nemesis.Pause, waits...)
	}
	add(nemesis.Crash, once)
	if !wide {
		return all
	}
	past := span.TTLs(1.2)
	return append(all,
		nemesis.Fault{Do: nemesis.Partition, For: past},
		nemesis.Fault{Do: nemesis.BlackHole, Stream: nemesis.Downstream, For: past},
		nemesis.Fault{Do: nemesis.LinkDown, For: past},
		nemesis.Fault{Do: nemesis.Reset, For: half},
		nemesis.Fault{Do: nemesis.Latency, Stream: nemesis.Downstream, Delay: half},
		nemesis.Fault{Do: nemesis.Slice, Stream: nemesis.Downstream, Bytes: 2},
		nemesis.Fault{Do: nemesis.FlushScripts},
		nemesis.Fault{Do: nemesis.Evict},
		nemesis.Fault{Do: nemesis.ClockJump, By: span.TTLs(0.8)},
		nemesis.Fault{Do: nemesis.Restart},
		nemesis.Fault{Do: nemesis.RestartAOF},
		nemesis.Fault{Do: nemesis.Stop, For: past},
		nemesis.Fault{Do: nemesis.Failover},
	)
}

// oldServerSays is how a server would refuse a command that is newer than it, if
// one might be. That leads a lock into its fallback, which nothing else reaches.
func oldServerSays(command string) string {
	switch command {
	case "SET":
		return "ERR syntax error"
	case "DELEX", "DELIFEQ", "GETEX", "GETDEL", "FCALL":
		return "ERR unknown command '" + command + "'"
	}
	return ""
}

// challengers says when a rival should try, given the fault. It matters only
// while the subject is still acquiring: a rival in the gap then takes its turn.
func challengers(f nemesis.Fault) []string {
	switch {
	case f.Until == nemesis.RivalGranted || f.Until == nemesis.RivalReleased:
		return []string{inTheGap}
	case f.Call != nemesis.Acquire || f.Do.Lasts() || f.Do == nemesis.Crash || f.Do.Target() == nemesis.OnServer:
		return []string{afterwards}
	}
	return []string{afterwards, inTheGap}
}
