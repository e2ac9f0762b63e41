package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lockrig/lockrig/internal/engine/live"
	"github.com/lockrig/lockrig/internal/rig"
	"github.com/lockrig/lockrig/internal/scenario"
	"github.com/lockrig/lockrig/internal/subject"
	"github.com/lockrig/lockrig/internal/subject/app"
	"github.com/lockrig/lockrig/lock"
	"github.com/lockrig/lockrig/nemesis"
	"github.com/lockrig/lockrig/workload"
)

// An application is the subject whose copies outlast a run. Its control run starts them.
type application struct {
	file    *app.File
	running *rig.App
}

// App is the application that a file describes. It has to be closed.
func App(file *app.File) *Lock {
	a := &application{file: file}
	return &Lock{Subject: a, app: a, Name: file.Name(), Label: file.Name(), Nodes: 1, OneNode: true}
}

func (*application) Traits() subject.Traits { return subject.Traits{App: true} }

func (*application) Start(context.Context, lock.Env) (subject.Process, error) {
	return nil, errors.New("an application takes requests, and no calls to its lock")
}

func (a *application) Close() {
	if a.running != nil {
		// A failure of the engine has ended the run that met it.
		_ = a.running.Close()
	}
}

func (a *application) control(ctx context.Context, pool *live.Pool, topology nemesis.Topology) (c *Control, err error) {
	if a.running == nil {
		if a.running, err = pool.OpenApp(ctx, a.file, topology); err != nil {
			return nil, err
		}
	}
	p := a.running.Profile
	c = &Control{Profile: p, TTL: cmp.Or(p.App.Lease, rig.NominalLease), Granted: true, Server: pool.ServerName()}
	if len(p.Keys) == 0 {
		c.NoWitness = "no key in Redis came and went with each buy, so no lock was seen, and none was made to expire"
	}
	return c, nil
}

// admitsKind says why a scenario is for the other kind of subject, or returns nil.
func (c *Control) admitsKind(s scenario.Scenario) error {
	if c.App == nil {
		if slices.ContainsFunc(s.Faults, func(f nemesis.Fault) bool { return f.Call.OnBuyers() || f.Until.OnBuyers() }) {
			return errors.New("this scenario is for an application: give --app FILE")
		}
		return nil
	}
	if s.Workload.Sale == nil && s.Workload.Stock == 0 || s.Workload.Fenced || s.Workload.Threads {
		return errors.New("an application runs a sale, as flash-sale is, or a script that has a stock")
	}
	for _, role := range s.Workload.Script {
		for _, step := range role.Steps {
			if !slices.Contains([]workload.Verb{workload.Buy, workload.Process, workload.Sleep, workload.After}, step.Verb) {
				return fmt.Errorf("an application takes its lock itself, so a buyer cannot %s: its steps are buy, process, sleep and after", step.Verb)
			}
			if step.Verb == workload.Process && !c.App.UniqueOrders {
				return errors.New(`the scenario sends an order twice, and the application's file does not say "unique-orders: true"`)
			}
		}
	}
	for _, f := range s.Faults {
		if f.Call != "" && !f.Call.OnBuyers() || f.Until != "" && f.Until != nemesis.Expired && !f.Until.OnBuyers() {
			return fmt.Errorf("a fault on an application is placed at the call %s or %s, and lasts until %s, %s or %s",
				nemesis.Buy, nemesis.Query, nemesis.RivalsWait, nemesis.RivalsAnswered, nemesis.Expired)
		}
	}
	return nil
}
