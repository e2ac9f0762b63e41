package checker

import (
	"context"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockrig/lockrig/history"
)

// An appTale writes a small history of an application, one event every 10 ms. A, A2 and W1 are in copy 1, and the others in copy 2.
type appTale struct {
	history.History
	nth, sent map[string]int
	open      map[string]history.Event
	commands  int
}

func copyOfActor(name string) int {
	if name[0] == 'A' || name == "W1" {
		return 1
	}
	return 2
}

func (t *appTale) now() time.Duration { return time.Duration(len(t.Events)+1) * 10 * time.Millisecond }

func (t *appTale) add(e history.Event) {
	if e.Time = t.now(); e.Process == "" {
		e.Process = history.Nemesis
	}
	t.Events = append(t.Events, e)
}

func (t *appTale) begin(who string, f history.Op, order string, d history.Detail) {
	d.Copy = copyOfActor(who)
	t.nth[who]++
	t.open[who] = history.Event{Process: who, Type: history.Invoke, F: f, Order: order, Detail: &d}
	t.add(t.open[who])
}

func (t *appTale) end(who string, outcome history.Type, why string, answer *history.Answer) {
	e := t.open[who]
	e.Type, e.Error, e.Detail = outcome, why, new(*e.Detail)
	e.Detail.Answer = answer
	t.add(e)
}

func (t *appTale) send(who, key, text string, outcome history.Type, fault string) history.Detail {
	t.commands, t.sent[who] = t.commands+1, t.sent[who]+1
	d := history.Detail{
		ID: t.commands, Client: who, Copy: copyOfActor(who), Node: 1, Call: "redis", Nth: t.nth[who], Position: t.sent[who],
		Sent: t.now() - 2, Forwarded: t.now() - 1, Text: text, Fault: fault,
	}
	if key == "" {
		d.Node, d.Call = history.Store, "query"
	}
	if fault == "drop-request" {
		d.Forwarded = 0
	}
	t.add(history.Event{Type: outcome, F: history.Command, Key: key, Detail: new(d)})
	return d
}

func (t *appTale) change(by history.Detail, key string, change history.Change, ttl time.Duration) {
	by.Node, by.RedisKey, by.Change, by.Text = 1, key, change, ""
	t.add(history.Event{Type: history.Info, F: history.KeyChange, Key: key, TTL: ttl, Detail: &by})
}

func (t *appTale) fault(kind, who string, types ...history.Type) {
	for _, outcome := range types {
		t.add(history.Event{Type: outcome, F: history.Fault, Detail: &history.Detail{Fault: kind, Client: who, Node: 1, Number: 1}})
	}
}

// answerOf reads "200 balance=30".
func answerOf(words ...string) *history.Answer {
	status, _ := strconv.Atoi(words[0])
	a := &history.Answer{Status: status, Command: status == 0}
	for _, word := range words[1:] {
		name, value, _ := strings.Cut(word, "=")
		a.Fields = map[string]string{name: value}
	}
	return a
}

