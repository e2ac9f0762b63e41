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

// A picture is a scene as shapes, which the page draws in SVG and a terminal in characters.
// Its x coordinates are shares of the
// width, so the page zooms by making it wider, and text keeps its size.
type picture struct {
	// Floor is where the lanes end and the axis begins.
	Height, Floor int
	Lanes         []pictureLane
	Boxes         []box
	Lines         []stroke
	Labels        []label
	Badges        []badge
	Legend        []legendEntry
	// Caption says what the axis means, and what is not drawn.
	Caption string
}

// A share is a part of a picture's width.
type share float64

func (s share) String() string { return strconv.FormatFloat(100*float64(s), 'f', 2, 64) + "%" }

type pictureLane struct {
	// Full is a client's whole name.
	Name, Full, Role, Class string
	Top, Height             int
}

func (l pictureLane) Middle() int { return l.Top + l.Height/2 }

// Every shape has a Class that the style sheet knows, and a Tip for the reader who points at it.
type box struct {
	X, Width   share
	Y, Height  int
	Class, Tip string
	// owner is the client whose key it is.
	owner string
}

type stroke struct {
	X1, X2     share
	Y1, Y2     int
	Class, Tip string
}

// A label shows the first of its wordings that fits in its Room. With the class
// "follows" that room is its bar, along which it slides to stay in view.
type label struct {
	X, Room  share
	Y        int
	Class    string
	wordings []string
	Text     string
}

// Wordings are on a line each.
func (l label) Wordings() string { return strings.Join(l.wordings, "\n") }

// A badge is the number of a step, above the lanes, with a dot on the lane of who took it.
type badge struct {
	X              share
	Y, Dot, Number int
	Class, Tip     string
}

type legendEntry struct{ Class, Meaning string }

// The vertical layout, in pixels. Offsets are from the top of a lane.
const (
	rulerHeight  = 62
	axisHeight   = 40
	clientHeight = 62
	nodeHeight   = 44
	storeHeight  = 70
	barOffset    = 17
	barHeight    = 20
	callOffset   = 41
	callHeight   = 5
	// letterWidth is a generous guess, for a picture that no script will measure.
	letterWidth = 6.4
)

// A painter turns a scene into a picture.
type painter struct {
	*scene
	picture
	// width is the number of pixels that the picture is expected to have.
	width float64
}

// picture is nil for a story that has nothing to draw.
func (s *story) picture(width float64) *painter {
	p := &painter{scene: s.scene(), width: width}
	if len(p.lanes) == 0 {
		return nil
	}
	p.stackLanes()
	p.paintAxis()
	p.paintOverlap()
	for _, it := range p.items {
		map[itemKind]func(item){
			ownershipItem: p.paintOwnership, holdItem: p.paintHold, callItem: p.paintCall,
			commandItem: p.paintCommand, faultItem: p.paintFault,
		}[it.kind](it)
	}
	p.paintSkips()
	p.paintStock()
	p.paintState()
	p.paintSteps()
	p.fitLabels()
	p.explain()
	return p
}

// x keeps a margin for the badges at both ends, into which whatever goes on beyond the scene runs.
func (p *painter) x(at time.Duration) share {
	switch {
	case at < p.from:
		return 0
	case at > p.to:
		return 1
	}
	return share(0.015 + 0.955*p.scale.position(at))
}

func (p *painter) box(from, to time.Duration, y, height int, class, tip string) box {
	b := box{X: p.x(from), Width: max(p.x(to)-p.x(from), 0.002), Y: y, Height: height, Class: class, Tip: tip}
	p.Boxes = append(p.Boxes, b)
	return b
}

func (p *painter) label(x, room share, y int, class string, wordings ...string) {
	p.Labels = append(p.Labels, label{X: x, Room: room, Y: y, Class: class, wordings: wordings})
}

