package timeline

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/nemesis"
)

// A Request is a buy from an application, with what its copy did for it.
type Request struct {
	*Buy
	// Copy is zero if none of its traffic is known.
	Copy int
	// Asks are its commands about the lock, and Work its other commands and turns. Both are in order of sending.
	Asks, Work []EventID
	// Holds are the keys that it made or took over, in order.
	Holds []*Ownership
	// Blurred says that its copy served another request at the same time, so that the lists may lack something.
	Blurred bool
}

// Requests reads the buys of an application's history. They are in the order of Buys.
func (tl *Timeline) Requests() []Request {
	requests, byClient := make([]Request, len(tl.Buys)), map[string][]*Request{}
	for i := range tl.Buys {
		requests[i].Buy = &tl.Buys[i]
		name := tl.Name(tl.Buys[i].Client)
		byClient[name] = append(byClient[name], &requests[i])
	}
	behind := func(id EventID) *Request {
		if d := tl.Detail(id); 0 < d.Nth && d.Nth <= len(byClient[d.Client]) {
			return byClient[d.Client][d.Nth-1]
		}
		return nil
	}
	// unplaced has the times of the traffic that is no known request's, for each copy and at zero for all.
	unplaced := map[int][]time.Duration{}
	for _, id := range slices.SortedStableFunc(slices.Values(tl.Commands), func(a, b EventID) int { return cmp.Compare(tl.Detail(a).Sent, tl.Detail(b).Sent) }) {
		switch r, d := behind(id), tl.Detail(id); {
		case r == nil:
			unplaced[d.Copy], unplaced[0] = append(unplaced[d.Copy], d.Sent), append(unplaced[0], d.Sent)
		case tl.Events[id].Key != "":
			r.Copy, r.Asks = d.Copy, append(r.Asks, id)
		default:
			r.Copy, r.Work = d.Copy, append(r.Work, id)
		}
	}
	for _, o := range tl.Ownerships() {
		if r := behind(o.First); r != nil {
			r.Holds = append(r.Holds, o)
		}
	}
	for i := range requests {
		r := &requests[i]
		times := unplaced[r.Copy]
		first := sort.Search(len(times), func(i int) bool { return times[i] >= tl.At[r.Invoke] })
		r.Blurred = first < len(times) && times[first] <= tl.Time(r.Reply)
	}
	return requests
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
	case d.Node != history.Store || d.Fault != "" || e.Time-d.Sent > patientWait:
		return true
	default:
		for f := range tl.FaultsDuring(d.Sent, e.Time) {
			if f.Node == history.Store && nemesis.Kind(f.Fault).Target() == nemesis.OnLink && f.Effect != nemesis.Delays || f.Effect == nemesis.KillsClient {
				return true
			}
		}
		return false
	}
}
