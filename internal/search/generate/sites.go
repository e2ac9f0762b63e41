package generate

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/rig/inject"
	"github.com/lockrig/lockrig/internal/rig/tap"
	"github.com/lockrig/lockrig/nemesis"
	"github.com/lockrig/lockrig/workload"
)

// A site is where a fault can go: one command of one call, on whichever nodes got it.
type site struct {
	client  string
	call    nemesis.Call
	nth     int
	command int
	// shape is the command without its keys and tokens.
	shape string
	// reply is the first node's, and several says that the call was for several names.
	reply   string
	several bool
	// amongLike is its place among the call's commands of that shape. It is set only for
	// what comes between the tries of a loop, whose position shifts with any retry.
	amongLike int
	nodes     []nemesis.Node
	// first and last are when the first and the last node were sent it, and answered when the first replied.
	first, last, answered time.Duration
	// granted and released say that the client got that far afterwards.
	granted, released bool
	// contested says that another client's acquire ended afterwards.
	contested bool
	// refusable says that a server can answer it with an error, and noKeys that the witness knew of no key by then.
	refusable, noKeys bool
}

func (p site) is(d *history.Detail) bool {
	return p.client == d.Client && string(p.call) == d.Call && p.nth == d.Nth && p.command == d.Position
}

// isAside reports whether the command is one that a lock hardly depends on, and often does not wait for.
func (p site) isAside() bool {
	return strings.HasSuffix(p.shape, "UNSUBSCRIBE") || p.call == nemesis.Renew && !p.released
}

// repeats is how many commands of one shape a call is swept for. A retry loop's later rounds are like its second.
const repeats = 2

// sites lists the commands that clients sent to the lock's nodes, in order, without a loop's later rounds.
func sites(h *history.History) []site {
	var found []site
	several := map[string]bool{}
	for _, e := range h.Events {
		d := e.Detail
		if e.F == history.Also {
			several[e.Lease] = true
		}
		if e.F != history.Command || d.Position == 0 || d.Node == history.Store || d.Client == workload.Probe {
			continue
		}
		at := slices.IndexFunc(found, func(p site) bool { return p.is(d) })
		if at < 0 {
			at = len(found)
			found = append(found, site{
				client: d.Client, call: nemesis.Call(d.Call), nth: d.Nth, command: d.Position, shape: inject.Shape(d.Text),
				first: d.Sent, answered: e.Time, refusable: tap.Refusable(d.Text), reply: d.Reply, several: several[e.Lease],
			})
		}
		p := &found[at]
		p.nodes, p.first, p.last = append(p.nodes, nemesis.Node(d.Node)), min(p.first, d.Sent), max(p.last, d.Sent)
	}
	slices.SortStableFunc(found, func(a, b site) int { return cmp.Compare(a.first, b.first) })
	markLoops(found)
	seen := map[[3]string]int{}
	found = slices.DeleteFunc(found, func(p site) bool {
		kind := [3]string{p.client, string(p.call), p.shape}
		seen[kind]++
		return seen[kind] > repeats
	})
	for i := range found {
		found[i].lookAhead(h)
	}
	return found
}

func (p *site) lookAhead(h *history.History) {
	slices.Sort(p.nodes)
	keys := 0
	defer func() { p.noKeys = keys == 0 }()
	for _, e := range h.Events {
		// A client's change may be recorded long after its command was sent.
		if e.F == history.KeyChange && cmp.Or(e.Detail.Sent, e.Time) < p.first {
			switch e.Detail.Change {
			case history.Created:
				keys++
			case history.Deleted, history.Expired, history.Forgotten:
				keys--
			}
		}
		if e.F == history.Acquire && e.Type != history.Invoke && e.Process != p.client && e.Process != workload.Probe {
			p.contested = p.contested || e.Time >= p.first
		}
		if e.Process == p.client && e.Time >= p.first && e.Type != history.Invoke {
			p.granted = p.granted || e.F == history.Acquire && e.Type == history.OK
			p.released = p.released || e.F == history.Release
		}
	}
}

// nodeSets are the sets of nodes to strike. Nodes that are sent the same
// command at once are alike, so one stands for each, and the rest differ only in number.
func (p site) nodeSets(nodes int) [][]nemesis.Node {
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

func markLoops(all []site) {
	for i, p := range all {
		sameCall := func(other site) bool { return other.client == p.client && other.call == p.call && other.nth == p.nth }
		first := all[slices.IndexFunc(all, sameCall)]
		if first.shape == p.shape ||
			!slices.ContainsFunc(all[i:], func(later site) bool { return sameCall(later) && later.shape == first.shape }) {
			continue
		}
		for _, earlier := range all[:i+1] {
			if sameCall(earlier) && earlier.shape == p.shape {
				all[i].amongLike++
			}
		}
	}
}
