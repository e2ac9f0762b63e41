package rig

import (
	"slices"
	"strings"
	"time"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/rig/inject"
	"github.com/lockrig/lockrig/nemesis"
)

// intercept says whose a command or a turn is, and lets faults at it. Link is empty for Redis.
func (r *appRun) intercept(request inject.Request, link string) {
	e := request.Event()
	d := e.Detail
	if d.Call = ""; !r.buying {
		return
	}
	r.commands++
	c := r.app.copies[slices.IndexFunc(r.app.copies, func(c *appCopy) bool { return c.name == d.Client })]
	d.ID, d.Copy, d.Call, d.Nth, d.Position = r.commands, c.number, string(nemesis.Buy), 0, 0
	if command, ok := request.(interface{ Args() []string }); !ok {
		d.Node, d.Call, d.Text = history.Store, string(nemesis.Query), link
	} else if key, isLock := r.app.keys.namedIn(command.Args()); isLock {
		e.Key = key
	}
	r.hearTraffic(e)
	b := r.sender(c)
	if b == nil {
		return
	}
	b.sent[nemesis.Call(d.Call)]++
	d.Client, d.Nth, d.Position = b.name, b.buys, min(b.sent[nemesis.Call(d.Call)], mostCommands-1)
	if e.Key == "" {
		b.open++
	}
	if e.Key == "" || !b.asked {
		b.moved = time.Now()
	}
	b.asked = e.Key != ""
	r.injector.Intercept(request)
}

// sender is the buyer for whom a copy is at work, or nil if that cannot be told. While a fault
// holds one of two buyers, all is the other's. What soon follows an answer is still the latest buyer's.
func (r *appRun) sender(c *appCopy) *buyer {
	var free, held, latest *buyer
	for _, b := range r.buyers {
		switch {
		case b.copy != c || b.buys == 0:
		case b.isBuying() && r.injector.Holds(b.name):
			held = b
		case b.isBuying() && free != nil:
			return nil
		case b.isBuying():
			free = b
		case time.Since(b.answered) > r.app.patience && !r.injector.Holds(b.name):
		case latest == nil || b.began.After(latest.began):
			latest = b
		}
	}
	switch {
	case free != nil:
		return free
	case held != nil:
		return held
	}
	return latest
}

func (r *appRun) hearTraffic(e *history.Event) {
	if r.lastTraffic = time.Now(); e.F == history.Command && e.Key == "" || e.Detail.Change == history.Created {
		r.lastWork = r.lastTraffic
	}
}

// recordTraffic records a command, a turn or a change of a key. Of a command that is not the
// lock's it keeps only the name, since the rest is the application's data.
func (r *appRun) recordTraffic(e history.Event) {
	d := *e.Detail
	if e.Detail = &d; r.history == nil || e.F == history.Command && (d.Call == "" || d.Sent > r.loop.Now()) {
		// It began outside this run's buys.
		return
	}
	r.hearTraffic(&e)
	b := r.buyer(d.Client)
	current := b != nil && d.Nth == b.buys
	switch {
	case e.F == history.KeyChange && r.app.keys != nil && len(r.app.keys) == 0:
		if d.Client != "" {
			return
		}
		e.Key, d.RedisKey = "", ""
	case e.F == history.KeyChange:
		for _, c := range r.app.copies {
			if c.name == d.Client || b != nil && b.copy == c {
				d.Copy = c.number
			}
		}
		if current && (d.Change == history.Created || d.Change == history.Overwritten) {
			b.granted, b.moved = true, time.Now()
		}
	case e.Key == "":
		if d.Node != history.Store && r.app.keys != nil {
			d.Text, _, _ = strings.Cut(d.Text, " ")
			d.Reply, d.Script = "", ""
		}
		if current {
			b.open, b.moved = b.open-1, time.Now()
		}
	}
	if current && e.F == history.Command && d.Position == 0 {
		// The server did not know the script, whose second sending takes this one's place.
		b.sent[nemesis.Buy]--
	}
	r.Record(e)
}