// colour is the class of a client's colour. Its name always stands beside it.
func (p *painter) colour(client string) string {
	if lane := p.clientLane(client); lane != none && p.lanes[lane].client != "" {
		return "c" + strconv.Itoa(lane)
	}
	return "crowd"
}

func (p *painter) stackLanes() {
	p.Floor = rulerHeight
	for _, l := range p.lanes {
		drawn := pictureLane{
			Name: p.labelWithin(l, 10), Full: shorten(l.client+l.key, messageWidth),
			Role: "believes", Class: p.colour(l.client), Top: p.Floor, Height: clientHeight,
		}
		if l.label == "" || l.client != "" {
			drawn.Name = p.labelWithin(l, 8) // All of it has to show on a phone, since its end may be what differs.
		}
		switch {
		case l.node == 0 && l.client == "":
			drawn.Name, drawn.Role = l.label, "clients"
		case l.node == 0 && p.actor(l.client) != l.client:
			drawn.Role = "worker"
		case l.node == 0 && len(p.holds) == 0:
			drawn.Role = "client"
		case l.node == history.Store && (p.Header.OfApplication() || p.Header.Stock == nil):
			drawn.Role, drawn.Class, drawn.Height = "the data", "server", nodeHeight
		case l.node == history.Store:
			drawn.Role, drawn.Class, drawn.Height = "stock", "server", storeHeight
		case l.node != 0:
			drawn.Role, drawn.Class, drawn.Height = "real owner", "server", nodeHeight
			if len(p.changes) == 0 || p.Header.SeveralHolders() {
				drawn.Role = "not watched"
			} else if l.node == replicaNode && p.pair.promoted != forever {
				drawn.Role = "promoted"
			}
		}
		p.Lanes = append(p.Lanes, drawn)
		p.Floor += drawn.Height
	}
	p.Height = p.Floor + axisHeight
}

func (p *painter) paintAxis() {
	for _, l := range p.scale.lulls() {
		middle, room := (p.x(l.from)+p.x(l.to))/2, p.x(l.to)-p.x(l.from)
		p.Lines = append(p.Lines,
			stroke{p.x(l.from), p.x(l.to), p.Floor + 22, p.Floor + 22, "lull", plain.Duration(l.to-l.from) + ", squeezed"})
		p.label(middle, room+0.03, p.Floor+35, "lull centred", plain.Duration(l.to-l.from)+" squeezed", plain.Duration(l.to-l.from))
	}
	p.paintTicks()
}

// paintTicks writes the times of the steps, from the left, where they have room.
func (p *painter) paintTicks() {
	free := share(0)
	for _, at := range slices.Compact(p.times()) {
		text, room := p.clock.read(at), share(0)
		if p.x(at) >= free {
			room, free = 1, p.x(at)+share((letterWidth*float64(len(text))+6)/p.width)
		}
		p.label(p.x(at), room, p.Floor+14, "tick", text)
	}
}

// paintOverlap shades the times at which two clients both had the lock.
func (p *painter) paintOverlap() {
	holds := slices.DeleteFunc(slices.Clone(p.items), func(it item) bool { return it.kind != holdItem || !it.vital })
	for i, a := range holds {
		for _, b := range holds[i+1:] {
			first, second := &p.holds[a.index], &p.holds[b.index]
			to, both := p.overlap(first, second)
			if !both || a.lane == b.lane {
				continue
			}
			tip := fmt.Sprintf("%s and %s both hold the lock, for %s", p.who(first.client), p.who(second.client), briefly(to-b.from))
			if first.end < second.grant {
				tip = fmt.Sprintf("%s holds the lock while it is still promised to %s", p.who(second.client), p.who(first.client))
			}
			if p.Header.Permits > 1 && !p.Header.ReadWrite {
				tip = fmt.Sprintf("%s is one holder more than the %d permits allow", p.who(second.client), p.Header.Permits)
			}
			upper, lower := p.Lanes[min(a.lane, b.lane)], p.Lanes[max(a.lane, b.lane)]
			p.box(b.from, to, upper.Top+3, lower.Top+lower.Height-upper.Top-6, "overlap", tip)
		}
	}
}

