package timeline

import (
	"iter"
	"time"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/nemesis"
)

// A Fault is one that fired.
type Fault struct {
	*history.Detail
	// Event fired it, and Over ended it or is None.
	Event, Over EventID
	// Stop is Forever if the history does not show its end.
	Start, Stop time.Duration
	Effect      nemesis.Effect
	// takesKeys says that it may remove a lock's key or shorten its life.
	takesKeys bool
}

// A faultID pairs a fault's end with its beginning.
type faultID struct {
	kind, Client string
	number, node int
}

func (p *pairer) faultEvent(id EventID, e *history.Event) {
	d := p.Detail(id)
	key := faultID{d.Fault, d.Client, d.Number, d.Node}
	switch e.Type {
	case history.Fail:
		p.Unfired = append(p.Unfired, id)
	case history.Invoke:
		p.openFaults[key] = append(p.openFaults[key], len(p.Faults))
		traits := nemesis.Kind(d.Fault).Traits()
		p.Faults = append(p.Faults, Fault{
			Detail: d, Event: id, Over: None, Start: e.Time, Stop: Forever, Effect: traits.Effect,
			takesKeys: d.Node != history.Store && (d.LosesData || traits.LosesData),
		})
		if traits.Effect == nemesis.KillsClient && d.Client != "" {
			p.crash(p.clientID(d.Client), id)
		}
	case history.OK:
		if open := p.openFaults[key]; len(open) > 0 {
			p.endFault(open[0], id)
			p.openFaults[key] = open[1:]
		}
	}
}

func (p *pairer) endFault(i int, id EventID) { p.Faults[i].Over, p.Faults[i].Stop = id, p.At[id] }

// endFaults ends every fault that is still in force.
func (p *pairer) endFaults(id EventID) {
	for _, open := range p.openFaults {
		for _, i := range open {
			p.endFault(i, id)
		}
	}
	clear(p.openFaults)
}

func (f *Fault) hitsNode(node int) bool { return f.Node == node || f.Node == 0 }

// FaultsDuring yields the faults in force at some time in [from, to].
func (tl *Timeline) FaultsDuring(from, to time.Duration) iter.Seq[*Fault] {
	return func(yield func(*Fault) bool) {
		for i := range tl.Faults {
			f := &tl.Faults[i]
			if f.Start > to || f.Stop >= from && !yield(f) {
				return
			}
		}
	}
}

// FaultsOn yields those of FaultsDuring that come between a client and its lock.
func (tl *Timeline) FaultsOn(who ClientID, from, to time.Duration) iter.Seq[*Fault] {
	return func(yield func(*Fault) bool) {
		for f := range tl.FaultsDuring(from, to) {
			if f.Node != history.Store && f.Effect != nemesis.MovesClock && (f.Client == "" || tl.Reaches(f.Client, who)) && !yield(f) {
				return
			}
		}
	}
}

// FirstFaultOn is the event of the first of FaultsOn, or None.
func (tl *Timeline) FirstFaultOn(who ClientID, from, to time.Duration) EventID {
	for f := range tl.FaultsOn(who, from, to) {
		return f.Event
	}
	return None
}

// DataLoss is the first fault that may have taken keys from a node in
// [from, to], or nil. Node zero is any node.
func (tl *Timeline) DataLoss(node int, from, to time.Duration) *Fault {
	for f := range tl.FaultsDuring(from, to) {
		if f.takesKeys && (node == 0 || f.hitsNode(node)) {
			return f
		}
	}
	return nil
}

// failedOver reports whether a replica had taken a node's place by the given time.
func (tl *Timeline) failedOver(node int, by time.Duration) bool {
	for f := range tl.FaultsDuring(LongAgo, by) {
		if f.Effect == nemesis.ReplacesServer && f.hitsNode(node) {
			return true
		}
	}
	return false
}

// FaultOnCommand is the fault that fired on the command behind an event, or None.
func (tl *Timeline) FaultOnCommand(id EventID) EventID {
	if id == None || tl.Detail(id).ID == 0 {
		return None
	}
	for _, f := range tl.Faults {
		if f.ID == tl.Detail(id).ID {
			return f.Event
		}
	}
	return None
}
