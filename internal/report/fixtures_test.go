package report

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/result"
)

const (
	us = time.Microsecond
	ms = time.Millisecond
)

// A recorder builds a history as the harness would record it.
type recorder struct {
	history.History
	now time.Duration
	ids int
}

func (r *recorder) add(e history.Event) int {
	r.now += 20 * us
	e.Time = r.now
	if e.Key == "" && e.F != history.Stock {
		e.Key = "tickets"
	}
	r.Events = append(r.Events, e)
	return len(r.Events) - 1
}

func (r *recorder) call(client string, op history.Op, typ history.Type) int {
	return r.add(history.Event{Process: client, F: op, Type: typ})
}

func (r *recorder) harness(op history.Op, typ history.Type, d history.Detail) int {
	return r.add(history.Event{Process: history.Nemesis, F: op, Type: typ, Detail: &d})
}

// send begins a command, which land finishes.
func (r *recorder) send(client, call string, position int, text string) history.Detail {
	r.ids++
	r.now += 20 * us
	return history.Detail{ID: r.ids, Client: client, Node: 1, Call: call, Nth: 1, Position: position, Text: text, Sent: r.now}
}

func (r *recorder) land(d history.Detail, reply string) history.Detail {
	r.now += 20 * us
	d.Forwarded, d.Reply = r.now, reply
	r.harness(history.Command, history.OK, d)
	return d
}

func (r *recorder) change(d history.Detail, what history.Change) int {
	d.RedisKey, d.Change = "tickets", what
	event := r.harness(history.KeyChange, history.Info, d)
	if what == history.Created || what == history.Retimed {
		r.Events[event].TTL = r.Header.TTL
	}
	return event
}

// acquire is a successful one, whose key change is recorded after it returns.
func (r *recorder) acquire(client string) int {
	r.call(client, history.Acquire, history.Invoke)
	set := r.land(r.send(client, "acquire", 1, "SET tickets token NX PX 30000"), "OK")
	granted := r.call(client, history.Acquire, history.OK)
	r.change(set, history.Created)
	return granted
}

func (r *recorder) refuse(client string) {
	r.call(client, history.Acquire, history.Invoke)
	r.land(r.send(client, "acquire", 1, "SET tickets token NX PX 30000"), "(nil)")
	r.call(client, history.Acquire, history.Fail)
}

func (r *recorder) release(client string) {
	r.call(client, history.Release, history.Invoke)
	script := r.land(r.send(client, "release", 1, "EVALSHA 1f2e 1 tickets token"), "1")
	r.call(client, history.Release, history.OK)
	r.change(script, history.Deleted)
}

func (r *recorder) store(client, call string, stock int64) {
	d := r.send(client, call, 1, "GET stock")
	d.Node = history.Store
	r.land(d, "OK")
	r.Events[len(r.Events)-1].Value = stock
}

// releaseRace is GET then DEL with a 30 s lease: the DEL is held until a rival has the key.
func releaseRace(a, b string) result.Finding {
	r := recorder{History: history.History{Header: history.Header{TTL: 30 * time.Second, KeysPerNode: 1}}}
	r.acquire(a)
	r.now += time.Second
	r.call(a, history.Release, history.Invoke)
	r.land(r.send(a, "release", 1, "GET tickets"), "token")
	del := r.send(a, "release", 2, "DEL tickets")
	del.Fault, del.Number = "hold-request", 1
	held := history.Detail{ID: del.ID, Client: a, Node: 1, Fault: del.Fault, Number: 1, Text: "request held"}
	r.harness(history.Fault, history.Invoke, held)
	for range 200 {
		r.now += 100 * ms
		r.refuse(b)
	}
	r.now = 30*time.Second + 2*ms
	r.change(history.Detail{Node: 1}, history.Expired)
	granted := r.acquire(b)
	r.harness(history.Fault, history.OK, held)
	del = r.land(del, "1")
	r.call(a, history.Release, history.OK)
	deleted := r.change(del, history.Deleted)
	r.now += ms
	r.release(b)
	return result.Finding{
		Finding: checker.Finding{
			Anomaly: checker.WrongOwnerDelete, Severity: checker.Violation, Summary: a + " deleted " + b + "'s key",
			Cause: "the owner check and the delete are two commands", Fix: "do both in one script", Key: "tickets",
			Clients: []string{b, a}, At: r.Events[deleted].Time, Count: 1, Evidence: []int{granted, deleted}, Culprit: deleted,
		},
		History: &r.History, Replay: "lockrig run release-race",
	}
}

