package embedded

import (
	"cmp"
	"container/heap"
	"math"
	"time"
)

// Deadlines are Unix milliseconds, and have passed once the clock is beyond them.
const never int64 = math.MaxInt64

// longest caps spans of time, in milliseconds, well within what a Duration holds.
const longest = 100 * 365 * 24 * 3600 * 1000

// An alarm is the deadline of a key or, if waiter is set, of a blocked command.
type alarm struct {
	deadline int64
	key      key
	waiter   *Conn
	order    int // breaks ties
	index    int
}

// alarms keeps all deadlines behind one timer.
type alarms struct {
	queue    alarmQueue
	added    int
	armed    bool
	armedFor int64
	timers   int         // counts timers, so that a superseded one knows it
	timer    *time.Timer // the latest, if it is ours to stop
}

func (a *alarms) add(al *alarm) *alarm {
	a.added++
	al.order = a.added
	heap.Push(&a.queue, al)
	return al
}

func (a *alarms) move(al *alarm, deadline int64) {
	al.deadline = deadline
	heap.Fix(&a.queue, al.index)
}

func (a *alarms) cancel(al *alarm) { heap.Remove(&a.queue, al.index) }

func (a *alarms) stopTimer() {
	if a.timer != nil {
		a.timer.Stop()
	}
}

// tick reads the clock and acts on the deadlines that have passed.
func (s *Server) tick() {
	s.now = time.Now()
	s.store.redis.SetTime(s.now)
	for len(s.alarms.queue) > 0 && s.alarms.queue[0].deadline < s.now.UnixMilli() {
		if due := s.alarms.queue[0]; due.waiter != nil {
			due.waiter.resume(due.waiter.blocked.onTimeout)
		} else {
			s.expire(due.key)
		}
	}
}

// armTimer makes sure that the server wakes for the earliest deadline. A timer
// that has become too early is left to run: locks mostly go before they expire.
func (s *Server) armTimer() {
	a := &s.alarms
	if len(a.queue) == 0 || a.armed && a.armedFor <= a.queue[0].deadline {
		return
	}
	a.armed, a.armedFor = true, a.queue[0].deadline
	a.timers++
	timer := a.timers
	wake := func() { s.wake(timer) }
	delay := time.UnixMilli(min(a.armedFor, s.now.UnixMilli()+longest) + 1).Sub(s.now)
	if s.options.After != nil {
		s.options.After(delay, wake)
		return
	}
	a.stopTimer()
	a.timer = time.AfterFunc(delay, wake)
}

func (s *Server) wake(timer int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed || timer != s.alarms.timers {
		return
	}
	s.alarms.armed = false
	s.tick()
	s.settle()
}

// alarmQueue implements heap.Interface.
type alarmQueue []*alarm

func (q alarmQueue) Len() int { return len(q) }

func (q alarmQueue) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(q[i].deadline, q[j].deadline), q[i].order-q[j].order) < 0
}

func (q alarmQueue) Swap(i, j int) {
	q[i], q[j] = q[j], q[i]
	q[i].index, q[j].index = i, j
}

func (q *alarmQueue) Push(x any) {
	al := x.(*alarm)
	al.index = len(*q)
	*q = append(*q, al)
}

func (q *alarmQueue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}
