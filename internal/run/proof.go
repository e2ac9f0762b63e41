package run

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/plain"
	"github.com/lockrig/lockrig/internal/rig"
	"github.com/lockrig/lockrig/internal/rig/client"
	"github.com/lockrig/lockrig/internal/subject/child"
)

// A controlRun is the history of [rig.Control], read for what it proves.
type controlRun struct {
	*history.History
	can client.Abilities
}

// A shortfall is something that a working lock does with no fault, and that this one did not.
type shortfall struct {
	what string
	// call and client are where to look for the reason.
	call   history.Op
	client string
}

// unproven says why a control run does not show that the lock works here,
// quoting the lock. It is empty if the run does show that.
func (c controlRun) unproven() string {
	for _, test := range []func() *shortfall{c.survives, c.isGranted, c.reachesNodes, c.extends, c.releases, c.waits} {
		if s := test(); s != nil {
			return "with no fault at all, " + s.what + c.quote(s)
		}
	}
	return ""
}

// completions lists how a client's calls of one kind ended.
func (c controlRun) completions(client string, call history.Op, types ...history.Type) (found []*history.Event) {
	for i := range c.Events {
		if e := &c.Events[i]; e.Process == client && e.F == call && slices.Contains(types, e.Type) {
			found = append(found, e)
		}
	}
	return found
}

func (c controlRun) survives() *shortfall {
	for _, e := range c.Events {
		if e.F == history.Crash && (e.Process == rig.ControlHolder || e.Process == rig.ControlRival) {
			return &shortfall{what: "the lock stopped working: " + e.Error}
		}
	}
	return nil
}

func (c controlRun) isGranted() *shortfall {
	if c.completions(rig.ControlHolder, history.Acquire, history.OK) != nil {
		return nil
	}
	s := &shortfall{"the lock was never granted", history.Acquire, rig.ControlHolder}
	s.what += waitAdvice(c.commands(s), c.Header.Topology != "")
	return s
}

// waitAdvice says what a lock that waits for copies of its key needs of the servers, if it is one.
func waitAdvice(sent []*history.Detail, hasReplicas bool) string {
	sends := func(command string) bool {
		return slices.ContainsFunc(sent, func(d *history.Detail) bool { return strings.HasPrefix(d.Text, command+" ") })
	}
	switch {
	case sends("WAITAOF"):
		return ". It sends WAITAOF, which needs Redis 7.2 or later with appendonly on, and lockrig's own servers have that off: " +
			"give it such servers with --redis"
	case sends("WAIT") && hasReplicas:
		return ". It sends WAIT, and may wait for more replicas than there are. lockrig's own primaries have one each: " +
			"give it more with --redis"
	case sends("WAIT"):
		return ". It sends WAIT, and this server has no replica to wait for: try --topology replica"
	}
	return ""
}

func (c controlRun) reachesNodes() *shortfall {
	reached := map[int]bool{}
	for _, e := range c.Events {
		if e.F == history.Command && e.Detail.Node != history.Store {
			reached[e.Detail.Node] = true
		}
	}
	switch nodes := max(c.Header.Nodes, 1); {
	case len(reached) == 0 && c.Header.Engine == string(Sim):
		// The simulator has no other server that it could have used.
		return &shortfall{what: "the lock was granted, but none of its commands reached Redis, so it keeps no other process out"}
	case len(reached) == 0:
		return &shortfall{what: "the lock was granted, but none of its commands reached the Redis that lockrig gave it, " +
			"so no fault can reach it. " +
			"If it uses a server of its own, connect it to the nodes that it is given instead"}
	case len(reached) <= nodes/2:
		return &shortfall{what: fmt.Sprintf("the lock's commands reached only %d of the %d nodes that lockrig gave it",
			len(reached), nodes)}
	}
	return nil
}

// extends takes the witness's word for an extend that reports nothing.
func (c controlRun) extends() *shortfall {
	retimed := slices.ContainsFunc(c.Events, func(e history.Event) bool {
		return e.F == history.KeyChange && e.Detail.Call == history.Extend.String() && e.TTL > 0
	})
	failed := func(e *history.Event) bool { return !retimed || e.Error != child.ErrUnreported.Error() }
	if slices.ContainsFunc(c.completions(rig.ControlHolder, history.Extend, history.Fail, history.Info), failed) {
		return &shortfall{"an extend of a lease that was still running did not succeed", history.Extend, rig.ControlHolder}
	}
	return nil
}

// releases does not mind an unknown outcome, since some libraries report none.
func (c controlRun) releases() *shortfall {
	asked := c.completions(rig.ControlHolder, history.Release, history.Invoke)
	granted := c.completions(rig.ControlRival, history.Acquire, history.OK)
	switch {
	case asked == nil:
		return nil
	// Any later, and the key may simply have expired.
	case granted == nil || granted[0].Time > asked[len(asked)-1].Time+c.Header.TTL*3/4:
		return &shortfall{"a release did not let the next client in", history.Release, rig.ControlHolder}
	case c.completions(rig.ControlHolder, history.Release, history.Fail) != nil:
		return &shortfall{"the release of a lease that was still running was refused", history.Release, rig.ControlHolder}
	}
	return nil
}

func (c controlRun) waits() *shortfall {
	if c.can.Waits && len(c.completions(rig.ControlRival, history.Acquire, history.OK)) < 2 {
		return &shortfall{"a wait for the lock, which was free, did not get it", history.Acquire, rig.ControlRival}
	}
	return nil
}

// commands lists what the client sent in its last such call.
func (c controlRun) commands(s *shortfall) (sent []*history.Detail) {
	nth := len(c.completions(s.client, s.call, history.Invoke))
	for _, e := range c.Events {
		if d := e.Detail; e.F == history.Command && d.Client == s.client && d.Call == s.call.String() && d.Nth == nth {
			sent = append(sent, d)
		}
	}
	return sent
}

const mostQuoted = 5

func (c controlRun) quote(s *shortfall) (text string) {
	if s.client == "" {
		return ""
	}
	if failed := c.completions(s.client, s.call, history.Info); failed != nil {
		text = "\n  the lock's error: " + failed[len(failed)-1].Error
	}
	sent := c.commands(s)
	if sent == nil {
		return text + fmt.Sprintf("\n  its last %s sent no command to the Redis that lockrig gave it", s.call)
	}
	text += fmt.Sprintf("\n  its last %s sent:", s.call)
	for _, d := range sent[max(0, len(sent)-mostQuoted):] {
		text += "\n    " + d.Text + " → " + cmp.Or(d.Reply, "no reply")
	}
	if strings.HasPrefix(sent[len(sent)-1].Reply, "NOSCRIPT") {
		text += "\n  the lock gives up when a server does not know its script, as none does after a start: it has to send the script on NOSCRIPT"
	}
	return text
}

// oddTTL notes a key that outlives its lease by more than rounding to seconds explains.
// The acquire's other keys, such as a client's presence, may last longer than the lock's.
func (c controlRun) oddTTL(lease time.Duration) string {
	var ttl time.Duration
	for _, e := range c.Events {
		if e.F == history.KeyChange && e.Detail.Call == history.Acquire.String() && e.TTL > 0 {
			ttl = min(cmp.Or(ttl, e.TTL), e.TTL)
		}
	}
	if ttl < 3*lease+time.Second {
		return ""
	}
	return fmt.Sprintf(
		"the key's TTL, %s, is %s times the lease of %s, so a crashed holder keeps others out for that long: check the unit, as in EX for PX",
		plain.Duration(ttl), humanize.Comma(int64(math.Round(float64(ttl)/float64(lease)))), plain.Duration(lease))
}
