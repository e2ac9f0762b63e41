package checker

import (
	"cmp"
	"math"
	"strconv"
	"time"

	"github.com/lockrig/lockrig/history"
)

// Everything refers to everything else by index, which keeps a million calls
// small and out of the garbage collector's way.
type (
	eventID  int32
	clientID int32
	keyID    int32
	leaseID  int32
	claimID  int32
)

// none is the absent index of any kind.
const none = -1

const (
	forever time.Duration = math.MaxInt64
	always  time.Duration = math.MinInt64 // before every event
	// rounding is how early a server that counts in milliseconds may expire a key.
	rounding = time.Millisecond
)

// after is t+d for a d that is not negative, and stops at forever.
func after(t, d time.Duration) time.Duration {
	if t > forever-d {
		return forever
	}
	return t + d
}

// A timeline is a history with its calls paired up.
type timeline struct {
	header history.Header
	events []history.Event // up to the first Doubt
	// at has the events' times, with ties moved a nanosecond apart so that
	// comparing times respects the order of the file. drift is the largest move.
	at    []time.Duration
	drift time.Duration

	clients   []client
	clientIDs map[string]clientID
	keys      []string
	keyIDs    map[string]keyID
	names     leaseNames

	leases   []lease // in order of invoke
	claims   []claim // in order of return
	buys     []buy   // in order of invoke
	guards   []guard
	reads    []call // successful reads of the stock
	revivals []revival
	// successes has the successful releases of a witnessed run, which make no claim.
	successes []leaseCall
	// unsure has, by lease, the extends of a witnessed run whose outcome is unknown.
	unsure map[leaseID][]unsureExtend

	faults                                         []fault
	unfired, commands, keyChanges, crashes, stalls []eventID
	heal, end, stray                               eventID
	unreliable                                     *history.Event
}

// A call is an invoke and its completion, which may be none.
type call struct{ invoke, reply eventID }

type leaseCall struct {
	call
	lease leaseID
}

type client struct {
	name string
	// last is the client's latest own event, and crash the event that ended it.
	last, crash eventID
}

// A lease is one acquire, granted or not, and what became of it.
type lease struct {
	call
	client clientID
	key    keyID
	// release is the first release, lost the first signal of a loss, and
	// refused the end of the latest extend that may have cleaned up.
	release       call
	lost, refused eventID
	// holdEnd is the event that ended the hold, or none.
	holdEnd eventID
	// claim is the latest promise made for this lease.
	claim claimID
	// outer is the client's unreleased lease of the same lock when this one was granted.
	outer leaseID
	// root is the client's earliest acquire whose key this one may have re-entered, or else itself.
	root    leaseID
	outcome history.Type // zero if the acquire never completed
	// intruded says that it was granted inside another's promise.
	intruded bool
}

func (l *lease) granted() bool { return l.outcome == history.OK }

// A revival is a release or extend that succeeded after a later grant to a rival.
type revival struct {
	leaseCall
	rival leaseID
}

func (t *timeline) name(id clientID) string { return t.clients[id].name }

// lockName names a lock in a sentence.
func (t *timeline) lockName(id keyID) string {
	if t.keys[id] == "" {
		return "the lock"
	}
	return strconv.Quote(t.keys[id])
}

var noDetail history.Detail

func (t *timeline) detail(id eventID) *history.Detail {
	return cmp.Or(t.events[id].Detail, &noDetail)
}

// time is when an event happened, and forever for none.
func (t *timeline) time(id eventID) time.Duration {
	if id == none {
		return forever
	}
	return t.at[id]
}

func (t *timeline) nodes() int { return max(t.header.Nodes, 1) }

func (t *timeline) majority() int { return t.nodes()/2 + 1 }

// ttl is the length of a lease, and zero if it does not expire.
func (t *timeline) ttl(l *lease) time.Duration {
	return max(cmp.Or(t.statedTTL(l.call), t.header.TTL), 0)
}

