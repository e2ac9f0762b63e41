package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/plain"
)

func (p *painter) period(from, to time.Duration) string {
	return fmt.Sprintf("%s to %s (%s)", p.clock.read(from), p.clock.read(to), briefly(to-from))
}

func (p *painter) paintOwnership(it item) {
	o, top := p.ownerships[it.index], p.Lanes[it.lane].Top
	ending := ""
	if o.inferred {
		ending = "no witness saw this: the replies show it"
	} else if o.last != none {
		ending = "then " + plain.Text(string(p.detail(o.last).Change)) + after(" by ", p.who(p.detail(o.last).Client))
	}
	tip := join("\n", p.who(o.client)+" owns "+shorten(cmp.Or(p.detail(o.first).RedisKey, o.key), messageWidth),
		p.period(o.from, o.to), ending)
	b := p.box(it.from, it.to, top+barOffset, barHeight, "key "+p.colour(o.client), tip)
	p.Boxes[len(p.Boxes)-1].owner = o.client
	wordings := []string{p.who(o.client) + "'s key", p.who(o.client)}
	if key := p.lanes[it.lane].key; key != "" {
		wordings = slices.Insert(wordings, 0, wordings[0]+" "+shorten(key, keyWidth))
	}
	p.label(b.X, b.Width, b.Y+14, "on-key follows", wordings...)
}

func (p *painter) paintHold(it item) {
	h, y := p.holds[it.index], p.Lanes[it.lane].Top+barOffset
	promise, colour := "with no deadline", p.colour(h.client)
	if h.deadline != forever {
		promise = "promised until " + p.clock.read(h.deadline)
	}
	tip := join("\n", p.who(h.client)+" believes that it holds the lock", p.period(h.from, h.to), promise)
	if h.inner {
		p.box(h.from, h.to, y+barHeight-4, 4, "hold "+colour,
			join("\n", p.who(h.client)+" has re-entered", p.period(h.from, h.to), promise))
		return
	}
	if h.from < h.deadline {
		b := p.box(h.from, min(h.to, h.deadline), y, barHeight, "hold "+colour, tip)
		holds, brief := join(" ", p.holdWords(h), p.lockWords(h.key)), p.holdWords(h)
		if grant := &p.Events[h.grant]; grant.HasFence {
			holds, brief = fmt.Sprint(holds, " with token ", grant.Fence), fmt.Sprint("token ", grant.Fence)
		}
		p.label(b.X, b.Width, y+14, "on-hold follows", holds+", "+promise, holds, brief)
	}
	if h.deadline < min(h.to, p.to) {
		b := p.box(max(h.from, h.deadline), h.to, y, barHeight, "overdue "+colour, tip)
		p.label(b.X, b.Width, y+14, "on-hold halo follows", "still holds, past its lease", "past its lease")
	}
	if h.abandoned && h.to < min(h.deadline, p.to) {
		p.Lines = append(p.Lines, stroke{p.x(h.to), p.x(h.deadline), y + barHeight/2, y + barHeight/2, "promise " + colour, promise})
	}
	if h.deadline >= p.from && h.deadline <= p.to && (h.deadline <= h.to || h.abandoned) {
		x := p.x(h.deadline)
		p.Lines = append(p.Lines, stroke{x, x, y + barHeight + 2, y - 2, "deadline", p.who(h.client) + " is " + promise})
	}
}

func (p *painter) paintCall(it item) {
	c, y := p.calls[it.index], p.Lanes[it.lane].Top+callOffset
	invoke := &p.Events[c.invoke]
	outcome, class, sign, problem := "never returned", "unknown", " ?", ""
	if c.done != none {
		problem = shorten(p.Events[c.done].Error, messageWidth)
		switch p.Events[c.done].Type {
		case history.OK:
			outcome, class, sign = "ok", "ok", ""
		case history.Fail:
			outcome, class, sign = "refused", "refused", " ✕"
		default:
			outcome = "outcome unknown"
		}
	}
	op := cmp.Or(callName(invoke.F), name(p.detail(c.invoke).Text))
	if _, isWork := p.workEnds[c.invoke]; isWork {
		op, outcome, class, sign = "work", "up to its last request", "ok", ""
	} else if c.done != none && p.detail(c.done).Answer != nil {
		outcome = answerWords(*p.detail(c.done).Answer)
	}
	tip := join("\n", fmt.Sprintf("%s: %s, %s", p.who(invoke.Process), op, outcome), p.period(it.from, it.to), problem)
	if invoke.F == history.Buy && !p.Header.OfApplication() && len(p.holds)+len(p.commands) > 0 {
		// A buy encloses its other calls, so it goes under their labels.
		p.box(it.from, it.to, y+18, 1, "call buy", tip)
		return
	}
	b := p.box(it.from, it.to, y, callHeight, "call "+class, tip)
	p.label(b.X, 1, y+15, "note halo", op+sign, strings.TrimSpace(sign))
}

