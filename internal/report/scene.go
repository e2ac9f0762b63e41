package report

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/lockrig/lockrig/history"
)

// mostNodes is how many nodes get a lane.
const mostNodes = 9

// A scene is what the pictures of a story show, in the terminal and on the page alike.
type scene struct {
	*story
	from, to time.Duration
	lanes    []lane
	items    []item
	// skips stand for the items that were thinned out.
	skips []skip
	scale scale
}

// A lane belongs to a client, a node or the store, or else to all other clients together.
type lane struct {
	label  string
	client string
	node   int
	// key is set if the lane has only that key of its node.
	key string
}

type itemKind uint8

const (
	ownershipItem itemKind = iota
	holdItem
	callItem
	commandItem
	faultItem
)

// An item is one thing to draw.
type item struct {
	kind itemKind
	// index is into the trace's list of that kind, and for a command into its events.
	index    int
	lane     int
	from, to time.Duration
	// vital items are never thinned out.
	vital bool
}

// A skip is a stretch of a lane in which so many items are not drawn.
type skip struct {
	lane, count int
	kind        itemKind
	from, to    time.Duration
}

func (s *story) scene() *scene {
	sc := &scene{story: s}
	if len(s.steps) == 0 {
		return sc
	}
	sc.frame()
	sc.addLanes()
	sc.addSpans()
	sc.addCommands()
	sc.thin()
	sc.scale = newScale(sc.moments(), sc.landmarks())
	return sc
}

// frame spans the steps and the calls that they belong to, and a little more, short of the next call.
func (sc *scene) frame() {
	sc.from, sc.to = sc.steps[0].at, sc.steps[len(sc.steps)-1].at
	for _, step := range sc.steps {
		sc.to = max(sc.to, step.until)
		if step.event == none || sc.callOf[step.event] == none {
			continue
		}
		c := sc.calls[sc.callOf[step.event]]
		if from, _ := sc.span(c); from < sc.from {
			sc.from = from
		}
	}
	// The last step may begin something, such as a second hold, that needs room to be seen.
	next := sc.to + max((sc.to-sc.from)/20, time.Microsecond)
	if i := slices.IndexFunc(sc.calls, func(c call) bool { return sc.Events[c.invoke].Time > sc.to }); i != none {
		next = min(next, sc.Events[sc.calls[i].invoke].Time-1)
	}
	sc.to = next
}

func (sc *scene) addLanes() {
	for _, client := range slices.SortedFunc(slices.Values(sc.clients), func(a, b string) int { return byName(sc.actor(a), sc.actor(b)) }) {
		acts := slices.ContainsFunc(sc.steps, func(s step) bool { return s.client == client && !sc.isReading(s.event) })
		if acts && sc.clientLane(client) == none {
			sc.lanes = append(sc.lanes, lane{label: sc.who(client), client: client})
		}
	}
	others := map[string]bool{}
	for _, c := range sc.calls {
		if sc.isOthers(c) && sc.shows(sc.span(c)) && sc.isAbout(c.invoke) {
			others[sc.Events[c.invoke].Process] = true
		}
	}
	if len(others) > 0 && sc.crowded() {
		sc.lanes = append(sc.lanes, lane{label: number(len(others)) + " more"})
	}
	sc.addServerLanes()
}

func (sc *scene) isOthers(c call) bool {
	return sc.clientLane(sc.Events[c.invoke].Process) == none && !sc.isReading(c.invoke)
}

// addServerLanes gives each node a lane, or one for each key if there are several. An application's state always has one.
func (sc *scene) addServerLanes() {
	isApp, nodes, keys := sc.Header.OfApplication(), map[int]bool{}, []string{""}
	for i := range sc.Events {
		if d := sc.Events[i].Detail; d != nil && d.Node != 0 && d.Node <= mostNodes && (d.Node > 0 || sc.shows(sc.at(i), sc.at(i))) {
			nodes[d.Node] = true
		}
	}
	if isApp || len(sc.locks) > 1 {
		keys = sc.locks
	}
	for _, node := range slices.Sorted(maps.Keys(nodes)) {
		for _, key := range keys {
			switch {
			case node == history.Store:
			case node == 1 && sc.pair != nil:
				sc.lanes = append(sc.lanes, lane{label: "primary", node: node, key: key},
					lane{label: "replica", node: replicaNode, key: key})
			case key != "" && sc.Header.Nodes <= 1:
				sc.lanes = append(sc.lanes, lane{node: node, key: key})
			default:
				sc.lanes = append(sc.lanes, lane{label: nodeName(node, sc.Header.Nodes), node: node, key: key})
			}
		}
	}
	if isApp {
		sc.lanes = append(sc.lanes,
			lane{label: map[bool]string{false: "stock", true: "state"}[sc.Header.Stock == nil], node: history.Store})
	} else if nodes[history.Store] {
		sc.lanes = append(sc.lanes, lane{label: nodeName(history.Store, 0), node: history.Store})
	}
}

