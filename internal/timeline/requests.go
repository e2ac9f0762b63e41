package timeline

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/nemesis"
	"github.com/lockrig/lockrig/workload"
)

// A Request is a call to an application, or a piece of its background work, with what its copy did for it.
type Request struct {
	*Buy
	// Name is the call's. A buy and background work have none.
	Name       string
	Background bool
	// Answer is nil if none came, or if the history has none.
	Answer *history.Answer
	// Copy is zero if none of its traffic is known.
	Copy int
	// Asks are its commands about the lock, and Work its other commands and turns. Both are in order of sending.
	Asks, Work []EventID
	// Holds are the keys that it made or took over, in order.
	Holds []*Ownership
	// Ended is when it was answered, or when background work last did anything. Done is when its work had been answered too.
	Ended, Done time.Duration
	// Blurred says that its copy served another request at the same time, so that the lists may lack something.
	Blurred bool
}

// AskedInVain reports whether a request asked for the lock and never held it.
func (r *Request) AskedInVain() bool { return r.Asks != nil && r.Holds == nil }

// Requests reads the calls of an application's history, in order of invoke. The probe's are not among them.
func (tl *Timeline) Requests() []*Request {
	var requests []*Request
	byClient := map[string][]*Request{}
	for i := range tl.Buys {
		if b, name := &tl.Buys[i], tl.Name(tl.Buys[i].Client); name != workload.Probe {
			r := tl.newRequest(b)
			requests, byClient[name] = append(requests, r), append(byClient[name], r)
		}
	}
	behind := func(id EventID) *Request {
		if d := tl.Detail(id); 0 < d.Nth && d.Nth <= len(byClient[d.Client]) {
			return byClient[d.Client][d.Nth-1]
		}
		return nil
	}
	// unplaced has the traffic that is no known request's, for each copy and at zero for all.
	unplaced := map[int][]EventID{}
	for _, id := range slices.SortedStableFunc(slices.Values(tl.Commands), tl.bySending) {
		switch r, d := behind(id), tl.Detail(id); {
		case r == nil:
			unplaced[d.Copy], unplaced[0] = append(unplaced[d.Copy], id), append(unplaced[0], id)
		case tl.Events[id].Key != "":
			r.Copy, r.Asks = d.Copy, append(r.Asks, id)
		default:
			r.Copy, r.Work = d.Copy, append(r.Work, id)
		}
	}
	ownerships := tl.Ownerships()
	for _, o := range ownerships {
		if r := behind(o.First); r != nil {
			r.Holds = append(r.Holds, o)
		}
	}
	for _, r := range requests {
		others := unplaced[r.Copy]
		first := sort.Search(len(others), func(i int) bool { return tl.Detail(others[i]).Sent >= tl.At[r.Invoke] })
		if r.Background {
			tl.frameWork(r, others[:first], ownerships)
		} else {
			r.Blurred = first < len(others) && tl.Detail(others[first]).Sent <= r.Ended
		}
		r.Done = r.Ended
		for _, id := range r.Work {
			r.Done = max(r.Done, tl.At[id])
		}
	}
	return requests
}

func (tl *Timeline) bySending(a, b EventID) int {
	return cmp.Compare(tl.Detail(a).Sent, tl.Detail(b).Sent)
}

func (tl *Timeline) newRequest(b *Buy) *Request {
	d := tl.Detail(b.Invoke)
	r := &Request{Buy: b, Copy: d.Copy, Background: d.Call == history.BackgroundCall, Ended: tl.Time(b.Reply)}
	if !r.Background {
		r.Name = d.Text
	}
	if b.Reply != None {
		r.Answer = tl.Detail(b.Reply).Answer
	}
	return r
}

