package rig

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/rig/traffic"
	"github.com/lockrig/lockrig/internal/subject/app"
)

// Before an application can pass, its file has to mean what it says, and lockrig has to know where the state lives.

const noFault = "with no fault at all, "

// checkFirstAnswers is for a run of one call on a fresh item.
func (a *App) checkFirstAnswers(r *appRun) error {
	caller := r.actors[0]
	for _, reply := range caller.replies {
		switch field := a.file.FieldOf(cmp.Or(caller.steps[0].Name, app.Buy)); {
		case !a.file.IsShop() && reply.Outcome == app.Unknown:
			return caller.copy.Explain(a.file.Mistake(field, noFault+"it failed with %s", reply.Text))
		case !a.file.IsShop():
		case reply.Outcome == app.Unknown:
			return caller.copy.Explain(a.file.Mistake(field, noFault+"a buy got an answer that the file does not list: %s", reply.Text))
		// A buy may come before the late release of the one before it.
		case reply.Outcome != app.Sold && (reply.Outcome != app.Busy || a.salesHaveField == nil):
			return caller.copy.Explain(a.file.Mistake(field, noFault+"a buy of an item that was in stock was answered %s: %s",
				reply.Outcome, reply.Text))
		}
	}
	return nil
}

// proveShop shows that the stock reads back as it was set, falls with each sale, and runs out.
func (a *App) proveShop(ctx context.Context) error {
	const stock = 2
	a.learnLocks()
	c, file := a.copies[0], a.file
	for _, buys := range []int{0, 1, stock + 1} {
		r, err := a.alone(ctx, c, slices.Repeat([]string{app.Buy}, buys), stock, runMode{reads: true})
		if err = cmp.Or(err, r.stockErr); err != nil {
			return err
		}
		sales := int64(len(slices.DeleteFunc(slices.Clone(r.replies()), func(reply app.Reply) bool { return reply.Outcome != app.Sold })))
		switch {
		case sales > stock:
			err = file.Mistake("sold",
				noFault+"one buyer was sold %d of a stock of %d; the last answer was %s. Either reset does not set the stock, "+
					`or "sold" matches a refusal too. An operation that has no stock goes under "calls"`, sales, stock,
				r.replies()[stock].Text)
		case buys > stock && r.replies()[stock].Outcome == app.Unknown && len(file.SoldOut) > 0:
			err = file.Mistake("sold-out", noFault+"a buy past the stock got an answer that the file does not list: %s",
				r.replies()[stock].Text)
		case buys > stock && slices.ContainsFunc(r.replies()[:stock], func(reply app.Reply) bool { return reply.Outcome == app.SoldOut }):
			err = file.Mistake("buy", noFault+`a stock of %d was sold out after %d. An operation that has no stock goes under "calls"`,
				stock, sales)
		case r.left != nil && buys == 0 && *r.left != stock:
			err = file.Mistake("stock", noFault+"an item that reset had just given a stock of %d reads as %d", stock, *r.left)
		case r.left != nil && buys == 1 && *r.left != stock-sales:
			err = file.Mistake("stock", noFault+"a stock of %d was %d after %d sale. Each sale has to take one before it is answered, "+
				`from a stock that the copies share; if it is counted later, leave out "stock"`, stock, *r.left, sales)
		case r.check != nil && buys > 0 && !r.check.OK():
			err = a.checkFailsAlone(r)
		}
		if err != nil {
			return c.Explain(err)
		}
	}
	return nil
}

func (a *App) checkFailsAlone(r *appRun) error {
	return a.file.Mistake("check",
		noFault+"and one call at a time (%s), it failed with %s. So it cannot show a race: mend it, or the application",
		r.inWords(), r.check.Text)
}

// findState holds each link in turn, and Redis, to see which of them a read of the state needs.
func (a *App) findState(ctx context.Context) error {
	file, c := a.file, a.copies[len(a.copies)-1]
	reader := cmp.Or(file.State, file.Stock, file.Check)
	// A command has its own way to the links.
	canTry := reader != nil && reader.Run == ""
	var needed bool
	for _, name := range append(file.LinkNames(), "") {
		hold := func() (resume func()) { return c.wire.Pause() }
		if name != "" {
			hold = c.relays[name].Pause
		}
		needs := canTry && a.readNeeds(ctx, c, reader, hold)
		if needed = needed || needs; name == "" {
			a.Profile.App.StateInReach = len(file.Links) > 0 || a.writesToRedis() && (needs || !canTry)
		} else if !needs && !a.workUses(name) {
			return c.Explain(file.Mistake("links."+name, "none of the work uses this link, and the state can be read without it. "+
				"So no fault can reach that server: the application has to connect to {%s}", name))
		}
	}
	if canTry && !needed && len(file.Links) > 0 && !a.Profile.App.Background {
		return c.Explain(file.Mistake("links",
			"the state can be read while every link is held, so it lives somewhere else: name that server here"))
	}
	a.control = nil
	return nil
}

// readNeeds reports whether a read of a fresh item waits for what is held.
func (a *App) readNeeds(ctx context.Context, c *appCopy, reader *app.Action, hold func() (resume func())) bool {
	ctx, cancel := context.WithTimeout(ctx, actionLimit)
	defer cancel()
	fresh := func() *app.Session {
		s := a.file.NewSession(a.newID())
		_ = s.Reset(ctx, a.copies[0].Copy, new(int64(1))) // it has worked in every run so far
		return s
	}
	s, began := fresh(), time.Now()
	s.Read(ctx, c.Copy, reader)
	limit := 3*time.Since(began) + patience
	s = fresh()
	var resume func()
	a.loop.Do(func() { resume = hold() })
	answered := make(chan app.Reply, 1)
	go func() { answered <- s.Read(ctx, c.Copy, reader) }()
	select {
	case reply := <-answered:
		a.loop.Do(resume)
		return reply.Answer == nil || reply.Answer.Status >= 500
	case <-time.After(limit):
		a.loop.Do(resume)
		<-answered
		return true
	}
}

// workUses goes by what most runs sent, since a slow health check comes in a few.
func (a *App) workUses(link string) bool {
	runs := 0
	for _, run := range a.control {
		if slices.ContainsFunc(run.Sent, func(s *traffic.Sent) bool { return s.By != "" && s.Link == link }) {
			runs++
		}
	}
	return runs >= traffic.SteadyRuns
}

// writesToRedis reports whether the work changes a key that is neither a lock nor made afresh to expire.
func (a *App) writesToRedis() bool {
	return slices.ContainsFunc(a.control, func(run traffic.Run) bool {
		return slices.ContainsFunc(run.Changes, func(e history.Event) bool {
			d := e.Detail
			return d.Nth > 0 && !a.locks.Has(d.RedisKey) && (d.Change != history.Created || e.TTL == 0)
		})
	})
}