// labelWithin is a lane's label, cut to a width.
func (sc *scene) labelWithin(l lane, width int) string {
	switch {
	case l.client != "":
		return sc.whoWithin(l.client, width)
	case l.label == "":
		return abbreviate(l.key, sc.locks, width)
	case len(sc.locks) > 1 && l.key != "":
		return shorten(l.label+" "+abbreviate(l.key, sc.locks, max(width-len(l.label)-1, 2)), width)
	}
	return shorten(l.label, width)
}

// crowded reports whether clients outside the story were active while it was being told, and not only after.
func (sc *scene) crowded() bool {
	last := sc.steps[len(sc.steps)-1].at
	return slices.ContainsFunc(sc.calls, func(c call) bool {
		from, to := sc.span(c)
		return from <= last && to >= sc.from && sc.isOthers(c)
	})
}

// byName sorts c2 before c10.
func byName(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) }

func (sc *scene) shows(from, to time.Duration) bool { return from <= sc.to && to >= sc.from }

// clientLane is a client's own lane, or else that of the others, or else none.
func (sc *scene) clientLane(client string) int {
	return slices.IndexFunc(sc.lanes,
		func(l lane) bool { return l.node == 0 && (sc.actor(l.client) == sc.actor(client) || l.client == "") })
}

func (sc *scene) nodeLane(node int) int {
	return slices.IndexFunc(sc.lanes, func(l lane) bool { return l.node == node && node != 0 })
}

func (sc *scene) keyLane(node int, key string) int {
	return slices.IndexFunc(sc.lanes,
		func(l lane) bool { return l.node == node && node != 0 && (l.key == key || l.key == "" || key == "") })
}

// serverLane is where a command, a change or a server's fault lands. All that an application sends beside its locks goes to its state.
func (sc *scene) serverLane(event int) int {
	if sc.Header.OfApplication() && sc.Events[event].F == history.Command && sc.key(event) == "" {
		return sc.nodeLane(history.Store)
	}
	keys := sc.keys(event)
	return sc.keyLane(sc.serverOf(event), keys[max(slices.IndexFunc(keys, sc.concerns), 0)])
}

func (sc *scene) add(it item) {
	if it.lane != none && sc.shows(it.from, it.to) {
		sc.items = append(sc.items, it)
	}
}

func (sc *scene) addSpans() {
	told := map[int]bool{}
	for _, step := range sc.steps {
		if step.event != none {
			told[int(sc.callOf[step.event])] = true
		}
	}
	delete(told, none)
	for i, o := range sc.ownerships {
		if o.last == none && o.to == sc.end {
			o.to = max(o.to, sc.to+1) // The frame may reach past the history's end.
		}
		if sc.concerns(o.key) {
			sc.add(item{ownershipItem, i, sc.keyLane(o.node, o.key), o.from, o.to, told[int(sc.callOf[o.first])]})
		}
	}
	for i, h := range sc.holds {
		if sc.concerns(h.key) {
			sc.add(item{holdItem, i, sc.clientLane(h.client), h.from, h.to, told[int(sc.callOf[h.grant])]})
		}
	}
	for i, c := range sc.calls {
		if from, to := sc.span(c); sc.isAbout(c.invoke) && !sc.isReading(c.invoke) {
			sc.add(item{callItem, i, sc.clientLane(sc.Events[c.invoke].Process), from, to, told[i]})
		}
	}
	for i, f := range sc.faults {
		sc.addFault(i, f)
	}
}

// addFault puts a fault on the lane of its client, or of its node, or else on the first.
func (sc *scene) addFault(index int, f fault) {
	d := sc.detail(f.fired)
	lane := max(sc.serverLane(f.fired), sc.nodeLane(sc.serverOf(f.fired)), 0)
	it := item{faultItem, index, lane, sc.Events[f.fired].Time, sc.end, sc.anchors[f.fired]}
	if victim(d) != "" {
		it.lane = sc.clientLane(d.Client)
	}
	if f.over != none {
		it.to = sc.Events[f.over].Time
	}
	if len(sc.lanes) > 0 {
		sc.add(it)
	}
}

