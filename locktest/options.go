package locktest

import (
	"errors"
	"fmt"
	"time"

	"github.com/lockrig/lockrig/internal/outdir"
	"github.com/lockrig/lockrig/internal/run"
	"github.com/lockrig/lockrig/internal/scenario"
	"github.com/lockrig/lockrig/internal/search"
	"github.com/lockrig/lockrig/internal/suggest"
	"github.com/lockrig/lockrig/nemesis"
)

type config struct {
	options        search.Options
	dir            outdir.Dir
	threads, clock bool
}

// An Option changes what [Verify] or [Run] does.
type Option func(*config) error

func set(change func(*config)) Option {
	return func(c *config) error {
		change(c)
		return nil
	}
}

// Nodes gives the lock that many independent servers, and not one.
func Nodes(n int) Option {
	return func(c *config) error {
		if c.options.Nodes = n; n < 1 || n > scenario.MostNodes {
			return fmt.Errorf("nodes must be from 1 to %d", scenario.MostNodes)
		}
		return nil
	}
}

// Topology runs the lock on real servers with replicas and elections: "replica",
// "sentinel" or "cluster". Its factory gets the right client from [lock.Env.Client].
func Topology(t nemesis.Topology) Option {
	return func(c *config) error { return c.options.Topology.UnmarshalText([]byte(t)) }
}

// Threads says that goroutines may share one [lock.Locker], and has the search make them rivals.
func Threads() Option { return set(func(c *config) { c.threads = true }) }

// Clock says that the lock reads the wall clock from [lock.Env.Now] and states its
// deadlines on it, and has the search offset and step that clock.
func Clock() Option { return set(func(c *config) { c.clock = true }) }

// TTL tries only this lease. Otherwise it is 250 ms, and 10 s too in the simulator.
func TTL(ttl time.Duration) Option { return set(func(c *config) { c.options.TTL = ttl }) }

// Budget is the wall time to spend. Otherwise the search ends soon after it has tried every single fault.
func Budget(d time.Duration) Option { return set(func(c *config) { c.options.Budget = d }) }

// FailFast stops the search at its first violation, which is shrunk and replayed.
func FailFast() Option { return set(func(c *config) { c.options.FailFast = true }) }

// Jobs lets at most n runs go on at once.
func Jobs(n int) Option {
	return func(c *config) error {
		if c.options.Jobs = n; n < 1 {
			return errors.New("jobs must be at least 1")
		}
		return nil
	}
}

// Seed changes all that is drawn at random.
func Seed(seed int64) Option { return set(func(c *config) { c.options.Seed = seed }) }

// Dir is where counterexamples are saved and replayed from, in place of testdata/lockrig/TESTNAME.
func Dir(path string) Option { return set(func(c *config) { c.dir = outdir.Dir(path) }) }

// Engine uses only "sim" or only "live". Otherwise the search is simulated where it can be, and then goes live.
func Engine(name string) Option {
	return func(c *config) (err error) {
		c.options.Engine, err = suggest.OneOf("engine", name, run.Sim, run.Live)
		return err
	}
}

// Shard does only the i-th of n parts of the search, counting from one.
func Shard(i, n int) Option {
	return func(c *config) (err error) {
		c.options.Shard, err = search.ParseShard(fmt.Sprintf("%d/%d", i, n))
		return err
	}
}

// Accept lets known findings pass. Each is "ANOMALY" or "ANOMALY:TRIGGER", as a failing test lists them.
func Accept(findings ...string) Option {
	return func(c *config) error {
		for _, text := range findings {
			known, err := search.ParseKnown(text)
			if err != nil {
				return err
			}
			c.options.Accept = append(c.options.Accept, known)
		}
		return nil
	}
}