// frameWork gives background work its end and its locks. A timer takes its
// lock before anything shows that it has work, and takes it again at every tick.
func (tl *Timeline) frameWork(r *Request, before []EventID, ownerships []*Ownership) {
	began := tl.At[r.Invoke]
	if len(r.Work) == 0 {
		r.Ended = tl.Time(slices.Max(append(slices.Clone(r.Asks), r.Invoke)))
		return
	}
	r.Ended = tl.At[slices.Max(r.Work)]
	r.Holds = nil
	for _, o := range ownerships {
		made := tl.Detail(o.First)
		isOwn := made.Client == tl.Name(r.Client) || made.Nth == 0 && made.Copy == r.Copy && (o.Gone >= began || tl.lapsed(o, before))
		if isOwn && made.Sent <= r.Ended {
			r.Holds = append(r.Holds, o)
		}
	}
	if after := slices.IndexFunc(r.Asks, func(id EventID) bool { return tl.Detail(id).Sent > r.Ended }); after >= 0 {
		r.Asks = r.Asks[:after+1]
	}
	if len(before) > 0 && tl.Events[before[len(before)-1]].Key != "" && !tl.isRelease(before[len(before)-1]) {
		r.Asks = slices.Insert(r.Asks, 0, before[len(before)-1])
	}
}

// lapsed reports whether a key ran out, and was the last thing that its copy asked for.
func (tl *Timeline) lapsed(o *Ownership, asks []EventID) bool {
	return o.Ended != None && tl.Detail(o.Ended).Client == "" && len(asks) > 0 && asks[len(asks)-1] == tl.CommandOf(o.First)
}

func (tl *Timeline) isRelease(command EventID) bool {
	return slices.ContainsFunc(tl.KeyChanges, func(id EventID) bool {
		return tl.Detail(id).ID == tl.Detail(command).ID && tl.Detail(id).Change == history.Deleted
	})
}

// Reading is the completion of the probe's call of that name, or None.
func (tl *Timeline) Reading(name string) EventID {
	for _, b := range slices.Backward(tl.Buys) {
		if tl.Name(b.Client) == workload.Probe && tl.Detail(b.Invoke).Text == name {
			return b.Reply
		}
	}
	return None
}

// WorkOnState is the work that may have touched the state. A worker also talks
// to its queue, so where there is a link only the turns on that count for one.
func (tl *Timeline) WorkOnState(r *Request) []EventID {
	onLink := func(id EventID) bool { return tl.Detail(id).Node == history.Store }
	linksOnly := r.Background && slices.ContainsFunc(tl.Commands, onLink)
	return slices.DeleteFunc(slices.Clone(r.Work), func(id EventID) bool { return linksOnly && !onLink(id) })
}

// WorkUnlocked counts what a request sent after it had asked for the lock, if it never got it.
func (tl *Timeline) WorkUnlocked(r *Request) (turns int) {
	if !r.AskedInVain() {
		return 0
	}
	for _, id := range tl.WorkOnState(r) {
		if d := tl.Detail(id); d.Position > 0 && d.Sent > tl.Detail(r.Asks[0]).Sent {
			turns++
		}
	}
	return turns
}

// Ownerships lists those whose beginning was seen, in order of it.
func (tl *Timeline) Ownerships() []*Ownership {
	if tl.Witness == nil {
		return nil
	}
	all := slices.DeleteFunc(slices.Concat(tl.Witness.ByKey...), func(o *Ownership) bool { return o.First == None })
	slices.SortFunc(all, func(a, b *Ownership) int { return cmp.Compare(a.First, b.First) })
	return all
}

// patientWait is longer than a connection stays open after a goodbye, and shorter than a client's timeout.
const patientWait = 200 * time.Millisecond

// Failed reports whether a command got an error, or not the answer that it waited for. A script that the
// server did not know is simply sent again, and a turn such as a database client's goodbye expects no answer.
func (tl *Timeline) Failed(command EventID) bool {
	switch e, d := &tl.Events[command], tl.Detail(command); {
	case e.Type != history.Info:
		return e.Type == history.Fail && d.Position > 0
	case d.Position == 0 && d.Nth > 0:
		return false
	case d.Node != history.Store || d.Fault != "" || e.Time-d.Sent > patientWait:
		return true
	default:
		for f := range tl.FaultsDuring(d.Sent, e.Time) {
			if f.Node == history.Store && nemesis.Kind(f.Fault).Target() == nemesis.OnLink && f.Effect != nemesis.Delays ||
				f.Effect == nemesis.KillsClient {
				return true
			}
		}
		return false
	}
}
