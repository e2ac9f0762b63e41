package timeline

import (
	"slices"
	"sort"
	"time"

	"github.com/lockrig/lockrig/history"
)

// An Ownership is the life of one Redis key on one node under one owner.
type Ownership struct {
	nodeKey
	Key KeyID
	// Owner is None for a key that nobody was seen to take.
	Owner ClientID
	Lease LeaseID
	// Made began it or gave it to a new grant, Set last gave it its TTL, and Ended removed it or handed
	// it on. CutBy is the first command to cut it short that was not its own release.
	Made, Set, Ended, CutBy EventID
	// First is the change that began it, or None if that was not seen.
	First EventID
	// It began no earlier than From, lived at least to Safe, and was over by Gone.
	From, Safe, Gone time.Duration
	Expires          bool
	// Rewritten says that its owner's acquire wrote it again, and nested counts
	// the grants that did so inside an unreleased one.
	Rewritten bool
	nested    int32
	// continues is the ownership that an unknown thread wrote over to begin this one, and whose holder may still be there.
	continues *Ownership
	// Joined says that a rival's acquire queued in it.
	Joined bool
	// Loss is the first server fault that took it or may have, or nil.
	Loss *Loss
}

type nodeKey struct {
	Node     int
	RedisKey string
}

// A Witness is what the key changes say, arranged for look-up.
type Witness struct {
	// ByKey has each lock's ownerships in order of Gone.
	ByKey   [][]*Ownership
	byOwner map[ownerOnNode]*ownershipIndex
	// vanished has the keys that a server lost with no fault to explain it.
	vanished ownershipIndex
	// ForeignWrites has every change that a client made to a key not its call's own.
	ForeignWrites []ForeignWrite
}

type ownerOnNode struct {
	owner ClientID
	key   KeyID
	node  int
}

// An ownershipIndex has ownerships in order of Gone, and for each the earliest From of it and the later ones.
type ownershipIndex struct {
	ownerships []*Ownership
	from       []time.Duration
}

func (s *ownershipIndex) add(t *Ownership) {
	s.ownerships, s.from = append(s.ownerships, t), append(s.from, t.From)
}

// seal completes from, once every ownership has been added.
func (s *ownershipIndex) seal() {
	for i := len(s.from) - 2; i >= 0; i-- {
		s.from[i] = min(s.from[i], s.from[i+1])
	}
}

// A ForeignWrite is a change, and the key as it was just before.
type ForeignWrite struct {
	Change EventID
	Before Ownership
}

// OwnershipsOf has an owner's keys on a node that may have existed in [from, to].
func (w *Witness) OwnershipsOf(owner ClientID, key KeyID, node int, from, to time.Duration) []*Ownership {
	s := w.byOwner[ownerOnNode{owner, key, node}]
	if s == nil {
		return nil
	}
	var found []*Ownership
	first := sort.Search(len(s.ownerships), func(i int) bool { return s.ownerships[i].Gone >= from })
	for i := first; i < len(s.ownerships) && s.from[i] <= to; i++ {
		if s.ownerships[i].From <= to {
			found = append(found, s.ownerships[i])
		}
	}
	return found
}

// Blind reports whether the witness may have missed a change on a node in [from, to].
func (tl *Timeline) Blind(node int, from, to time.Duration) bool {
	return tl.Time(tl.End) == Forever || tl.Time(tl.End) < to || tl.DataLoss(node, from, to) != nil || tl.failedOver(node, to)
}

// NodesFound counts the nodes on which a call may have found or made its client's keys.
func (tl *Timeline) NodesFound(c LeaseCall) int {
	return tl.NodesHeld(c.Lease, tl.At[c.Invoke], tl.At[c.Reply])
}

// NodesHeld counts the nodes on which a lease's client may have had its keys at some time in [from, to].
func (tl *Timeline) NodesHeld(id LeaseID, from, to time.Duration) int {
	l, nodes := &tl.Leases[id], 0
	for node := 1; node <= tl.Nodes(); node++ {
		var keys []string
		for _, owner := range [...]ClientID{l.Client, None} {
			for _, t := range tl.Witness.OwnershipsOf(owner, l.Key, node, from, to) {
				if !slices.Contains(keys, t.RedisKey) {
					keys = append(keys, t.RedisKey)
				}
			}
		}
		// A key made unseen is still there for the lease's later calls.
		if len(keys) > tl.Header.KeysPerNode/2 || tl.Blind(node, tl.At[l.Invoke], to) {
			nodes++
		}
	}
	return nodes
}

// BlindAnywhere is Blind for any node.
func (tl *Timeline) BlindAnywhere(from, to time.Duration) bool {
	for node := 1; node <= tl.Nodes(); node++ {
		if tl.Blind(node, from, to) {
			return true
		}
	}
	return false
}

// ExpiryOf is the event at which the first of a promise's keys expired, or None.
func (tl *Timeline) ExpiryOf(c *Promise) EventID {
	if tl.Witness == nil {
		return None
	}
	for node := 1; node <= tl.Nodes(); node++ {
		for _, t := range tl.Witness.OwnershipsOf(c.Owner, c.Key, node, c.From, c.By) {
			if t.Ended != None && tl.Detail(t.Ended).Change == history.Expired {
				return t.Ended
			}
		}
	}
	return None
}
