package audit

import (
	"math"
	"slices"
	"time"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/redis/monitor"
)

const (
	never time.Duration = math.MaxInt64
	// margin is how far a line's time may be from the moment at which the server judged a TTL.
	margin = 20 * time.Millisecond
	// mostStale is how many holders of one key are waited for after they lost it.
	mostStale = 8
)

// A hold is one grant, and what its owner went on to do. One that was refused is kept if it did harm.
type hold struct {
	key  *key
	take *action
	// steps are its owner's later requests.
	steps []step
	// ttl is the first that the key was given, and expiry is the latest.
	ttl, expiry time.Duration
	// gone is when it lost the key, in the way that loss says. Its own release is no loss.
	gone time.Duration
	loss history.Change
	// over is when its owner released it or learnt that it could not, or zero.
	over time.Duration
	// overwrote is the hold whose key it took.
	overwrote *hold
	// sure says that the grant is certain, and refused that there was none after all.
	sure, refused bool
	// wanted says that somebody was refused meanwhile, and harmed that it has a part in some harm.
	wanted, harmed bool
	// reused says that its connection has asked for the key again, and so no longer stands for it.
	reused bool
}

// A step is an extend or a release, and the hold whose key it changed, which is nil if it changed none.
type step struct {
	*action
	changed *hold
}

// A replay follows one key. A capture has no replies, so it works out who was
// granted the key, and corrects itself by what scripts go on to do.
type replay struct {
	*study
	key     *key
	actions []action
	now     int

	holds  []*hold
	holder *hold
	// known says that the key is as the replay has it. At first it may be anybody's.
	known bool
	// stale are the holds that lost the key and have not been heard from.
	stale []*hold
	// tries has, by token, the latest refusal since the key was last deleted, and lastTry the same by peer.
	tries   map[uint64]*action
	lastTry map[int32]*action
	// unsettled are the connections that were granted the key and have not released it.
	unsettled map[int32]bool
}

func (r *replay) run() {
	// A key from before the capture has expired by then, or been seen renewed.
	settled := r.capture.first + r.longestTTL + margin
	doubted := r.longestTTL == 0
	for r.now = range r.actions {
		a := &r.actions[r.now]
		if !doubted && a.at > settled && (r.holder == nil || r.holder.expiry < a.at) {
			r.known, doubted = true, true
		}
		if h := r.holder; h != nil && (a.at-margin > h.expiry || a.at > h.expiry && !r.succeedsFor(a, h)) {
			r.lose(history.Expired, h.expiry)
		}
		switch a.verb {
		case take:
			r.take(a)
		case overwrite:
			r.overwrite(a)
		case extend, release:
			doubted = doubted || !r.known
			r.change(a)
		case decline:
			r.decline(a)
		case look:
			if r.takes == 0 && r.holder != nil { // such a lock is refused by what it reads
				r.refuse(a)
			}
		case disturb:
			r.forget()
			doubted = true
		case wipe:
			r.lose(history.Forgotten, a.at)
			r.known = true
		}
	}
	if h := r.holder; h != nil && h.expiry < r.capture.last {
		r.lose(history.Expired, h.expiry)
	}
}

func (r *replay) succeedsFor(a *action, h *hold) bool {
	return a.wrote && a.verb != take && a.verb != overwrite && a.carries(h.take.token)
}

// lose takes the key from its holder, who does not know.
func (r *replay) lose(how history.Change, at time.Duration) {
	h := r.holder
	if h == nil {
		return
	}
	h.loss, h.gone, r.holder = how, at, nil
	r.stale = append(r.stale[max(len(r.stale)-mostStale+1, 0):], h)
}

// forget gives up on who has the key. A holder that was only presumed was refused.
func (r *replay) forget() {
	if h := r.holder; h != nil {
		h.refused = !h.sure
	}
	r.holder, r.known = nil, false
}

func (r *replay) grant(a *action, sure bool) *hold {
	h := &hold{key: r.key, take: a, sure: sure, expiry: never}
	h.retime(a)
	r.holds, r.holder = append(r.holds, h), h
	r.known = r.known || sure
	r.unsettled[a.peer()] = true
	return h
}

func (h *hold) retime(a *action) {
	switch {
	case a.ttl == monitor.KeepsTTL:
	case a.ttl == 0:
		h.expiry = never
	case a.op.kind == opExpireIf && h.expiry != never:
		h.expiry = max(h.expiry, a.at+a.ttl)
	default:
		h.expiry = a.at + a.ttl
	}
	if h.ttl == 0 && a.ttl > 0 {
		h.ttl = a.ttl
	}
}

// startOver takes an attempt as the end of what its sender believed of an earlier lease.
func (r *replay) startOver(a *action) {
	r.stale = slices.DeleteFunc(r.stale, func(h *hold) bool {
		samePeer := h.take.peer() == a.peer()
		h.reused = h.reused || samePeer
		return a.carries(h.take.token) && (samePeer || !r.oneToken)
	})
}

