// Package catalog lists the locks that lockrig knows by name: its own, the
// flawed ones, and real libraries.
package catalog

import (
	"embed"
	"runtime/debug"
	"slices"
	"strings"
	"sync"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/internal/catalog/kinds"
	"github.com/lockrig/lockrig/lock"
	"github.com/lockrig/lockrig/lock/flawed"
	"github.com/lockrig/lockrig/nemesis"
)

// A Lock is one entry of the catalog.
type Lock struct {
	// Name is how the command line and scenarios spell it.
	Name string
	// Version is that of a real library, as in "4.18.1", and empty for lockrig's
	// own locks and in test binaries, which record no versions.
	Version string
	// About says what the lock is, in one line.
	About   string
	Factory lock.Factory
	// Nodes is how many servers it runs on unless told otherwise.
	Nodes int
	// Quorum says that it can use several servers.
	Quorum bool
	// Threads and Clock say that a search shares it between goroutines, and moves its wall clock.
	Threads, Clock bool
	// Topology is the one that it runs on unless told otherwise, if it cannot do without.
	Topology nemesis.Topology
	// Kind is what it is, if that is not a mutex.
	Kind string
	// Flaw is the harm that a flawed lock was written to have, and empty for any other.
	Flaw checker.Anomaly
}

const quorumNodes = 5

// All lists the correct locks, then the libraries, then the flawed locks, and last the other kinds.
func All() []Lock {
	badQuorum := flawedLock("bad-quorum", flawed.BadQuorum, checker.DoubleHolder, "takes a yes from a minority of its servers")
	badQuorum.Nodes, badQuorum.Quorum = quorumNodes, true
	ignoresWait := flawedLock("ignores-wait", flawed.IgnoresWait, checker.DoubleHolder, "sends WAIT and does not check the count")
	ignoresWait.Topology = nemesis.Replica
	tokenInField := flawedLock("token-in-field", flawed.TokenInField, checker.WrongOwnerDelete,
		"keeps the token in a field that threads share")
	processToken := flawedLock("process-token", flawed.ProcessToken, checker.WrongOwnerDelete, "has one token for all threads of a process")
	getSet := flawedLock("setnx-getset", flawed.SetNXGetSet, checker.DoubleHolder,
		"takes over by a deadline that another client's clock wrote")
	tokenInField.Threads, processToken.Threads, getSet.Clock = true, true, true
	return append([]Lock{
		{Name: "reference", Factory: lock.Reference, Nodes: 1, Threads: true, Clock: true,
			About: "SET NX PX with a random token; compare-and-delete in Lua"},
		{Name: "renewing", Factory: lock.Renewing, Nodes: 1, Threads: true, Clock: true,
			About: "the reference lock with a watchdog that renews it and signals a loss"},
		{Name: "fenced", Factory: lock.Fenced, Nodes: 1, Threads: true, Clock: true,
			About: "the reference lock with a fencing token for each grant"},
		{Name: "redlock", Factory: lock.Redlock, Nodes: quorumNodes, Quorum: true, Threads: true, Clock: true,
			About: "the reference lock on a majority of independent servers"},
		{Name: "replicated", Factory: lock.Replicated, Nodes: 1, Threads: true, Clock: true, Topology: nemesis.Replica,
			About: "the reference lock, granted only once WAIT says that a replica has the key"},

		{Name: "redsync", Version: version(linked(), redsyncModule), Factory: newRedsync, Nodes: 1, Threads: true, Quorum: true,
			About: "go-redsync/redsync, unmodified"},
		{Name: "redislock", Version: version(linked(), redislockModule), Factory: newRedislock, Nodes: 1, Threads: true,
			About: "bsm/redislock, unmodified"},

		flawedLock("none", flawed.None, checker.DoubleHolder, "no lock at all"),
		flawedLock("get-then-set", flawed.GetThenSet, checker.DoubleHolder, "looks with GET, then takes the lock with SET"),
		flawedLock("no-ttl", flawed.NoTTL, checker.NeverFreed, "sets a key that never expires"),
		flawedLock("setnx-then-expire", flawed.SetNXThenExpire, checker.NeverFreed, "sets the key first and its TTL second"),
		flawedLock("plain-del", flawed.PlainDel, checker.WrongOwnerDelete, "releases with DEL, whoever holds the key"),
		flawedLock("get-then-del", flawed.GetThenDel, checker.WrongOwnerDelete, "checks the owner with GET, then releases with DEL"),
		flawedLock("shared-token", flawed.SharedToken, checker.WrongOwnerDelete, "gives every client the same token"),
		flawedLock("blind-extend", flawed.BlindExtend, checker.WrongOwnerExtend, "extends with PEXPIRE, whoever holds the key"),
		flawedLock("reused-token", flawed.ReusedToken, checker.WrongOwnerDelete, "keeps one token for all the tries of a wait"),
		flawedLock("late-deadline", flawed.LateDeadline, checker.DoubleHolder, "counts the lease from the reply"),
		flawedLock("silent-watchdog", flawed.SilentWatchdog, checker.SilentLoss, "does not signal a loss when it is cut off"),
		flawedLock("leaky-watchdog", flawed.LeakyWatchdog, checker.NeverFreed, "goes on renewing after a cancelled or failed call"),
		flawedLock("creeping-watchdog", flawed.CreepingWatchdog, checker.SilentLoss, "adds a TTL to its last deadline at each renewal"),
		badQuorum, tokenInField, processToken, getSet, ignoresWait,
	}, otherKinds()...)
}

func flawedLock(name string, factory lock.Factory, flaw checker.Anomaly, about string) Lock {
	return Lock{Name: "flawed/" + name, About: about, Factory: factory, Nodes: 1, Flaw: flaw}
}

// Find looks a lock up by its exact name.
func Find(name string) (Lock, bool) {
	all := All()
	i := slices.IndexFunc(all, func(l Lock) bool { return l.Name == name })
	if i < 0 {
		return Lock{}, false
	}
	return all[i], true
}

//go:embed redsync.go redislock.go
var wrappers embed.FS

// Names lists the names of All.
func Names() (names []string) {
	for _, l := range All() {
		names = append(names, l.Name)
	}
	return names
}

// Source is a lock's code and its path in the repository. For a library it is lockrig's wrapper.
func Source(name string) (filename, code string, ok bool) {
	if _, found := Find(name); !found {
		return "", "", false
	}
	if strings.HasPrefix(name, "flawed/") {
		return flawed.Source(name)
	}
	if text, err := wrappers.ReadFile(name + ".go"); err == nil {
		return "internal/catalog/" + name + ".go", string(text), true
	}
	if filename, code, ok = kinds.Source(name); ok {
		return filename, code, true
	}
	return lock.Source(name)
}

var linked = sync.OnceValue(func() []*debug.Module {
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Deps
	}
	return nil
})

func version(deps []*debug.Module, module string) string {
	for _, dep := range deps {
		if dep.Path != module {
			continue
		}
		if dep.Replace != nil {
			dep = dep.Replace
		}
		return strings.TrimPrefix(dep.Version, "v")
	}
	return ""
}