func (p *painter) paintSteps() {
	for i, step := range p.steps {
		b := badge{X: p.x(step.at), Y: rulerHeight - 13, Number: i + 1, Class: step.class(), Dot: rulerHeight}
		b.Tip = join("\n", join(" ", p.subject(step), p.predicate(step)), p.remark(step))
		if i > 0 && p.Badges[i-1].Y == b.Y && float64(b.X-p.Badges[i-1].X)*p.width < 20 {
			b.Y -= 19
		}
		if lane := p.laneOf(step); lane != none {
			b.Dot = p.Lanes[lane].Top + barOffset + barHeight
		}
		p.Badges = append(p.Badges, b)
		if step.harm {
			text := name(p.harm)
			half := share(0.6 * letterWidth * float64(len(text)) / p.width)
			p.label(min(max(b.X, half), 1-half), 1, 15, "anomaly centred", text)
		}
	}
}

// laneOf is where a step took effect.
func (p *painter) laneOf(step step) int {
	if p.isReading(step.event) {
		return p.nodeLane(history.Store)
	}
	if step.event != none && (len(step.nodes) > 0 && step.client == "" || p.Events[step.event].F == history.KeyChange) {
		return p.serverLane(step.event)
	}
	if step.client == "" {
		return none
	}
	return p.clientLane(step.client)
}

func (s step) class() string {
	switch {
	case s.harm:
		return "harm"
	case s.cause:
		return "cause"
	case s.fault != "":
		return "faulted"
	}
	return "plain"
}

// fitLabels leaves each label the room up to the next one in its row, and picks its wording.
func (p *painter) fitLabels() {
	slices.SortStableFunc(p.Labels, func(a, b label) int { return cmp.Or(cmp.Compare(a.Y, b.Y), cmp.Compare(a.X, b.X)) })
	for i := range p.Labels {
		l := &p.Labels[i]
		switch {
		case l.Class == "tick", strings.Contains(l.Class, "anomaly"), strings.HasPrefix(l.Class, "state"):
		case i+1 < len(p.Labels) && p.Labels[i+1].Y == l.Y:
			l.Room = min(l.Room, p.Labels[i+1].X-l.X)
		default:
			l.Room = min(l.Room, 1-l.X)
		}
		for _, wording := range slices.Backward(l.wordings) {
			if letterWidth*float64(cells.StringWidth(wording))+4 <= float64(l.Room)*p.width {
				l.Text = wording
			}
		}
	}
}

var legend = []legendEntry{
	{"hold", "believes it holds"}, {"overdue", "past its lease"}, {"deadline", "promised deadline"}, {"key", "really owns the key"},
	{"overlap", "two holders"}, {"call", "call"}, {"command", "command"}, {"fault", "fault"},
}

func (p *painter) explain() {
	drawn := map[string]bool{}
	for _, b := range p.Boxes {
		drawn[strings.Fields(b.Class)[0]] = true
	}
	for _, s := range p.Lines {
		drawn[strings.Fields(s.Class)[0]] = true
	}
	p.Legend = slices.DeleteFunc(slices.Clone(legend), func(e legendEntry) bool { return !drawn[e.Class] })
	if at := slices.IndexFunc(p.Legend, func(e legendEntry) bool { return e.Class == "overlap" }); at >= 0 && p.Header.SeveralHolders() {
		p.Legend[at] = legendEntry{"overlap", "one holder too many"}
	}
	p.Caption = "Seconds from the first step, not to scale: long waits are squeezed and short races stretched."
	shown := 0
	for _, it := range p.items {
		if it.kind == callItem {
			shown++
		}
	}
	if shown < len(p.calls) && (len(p.skips) > 0 || len(p.calls) >= 100) {
		p.Caption += fmt.Sprintf(" This window draws %s from a history of %s.", count(shown, "call"), count(len(p.Events), "event"))
	}
}