func (r *replay) refuse(a *action) {
	r.refusals++
	if r.tries == nil {
		r.tries = map[uint64]*action{}
	}
	if a.named {
		r.tries[a.token.hash] = a
	}
	put(&r.lastTry, a.peer(), a)
	if r.holder != nil {
		r.holder.wanted = true
	}
}

func (r *replay) take(a *action) {
	r.startOver(a)
	h := r.holder
	own := h != nil && a.carries(h.take.token)
	switch {
	case a.wrote && own && !a.foundFree:
		h.sure = true
		h.retime(a)
		h.steps = append(h.steps, step{a, h})
	case h != nil && !own && a.thenExpired && h.expiry != never && (!a.wrote || r.keepsKey(h)):
		r.refuse(a)
		if h.retime(a); h.sure {
			r.note(ttlOnRefusal, a)
		}
	case a.wrote:
		r.displace(a)
		r.grant(a, true)
	case h != nil:
		if own && h.take.peer() != a.peer() {
			r.metOwnToken(h, a)
		}
		if own && !h.sure && !r.oneToken { // nobody asks again for what it was given
			r.forget()
			r.grant(a, false)
			return
		}
		r.refuse(a)
	case a.request.form == script && a.ttl == 0 && r.expiresWhenTaken:
		r.refuse(a)
		r.known = false
	default:
		last := len(r.stale) - 1
		r.grant(a, r.known && (last < 0 || r.stale[last].loss != history.Expired || a.at-margin > r.stale[last].gone))
	}
}

// displace makes way for a request that surely had the key.
func (r *replay) displace(a *action) {
	switch h := r.holder; {
	case h == nil:
	case !h.sure:
		r.forget()
	case a.at+margin > h.expiry:
		r.lose(history.Expired, a.at)
	case a.foundFree || !a.wrote:
		r.lose(history.Forgotten, a.at)
	default:
		// A script let it in, as a reader beside a reader or after a deadline in the value.
		r.sharedHolds += count(a.op.kind == opFieldAdd)
		r.holder = nil
	}
}

func (r *replay) overwrite(a *action) {
	h := r.holder
	if h != nil && (r.takes > 0 && a.check == nil || a.carries(h.take.token) && h.take.peer() == a.peer()) {
		r.change(a)
		return
	}
	r.startOver(a)
	if r.takes > 0 {
		// It may repair or take over a key on grounds that only the replies show.
		r.forget()
		r.grant(a, true)
		return
	}
	r.note(map[bool]pattern{true: checkThenSet, false: uncheckedSet}[a.check != nil], a)
	switch {
	case h == nil:
		r.grant(a, true)
	case a.at+margin > h.expiry || a.token.shape == deadline || a.carries(h.take.token):
		r.holder = nil
		r.grant(a, true)
	default:
		r.lose(history.Overwritten, a.at)
		r.grant(a, true).overwrote = h
		h.harmed, r.holder.harmed = true, true
	}
}

// decline follows a script that only read the key.
func (r *replay) decline(a *action) {
	role := r.roles[a.request.script]
	if role == take {
		r.startOver(a)
		r.refuse(a)
		r.known = r.known && r.holder != nil
		return
	}
	if h := r.holder; h != nil && a.carries(h.take.token) {
		if role != 0 { // the key is not its own after all
			r.forget()
		}
		return
	}
	if try := r.lastTry[a.peer()]; role == release && try != nil && try.named && a.carries(try.token) {
		r.cleanedUp(try)
	}
	if h := r.staleSender(a); h != nil && a.request.script != 0 {
		h.steps = append(h.steps, step{action: a})
		r.hearFrom(h, a)
	}
}

// hearFrom ends a stale hold.
func (r *replay) hearFrom(h *hold, a *action) {
	h.over = a.at
	r.stale = slices.DeleteFunc(r.stale, func(other *hold) bool { return other == h })
}

// change follows an extend or a release.
func (r *replay) change(a *action) {
	sender, target := r.senderOf(a), r.holder
	if a.verb == release {
		delete(r.unsettled, a.peer())
	}
	if a.guarded && a.named && !a.wrote && target != nil && !a.carries(target.take.token) {
		target = nil // the server compared
	}
	if sender != nil {
		r.review(a, sender, target)
		sender.steps = append(sender.steps, step{a, target})
		if sender != r.holder && (a.verb == release || target == nil) {
			r.hearFrom(sender, a)
		}
	}
	if target != nil && sender != nil && sender != target {
		sender.harmed, target.harmed = true, true
	}
	switch {
	case a.verb != release:
		if target != nil {
			target.retime(a)
		}
		return
	case target == nil:
		r.spare[r.key]++
		if sender == nil && r.known && !a.guarded {
			r.strayDeletes++
		}
		if a.guarded && !a.wrote && a.named {
			return
		}
	case sender == target:
		target.over, r.holder = a.at, nil
	case sender == nil:
		r.lose(history.Forgotten, a.at)
	default:
		r.lose(history.Deleted, a.at)
	}
	r.known, r.tries, r.lastTry = true, nil, nil
}