func (t *appTale) act(who, verb string, args []string) {
	switch arg := strings.Join(args, " "); verb {
	case "buys":
		t.begin(who, history.Buy, arg, history.Detail{})
	case "calls":
		t.begin(who, history.Call, "", history.Detail{Text: arg})
	case "works":
		t.begin(who, history.Call, "", history.Detail{Call: history.BackgroundCall})
	case "takes":
		t.change(t.send(who, arg, "SET "+arg+" t"+who+" NX PX 30000", history.OK, ""), arg, history.Created, 30*time.Second)
	case "takes-for-ever":
		t.change(t.send(who, arg, "SETNX "+arg+" t"+who, history.OK, ""), arg, history.Created, 0)
	case "asks":
		t.send(who, arg, "SET "+arg+" t"+who+" NX PX 30000", history.OK, "")
	case "looks":
		t.send(who, arg, "GET "+arg, history.OK, "")
	case "releases":
		t.change(t.send(who, arg, "DEL "+arg, history.OK, ""), arg, history.Deleted, 0)
	case "renews":
		t.change(t.send(who, arg, "PEXPIRE "+arg+" 30000", history.OK, ""), arg, history.Retimed, 30*time.Second)
	case "fails-to":
		t.fault("error-reply", who, history.Invoke, history.OK)
		t.send(who, args[1], arg, history.Fail, "error-reply")
	case "queries":
		t.send(who, "", "db", history.OK, "")
	case "polls":
		t.send(who, "", "EVALSHA", history.OK, "")
		t.Events[len(t.Events)-1].Detail.Node = 1
	case "loses-a-query":
		t.fault("drop-request", who, history.Invoke, history.OK)
		t.send(who, "", "db", history.Info, "drop-request")
	case "held":
		t.fault("hold-request", who, history.Invoke)
	case "freed":
		t.fault("hold-request", who, history.OK)
	case "crashes":
		t.fault("crash", who, history.Invoke, history.OK)
	case "sold", "done":
		t.end(who, history.OK, "", nil)
	case "sold-out", "busy":
		t.end(who, history.Fail, verb, nil)
	case "unknown":
		t.end(who, history.Info, "status 500", nil)
	case "gets":
		t.end(who, history.OK, "", answerOf(args...))
	case "names":
		t.Events[len(t.Events)-1].Detail.RedisKey = arg
	default:
		panic(verb)
	}
}

func (t *appTale) step(words []string) {
	switch words[0] {
	case "evict":
		t.fault("evict", "", history.Invoke, history.OK)
		t.change(history.Detail{}, words[1], history.Forgotten, 0)
	case "jump-begins":
		t.fault("clock-jump", "", history.Invoke)
	case "jump-ends":
		t.fault("clock-jump", "", history.OK)
	case "expire":
		t.change(history.Detail{}, words[1], history.Expired, 0)
	case "stall":
		t.add(history.Event{Type: history.Info, F: history.Doubt, Detail: &history.Detail{Delay: time.Second}})
	case "stock":
		left, _ := strconv.ParseInt(words[1], 10, 64)
		t.add(history.Event{Process: "probe", Type: history.Invoke, F: history.Stock})
		t.add(history.Event{Process: "probe", Type: history.OK, F: history.Stock, Value: left})
	case "state":
		t.begin("probe", history.Call, "", history.Detail{Text: history.StateCall})
		t.end("probe", history.OK, "", answerOf("200", words[1]))
	case "check-fails":
		t.begin("probe", history.Call, "", history.Detail{Text: history.CheckCall})
		t.end("probe", history.Fail, "exit status 1", nil)
	default:
		t.act(words[0], words[1], words[2:])
	}
}

func judgeTale(header history.Header, steps string) Result {
	header.Copies, header.KeysPerNode, header.TTL = 2, 1, 30*time.Second
	t := &appTale{History: history.History{Header: header}, nth: map[string]int{}, sent: map[string]int{}, open: map[string]history.Event{}}
	for step := range strings.SplitSeq(steps, ",") {
		t.step(strings.Fields(step))
	}
	t.add(history.Event{Type: history.Info, F: history.End})
	return Check(context.Background(), &t.History, Budget{})
}

func findingsOf(r Result) string {
	var all []string
	for _, f := range r.Findings {
		all = append(all, string(f.Anomaly)+"/"+string(f.Severity)+"/"+f.CauseID)
	}
	if len(r.Doubts) > 0 {
		all = append(all, "doubt")
	}
	return strings.Join(all, " ")
}

const (
	aSells = "A buys, A takes k, A queries, A releases k, A sold"
	bSells = "B buys, B takes k, B queries, B releases k, B sold"
)