func (sc *scene) addCommands() {
	vital := map[int]bool{}
	for _, step := range sc.steps {
		if step.event != none {
			vital[sc.detail(step.event).ID] = true
		}
	}
	for _, it := range sc.items {
		if it.kind == ownershipItem && it.vital {
			o := sc.ownerships[it.index]
			vital[sc.detail(o.first).ID] = true
		}
	}
	for i := range sc.Events {
		d := sc.detail(i)
		if sc.Events[i].F != history.Command || d.Position == 0 && d.Fault == "" || !sc.isAbout(i) || sc.serverLane(i) == none {
			continue
		}
		// The crowd's commands would hide the story's.
		if lane := sc.clientLane(d.Client); lane != none && sc.lanes[lane].client != "" {
			sc.add(item{commandItem, i, lane, cmp.Or(d.Sent, sc.at(i)), sc.at(i), vital[d.ID]})
		}
	}
}

// thin keeps, of the items of one kind on one lane between two steps, the first and the last few.
func (sc *scene) thin() {
	type bucket struct {
		kind             itemKind
		lane, node, step int
	}
	times, buckets := sc.times(), map[bucket][]item{}
	var order []bucket
	var kept []item
	for _, it := range sc.items {
		if it.vital {
			kept = append(kept, it)
			continue
		}
		b := bucket{kind: it.kind, lane: it.lane}
		b.step, _ = slices.BinarySearch(times, it.from)
		if it.kind == commandItem {
			b.node = sc.serverLane(it.index)
		}
		if buckets[b] == nil {
			order = append(order, b)
		}
		buckets[b] = append(buckets[b], it)
	}
	// The more buckets there are, the fewer items each may keep.
	each := min(max(100/max(len(order), 1), 1), 2)
	for _, b := range order {
		items := buckets[b]
		if len(items) > 2*each+1 {
			left := items[each : len(items)-each]
			sc.skips = append(sc.skips, skip{b.lane, len(left), b.kind, left[0].from, left[len(left)-1].to})
			items = slices.Concat(items[:each], items[len(items)-each:])
		}
		kept = append(kept, items...)
	}
	slices.SortStableFunc(kept, func(a, b item) int { return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(a.from, b.from)) })
	sc.items = kept
}

// landmarks are the times that need room between them, however close they are.
func (sc *scene) landmarks() []time.Duration {
	landmarks := append(sc.times(), sc.to)
	for _, it := range sc.items {
		if it.kind == holdItem && it.vital && it.to < sc.to {
			landmarks = append(landmarks, it.to)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(landmarks)))
}

// moments are the times that the scale must keep apart. A deadline is none: a lock promises a little less than its TTL,
// and stretching that margin would draw the key long after the lease has gone.
func (sc *scene) moments() []time.Duration {
	moments := []time.Duration{sc.from, sc.to}
	for _, it := range sc.items {
		if l := sc.lanes[it.lane]; l.client == "" && l.node == 0 && it.kind == callItem {
			continue
		}
		moments = append(moments, it.from, it.to)
	}
	return slices.DeleteFunc(moments, func(at time.Duration) bool { return at < sc.from || at > sc.to })
}

// A reading is the stock that the store had, as far as a command or a count shows.
type reading struct {
	at    time.Duration
	stock int64
}

// readings follow the stock through the whole run: by the writes that reached
// the store, or in a history without commands by counting the sales.
func (t *trace) readings() []reading {
	if t.Header.Stock == nil || len(t.Events) == 0 || t.Header.OfApplication() {
		return nil
	}
	readings := []reading{{t.Events[0].Time, *t.Header.Stock}}
	for i := range t.Events {
		e := &t.Events[i]
		switch d := t.detail(i); {
		case e.F == history.Command && d.Node == history.Store && d.Call == "write" && d.Forwarded > 0 &&
			t.fateOf(i) != lost && e.Type != history.Fail:
			readings = append(readings, reading{d.Forwarded, e.Value})
		case len(t.commands) == 0 && e.F == history.Buy && e.Type == history.OK:
			readings = append(readings, reading{e.Time, readings[len(readings)-1].stock - max(t.Header.Amount, 1)})
		}
	}
	slices.SortStableFunc(readings, func(a, b reading) int { return cmp.Compare(a.at, b.at) })
	return readings
}