// callTTL is the TTL that one call gives its lease.
func (t *timeline) callTTL(c leaseCall) time.Duration {
	if ttl := t.statedTTL(c.call); ttl > 0 {
		return ttl
	}
	return t.ttl(&t.leases[c.lease])
}

// statedTTL prefers what a call was given to what it asked for.
func (t *timeline) statedTTL(c call) time.Duration {
	if c.reply != none && t.events[c.reply].TTL != 0 {
		return t.events[c.reply].TTL
	}
	return t.events[c.invoke].TTL
}

// slack is the allowance of every rule that waits for something to happen.
func slack(ttl time.Duration) time.Duration { return max(ttl, time.Second) }

// holdEnd is the event at which a granted lease's holder stopped holding.
func (t *timeline) holdEnd(l *lease) eventID {
	if l.holdEnd != none {
		return l.holdEnd
	}
	return t.clients[l.client].last
}

func (t *timeline) clientID(name string) clientID {
	id, ok := t.clientIDs[name]
	if !ok {
		id = clientID(len(t.clients))
		t.clientIDs[name] = id
		t.clients = append(t.clients, client{name: name, last: none, crash: none})
	}
	return id
}

func (t *timeline) keyID(name string) keyID {
	id, ok := t.keyIDs[name]
	if !ok {
		id = keyID(len(t.keys))
		t.keyIDs[name] = id
		t.keys = append(t.keys, name)
	}
	return id
}

// leaseNames finds leases by name. Nearly every call is about its client's
// latest lease, so the index is filled only when one is not.
type leaseNames struct {
	ids     map[leaseName]leaseID
	indexed int
}

type leaseName struct {
	name   string
	key    keyID
	client clientID // none for any client
}

func (t *timeline) leaseName(l *lease) string {
	if name := t.events[l.invoke].Lease; name != "" || l.reply == none {
		return name
	}
	return t.events[l.reply].Lease
}

// leaseNamed prefers the client's own lease of that name to one that it was handed.
func (t *timeline) leaseNamed(name string, key keyID, client clientID) leaseID {
	for ; t.names.indexed < len(t.leases); t.names.indexed++ {
		t.indexLease(leaseID(t.names.indexed))
	}
	for _, owner := range []clientID{client, none} {
		if id, ok := t.names.ids[leaseName{name, key, owner}]; ok {
			return id
		}
	}
	return none
}

func (t *timeline) indexLease(id leaseID) {
	l := &t.leases[id]
	name := t.leaseName(l)
	if name == "" {
		return
	}
	for _, owner := range []clientID{l.client, none} {
		// A refused acquire does not take a reused name from a live lease.
		old, taken := t.names.ids[leaseName{name, l.key, owner}]
		if !taken || l.granted() || !t.leases[old].granted() || t.leases[old].holdEnd != none {
			t.names.ids[leaseName{name, l.key, owner}] = id
		}
	}
}

// byKey groups the numbers below n by lock, in order, leaving out those whose lock is none.
func byKey[ID ~int32](keys, n int, keyOf func(ID) keyID) [][]ID {
	sizes, total := make([]int32, keys), 0
	for id := range ID(n) {
		if key := keyOf(id); key != none {
			sizes[key]++
			total++
		}
	}
	groups, backing := make([][]ID, keys), make([]ID, total)
	for key, size := range sizes {
		groups[key], backing = backing[:0:size], backing[size:]
	}
	for id := range ID(n) {
		if key := keyOf(id); key != none {
			groups[key] = append(groups[key], id)
		}
	}
	return groups
}

// claimsByKey has each lock's claims in order of return.
func (t *timeline) claimsByKey() [][]claimID {
	return byKey(len(t.keys), len(t.claims), func(id claimID) keyID { return t.claims[id].key })
}

// leasesByKey has each lock's acquires in order of invoke.
func (t *timeline) leasesByKey() [][]leaseID {
	return byKey(len(t.keys), len(t.leases), func(id leaseID) keyID { return t.leases[id].key })
}