func (p *painter) paintCommand(it item) {
	e, d := &p.Events[it.index], p.detail(it.index)
	target := p.Lanes[p.serverLane(it.index)]
	sender := p.Lanes[it.lane].Top + callOffset + callHeight
	s := stroke{X1: p.x(it.from), X2: p.x(it.to), Y1: sender, Y2: target.Top + barOffset - 1, Class: "command"}
	outcome := "→ " + shorten(d.Reply, messageWidth)
	switch {
	case p.fateOf(it.index) == lost:
		outcome, s.Class, s.Y2 = "never arrived", "command dropped", target.Top-6
	case p.fateOf(it.index) == uncertain:
		outcome, s.Class, s.Y2 = "never answered, and may not have arrived", "command uncertain", target.Top
	case e.Type == history.Info:
		outcome += " (the client never got this)"
	}
	switch {
	case slices.ContainsFunc(p.steps, func(s step) bool { return s.cause && s.event != none && p.detail(s.event).ID == d.ID }):
		s.Class += " guilty"
	case d.Fault != "":
		s.Class += " hit"
	case !it.vital:
		s.Class += " minor"
	}
	s.Tip = join("\n", p.who(d.Client)+" to "+target.Name+": "+shorten(d.Text, 2*messageWidth), outcome,
		p.period(it.from, it.to), after("fault: ", name(d.Fault)))
	p.Lines = append(p.Lines, s)
	if it.to <= p.to && p.fateOf(it.index) == arrived {
		wordings := []string{commandName(d.Text)}
		if replicas, waited := p.replicasOf(it.index); waited {
			wordings = []string{"WAIT → " + name(replicas), "WAIT"}
		} else if d.Node == history.Store && e.Type == history.Fail {
			wordings = []string{"turned away", "✕"}
		} else if d.Node == history.Store && p.Header.OfApplication() {
			wordings = []string{name(d.Text)}
		}
		p.label(s.X2, 1, target.Top+11, "note verb halo", wordings...)
	}
}

func (p *painter) paintFault(it item) {
	d, lane := p.detail(p.faults[it.index].fired), p.Lanes[it.lane]
	// A fault on several nodes of one client is one band.
	if i := slices.IndexFunc(p.items, func(other item) bool {
		return other.kind == faultItem && other.lane == it.lane && other.to >= it.from &&
			p.detail(p.faults[other.index].fired).Number == d.Number
	}); p.items[i].index != it.index {
		return
	}
	words := shorten(cmp.Or(d.Text, d.Fault), messageWidth)
	b := p.box(it.from, it.to, lane.Top+1, 13, "fault", join("\n", "fault: "+words, p.period(it.from, it.to)))
	p.Boxes = slices.Insert(p.Boxes, 0, box{X: b.X, Width: b.Width, Y: lane.Top + 1, Height: lane.Height - 1, Class: "fault-shade"})
	// The label of a short fault stands beside its band, and that of a long one stays on it.
	class, room := "on-fault", share(1)
	if b.Width > 0.1 {
		class, room = "on-fault follows", b.Width
	}
	p.label(b.X, room, lane.Top+11, class, "fault: "+words, name(d.Fault), "!")
}

func (p *painter) paintSkips() {
	for _, s := range p.skips {
		offset, noun := callOffset+callHeight/2, "more call"
		switch s.kind {
		case holdItem, ownershipItem:
			offset, noun = barOffset+barHeight/2, "more hold"
		case commandItem, faultItem:
			continue
		}
		y := p.Lanes[s.lane].Top + offset
		p.Lines = append(p.Lines,
			stroke{p.x(s.from), p.x(s.to), y, y, "skip", count(s.count, noun) + ", not drawn\n" + p.period(s.from, s.to)})
		if s.kind == callItem {
			y += 18
		}
		p.label(p.x(s.from), 1, y-5, "note halo", count(s.count, noun), "+"+number(s.count))
	}
}

func (p *painter) paintStock() {
	lane, readings := p.nodeLane(history.Store), p.readings()
	if lane == none || len(readings) == 0 {
		return
	}
	first := max(slices.IndexFunc(append(readings, reading{at: forever}), func(r reading) bool { return r.at > p.from })-1, 0)
	readings = sample(slices.DeleteFunc(readings[first:], func(r reading) bool { return r.at > p.to }), 100)
	low, high := stockRange(readings)
	y := func(r reading) int {
		return p.Lanes[lane].Top + 32 + int(30*float64(high-r.stock)/float64(max(high-low, 1)))
	}
	for i, r := range readings {
		from, to := p.x(r.at), share(1)
		if i < len(readings)-1 {
			to = p.x(readings[i+1].at)
			p.Lines = append(p.Lines, stroke{to, to, y(r), y(readings[i+1]), "stock", ""})
		}
		left := strconv.FormatInt(r.stock, 10)
		p.Lines = append(p.Lines, stroke{from, to, y(r), y(r), "stock", left + " left"})
		p.label(from, to-from, y(r)-5, "stock halo follows", left+" left", left)
	}
}