func TestAShopIsHeldToItsStockAndItsOrders(t *testing.T) {
	for _, c := range []struct {
		name        string
		stock       int64
		steps, want string
	}{
		{"in turn", 1, aSells + ", B buys, B takes k, B queries, B releases k, B sold-out, stock 0", ""},
		{"released too soon", 1, "A buys, A takes k, A releases k, A held, " + bSells + ", A freed, A queries, A sold",
			"oversold/violation/release-before-commit"},
		{"two sales take one item", 2, "A buys, A queries, A held, " + bSells + ", A freed, A takes k, A queries, A releases k, A sold, stock 1",
			"oversold/violation/read-before-lock"},
		{"a lost key excuses", 1, "A buys, A takes k, A held, evict k, " + bSells + ", A freed, A queries, A sold", "oversold/limit/eviction"},
		{"a key lost after the work does not", 1, "A buys, A takes k, A queries, A sold, evict k, " + bSells, "oversold/violation/sale-not-seen"},
		{"a bystander's expiry does not", 1, "C buys, C takes j, C busy, A buys, A takes k, A releases k, A held, expire j, " + bSells +
			", A freed, A queries, A sold", "oversold/violation/release-before-commit"},
		{"a lease that a fault outlasts", 1, "A buys, A takes k, A held, expire k, " + bSells + ", A freed, A queries, A sold", "oversold/limit/overrun"},
		{"a key that is left to expire keeps out all but a latecomer", 1, "A buys, A queries, A held, B buys, B queries, B takes k, B queries, " +
			"B sold, expire k, A freed, A takes k, A queries, A sold", "oversold/limit/lock-left-to-expire"},
		{"one that is merely waited out excuses no early read", 1, "A buys, A queries, A held, B buys, B queries, B takes k, B queries, " +
			"B sold, A freed, A asks k, expire k, A takes k, A queries, A sold", "oversold/violation/read-before-lock"},
		{"a lease that the work outlasts", 1, "A buys, A takes k, expire k, " + bSells + ", A queries, A sold",
			"oversold/violation/lease-shorter-than-work"},
		{"a lease that a stall outlasts", 1, "A buys, A takes k, stall, expire k, " + bSells + ", A queries, A sold", "doubt"},
		{"one order takes two", 2, "A buys u, A takes k, A held, evict k, B buys u, B takes k, B queries, B releases k, B sold, " +
			"A freed, A queries, A unknown, stock 0", "duplicate/limit/eviction"},
		{"half a sale passes for a whole one", 2, "A buys u, A takes k, A queries, A loses-a-query, A releases k, A unknown, " +
			"B buys u, B takes k, B queries, B releases k, B sold, stock 2", "partial-call/warning/half-done"},
		{"half a sale is made again", 2, "A buys u, A takes k, A queries, A loses-a-query, A releases k, A unknown, " +
			"B buys u, B takes k, B queries, B releases k, B sold, stock 0", "partial-call/warning/half-done"},
		{"a lost write is called a sale", 1, "A buys, A takes k, A loses-a-query, A releases k, A sold, " + bSells,
			"oversold/violation/write-error-ignored"},
		{"a leaked key", 1, aSells + ", B buys, B takes k, B queries, B sold-out, A2 buys, A2 asks k, A2 busy", "orphan/warning/lock-not-released"},
		{"a key with no TTL", 2, "C buys, C sold, A buys, A takes-for-ever k, A crashes, B buys, B asks k, B busy, stock 1", "never-freed/violation/no-ttl"},
		{"a renewer that outlives a failed release", 2, "A buys, A takes k, A queries, A fails-to DEL k, A sold, A renews k, A renews k, stock 1",
			"never-freed/violation/renewed-forever"},
		{"a late release of a key that was made during the jump", 2, "A buys, A takes k, jump-begins, expire k, B buys, B takes k, jump-ends, " +
			"A releases k, A sold, B queries, B sold, stock 0", "wrong-owner-delete/violation/release-after-expiry"},
		{"one renewal may have been on its way", 2, "A buys, A takes k, A queries, A fails-to DEL k, A sold, A renews k, stock 1", ""},
		{"a release that is made good", 2, "A buys, A takes k, A queries, A fails-to DEL k, A sold, A renews k, A renews k, A releases k, stock 1", ""},
		{"a leader whose renewal failed", 2, "A buys, A takes k, A queries, A sold, A fails-to PEXPIRE k, A renews k, A renews k, stock 1", ""},
		{"a leader whose look before a renewal failed", 2, "A buys, A takes k, A queries, A sold, A fails-to GET k, A looks k, A renews k, " +
			"A looks k, A renews k, stock 1", ""},
		{"a holder that works on", 2, "A buys, A takes k, A fails-to DEL k, A renews k, A queries, A renews k, A sold, stock 1", ""},
		{"one that rivals may take over", 2, "C buys, C sold, A buys, A takes-for-ever k, A crashes, B buys, B asks k, B looks k, B busy, stock 1", ""},
	} {
		assert.Equal(t, c.want, findingsOf(judgeTale(history.Header{Stock: &c.stock}, c.steps)), c.name)
	}
}