// flashSale has so many buyers try once for a stock of 100. One in fifty gets the lock.
func flashSale(buyers int) *history.History {
	stock := int64(100)
	left := stock
	r := recorder{History: history.History{Header: history.Header{TTL: time.Second, KeysPerNode: 1, Stock: &stock}}}
	for n := 0; n < buyers; n += 50 {
		winner := fmt.Sprint("c", n)
		r.call(winner, history.Buy, history.Invoke)
		r.acquire(winner)
		r.store(winner, "read", left)
		for loser := n + 1; loser < n+50; loser++ {
			r.refuse(fmt.Sprint("c", loser))
		}
		outcome := history.Fail
		if left > 0 {
			left, outcome = left-1, history.OK
			r.store(winner, "write", left)
		}
		r.release(winner)
		r.call(winner, history.Buy, outcome)
	}
	return &r.History
}

func failed(findings ...result.Finding) result.Result {
	return result.Result{Verdict: checker.Fail, FailOn: checker.Violation, Lock: "flawed/get-then-del", Runs: 1, Findings: findings}
}

// searchResult is verify's answer, with many triggers of a violation and of a limit, and one accepted.
func searchResult() result.Result {
	r := failed()
	r.Runs = 1412
	r.Tried = &result.Tried{
		Elapsed: 3 * time.Second, SweepComplete: true, Skipped: []string{"failover needs real Redis"},
		Stages: []result.Stage{{Name: "single faults", Engine: "sim", TTL: time.Second, Runs: 412, Planned: 412}, {Name: "pairs", Engine: "sim", TTL: time.Second, Runs: 1000, Planned: 9000}},
		Faults: map[string]int{"hold-request": 900, "pause": 77},
	}
	race := releaseRace("A", "B")
	for n := range 30 {
		f := race
		f.Trigger, f.Repeated, f.Replays, f.RepeatedOn = fmt.Sprint("hold-request@release", n), 5, 5, "Redis 7.0.15"
		f.Accepted = n == 1
		if n%2 == 0 {
			f.Anomaly, f.Severity, f.CauseID, f.Fix = checker.DoubleHolder, checker.Limit, "overrun", "use fencing tokens"
		}
		r.Findings = append(r.Findings, f)
	}
	return r
}

func ttlResult() result.Result {
	return result.Result{Verdict: checker.Pass, Lock: "reference", Runs: 80, TTLs: []result.TTLRow{
		{TTL: 100 * ms, Runs: 20, Holds: 400, Overlaps: 170, Crashes: 9, MeanStall: 61 * ms, MaxStall: 99 * ms},
		{TTL: 500 * ms, Runs: 20, Holds: 400, Overlaps: 31, Crashes: 9, MeanStall: 410 * ms, MaxStall: 498 * ms},
		{TTL: 2 * time.Second, Runs: 20, Holds: 400, Overlaps: 2, Crashes: 9, MeanStall: 1900 * ms, MaxStall: 1998 * ms},
		{TTL: 10 * time.Second, Runs: 20, Holds: 400, Crashes: 9, MeanStall: 9900 * ms, MaxStall: 9998 * ms},
	}}
}

func written(t testing.TB, write func(io.Writer) error) string {
	t.Helper()
	var out strings.Builder
	require.NoError(t, write(&out))
	return out.String()
}

func text(t testing.TB, r result.Result, style Style) string {
	t.Helper()
	return written(t, func(w io.Writer) error { return Text(w, r, style) })
}