// walletSerial is a balance of 100, from which out takes 70 and to which in adds 5.
func walletSerial() *history.Serial {
	serial := &history.Serial{}
	for _, order := range []string{"", "in", "out", "in out", "out in", "in in", "out out"} {
		run, balance := history.SerialRun{Calls: strings.Fields(order)}, 100
		for _, call := range run.Calls {
			if next := balance + map[string]int{"in": 5, "out": -70}[call]; next < 0 {
				run.Answers = append(run.Answers, *answerOf("409"))
			} else {
				balance, run.Answers = next, append(run.Answers, *answerOf("200"))
			}
		}
		run.State = answerOf("200", "balance="+strconv.Itoa(balance))
		serial.Runs = append(serial.Runs, run)
	}
	return serial
}

func TestCallsAreHeldToWhatTheyDoOneAtATime(t *testing.T) {
	const (
		aIsHeld  = "A calls out, A takes k, A queries, A held, "
		aGoesOn  = ", A freed, A queries, A releases k, A gets 200, "
		violated = "not-serializable/violation/"
	)
	for _, c := range []struct{ name, steps, want string }{
		{"either order will do", aIsHeld + "B calls in, B asks k, A freed, A releases k, B takes k, B queries, B releases k, B gets 200, A gets 200, " +
			"state balance=35", ""},
		{"a busy call did nothing", aIsHeld + "B calls in, B asks k, B busy" + aGoesOn + "state balance=30", ""},
		{"so did one with a refusal that the file does not list", aIsHeld + "B calls in, B asks k, B gets 423" + aGoesOn + "state balance=30", ""},
		{"or with one in an envelope", aIsHeld + "B calls in, B asks k, B gets 200 error=later" + aGoesOn + "state balance=30", ""},
		{"so may a busy one that a fault broke", "A calls out, A takes k, A loses-a-query, A releases k, A busy, B calls in, B gets 200, " +
			"state balance=35", ""},
		{"an unknown call may have worked", aIsHeld + "B calls in, B unknown" + aGoesOn + "state balance=35", ""},
		{"a refused call says yes", aIsHeld + "B calls in, B asks k, B gets 200" + aGoesOn + "state balance=30", violated + "refusal-ignored"},
		{"one call takes no lock", aIsHeld + "B calls in, B queries, B gets 200" + aGoesOn + "state balance=30", violated + "call-takes-no-lock"},
		{"two keys", aIsHeld + "B calls in, B takes j, B queries, B releases j, B gets 200" + aGoesOn + "state balance=30",
			violated + "calls-lock-different-keys"},
		{"more is written than locked", aIsHeld + "B calls in, B takes j, B queries, B releases j, B gets 200" + aGoesOn + "A names j, state balance=30",
			violated + "writes-beyond-lock"},
		{"only the answers show it", aIsHeld + "B calls out, B takes j, B queries, B releases j, B gets 200" + aGoesOn + "state balance=30",
			violated + "wrong-key"},
		{"a later call cannot come first", "A calls out, A queries, A gets 409, B calls out, B queries, B gets 200, state balance=30",
			violated + "sale-not-seen"},
		{"a lost key", aIsHeld + "evict k, B calls in, B takes k, B queries, B releases k, B gets 200, A freed, A queries, A gets 200, state balance=30",
			"not-serializable/limit/eviction"},
		{"half a call", "A calls out, A takes k, A queries, A loses-a-query, A releases k, A unknown, B calls in, B queries, B gets 200, state balance=70",
			"partial-call/warning/half-done"},
		{"a lost write is called a success", "A calls out, A takes k, A loses-a-query, A releases k, A gets 200, state balance=100",
			violated + "write-error-ignored"},
		{"two workers", "A calls in, A gets 200, W1 works, W1 queries, W1 held, B calls in, B gets 200, W2 works, W2 takes k, W2 queries, " +
			"W2 releases k, W1 freed, W1 takes k, W1 queries, W1 releases k, W1 done, W2 done, check-fails", "failed-check/violation/read-before-lock"},
		{"a look at the queue is no read", "A calls in, A gets 200, W1 works, W2 works, W2 polls, W1 takes k, W1 queries, W1 releases k, " +
			"W1 held, B calls in, B gets 200, W2 takes k, W2 queries, W2 releases k, W1 freed, W1 queries, W1 done, W2 done, check-fails",
			"failed-check/violation/release-before-commit"},
		{"a worker goes on after a refusal", "A calls in, A gets 200, W1 works, W1 takes k, W1 queries, W1 held, B calls in, B gets 200, " +
			"W2 works, W2 asks k, W2 queries, W2 queries, W1 freed, W1 queries, W1 releases k, W1 done, W2 done, check-fails",
			"failed-check/violation/refusal-ignored"},
		{"a message is accepted before the last one's work", "A calls out, A gets 200, B calls out, B gets 200, W1 works, W1 takes k, W1 queries, " +
			"W1 releases k, W1 done, state balance=30", ""},
		{"a worker's claim is lost after its work", "A calls out, A gets 200, W1 works, W1 takes k, W1 queries, evict k, B calls out, B gets 200, " +
			"W2 works, W2 takes k, W2 queries, W1 done, W2 done, check-fails", "failed-check/limit/lock-left-to-expire"},
		{"an error before the grant excuses nothing", "A calls out, A gets 200, W1 works, W1 fails-to SET k, B calls out, B gets 200, W2 works, " +
			"W2 takes k, W2 queries, W1 releases k, W1 takes k, W1 queries, W1 done, W2 done, check-fails",
			"failed-check/violation/release-after-refusal"},
		{"nor does it excuse deleting a rival's key", "A calls out, A gets 200, W1 works, W1 fails-to SET k, B calls out, B gets 200, W2 works, " +
			"W2 takes k, W2 queries, W1 releases k, W1 polls, W2 takes k, W2 queries, W1 done, W2 done, check-fails",
			"wrong-owner-delete/violation/release-after-refusal failed-check/violation/release-after-refusal"},
		{"a lease that ends with no rival is no overrun", "W1 works, W1 takes k, W1 loses-a-query, W2 works, W2 asks k, " +
			"expire k, W1 queries, W1 done, W2 done, state balance=70", "partial-call/warning/half-done"},
		{"a claim that expires after a crash is not too short", "W1 works, W1 takes k, W1 queries, W1 releases k, W1 crashes, " +
			"W2 works, W2 takes k, W2 queries, expire k, W2 takes k, W2 queries, W1 done, W2 done, state balance=70",
			"partial-call/warning/half-done"},
		{"a worker that is refused may try later", "A calls in, A gets 200, W1 works, W1 takes k, W1 held, B calls in, B gets 200, W2 works, W2 asks k, " +
			"W1 freed, W1 queries, W1 releases k, W1 done, W2 done, state balance=105", ""},
	} {
		assert.Equal(t, c.want, findingsOf(judgeTale(history.Header{Serial: walletSerial()}, c.steps)), c.name)
	}
}

func TestAFindingSetsWhatHappenedBesideTheNearestOrder(t *testing.T) {
	steps := "A calls out, A takes k, A held, B calls in, B queries, B gets 200, A freed, A queries, A releases k, A gets 200, state balance=30"
	found := judgeTale(history.Header{Serial: walletSerial()}, steps).Findings
	require.Len(t, found, 1)
	assert.Equal(t, "After A's out and B's in, the balance is 30; one at a time it is 35.", found[0].Summary)
	assert.Equal(t, []string{"A", "B"}, found[0].Clients)
}
