package traffic

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/redis/command"
	"github.com/lockrig/lockrig/internal/redis/lockkey"
)

// A Run is what the copies sent for one fresh item, with no fault, and what that did to every key.
type Run struct {
	// Call is the run's call, if it made no other.
	Call    string
	Sent    []*Sent
	Changes []history.Event
}

// Sent is a message of a run.
type Sent struct {
	Message
	// ID numbers it as its changes do.
	ID, Copy int
	// By is the call or the background work that sent it, and empty for what a copy sends anyway.
	By         string
	Background bool
	// Woke says that its answer brought background work, so that the keys which it made are a queue's own.
	Woke bool
}

// Locks are the families of keys that an application takes and gives back.
type Locks struct {
	// Taken are those under which its calls work, and Lease is the longest that they were given.
	Taken []string
	Lease time.Duration
	// Others are the rest, such as a queue's or another job's.
	Others []string

	patterns []*regexp.Regexp
}

// Has reports whether a key is of a family that the calls take.
func (l *Locks) Has(key string) bool {
	return slices.ContainsFunc(l.patterns, func(pattern *regexp.Regexp) bool { return pattern.MatchString(key) })
}

// Channel stands for the lock of a command that waits to be told of a release.
const Channel = "channel"

// NamedIn gives the lock that a command is about, which may be a script's argument or inside a hash tag.
func (l *Locks) NamedIn(args []string) (key string, isLock bool) {
	names := command.Keys(args)
	if len(names) == 0 || command.Is(args[0], command.Script) {
		names = args[1:]
	}
	for _, name := range names {
		_, tag, _ := strings.Cut(name, "{")
		if tag, _, _ = strings.Cut(tag, "}"); l.Has(name) {
			return name, true
		} else if tag != "" && l.Has(tag) {
			return tag, true
		}
	}
	return "", false
}

func patternOf(family string) *regexp.Regexp {
	id := `[^:]+`
	if strings.Trim(family, "*") == "" {
		id = `[[:xdigit:]-]*\d[[:xdigit:]-]*` // any other word would be some other key
	}
	return regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(strings.ToValidUTF8(family, "")), `\*`, id) + "$")
}

// A family is what the runs show of keys with one pattern.
type family struct {
	lockkey.Usage
	lease time.Duration
	// claims counts the grants by which background work made sure, for a time, that the work was its own.
	claims int
	// own has the runs in which a call took such a key itself, and over counts, by call, those in which one was held during its work.
	own  map[int]bool
	over map[string]int
}

// LearnLocks goes by what is done to each family of keys. One is the calls' lock
// if they take it for more than one item, or if most runs of some call work under it.
// Not all need to: a timer may have been granted its lock just before a run began.
func LearnLocks(runs []Run) *Locks {
	families, runsOf := map[string]*family{}, map[string]int{}
	for i, run := range runs {
		runsOf[run.Call]++
		covered := map[*family]bool{}
		for _, g := range run.grants() {
			name := lockkey.Pattern(g.key)
			if families[name] == nil {
				families[name] = &family{Usage: lockkey.Usage{Name: name}, own: map[int]bool{}, over: map[string]int{}}
			}
			f := families[name]
			if g.count(&f.Usage); g.made.Woke {
				continue
			}
			if f.lease = max(f.lease, g.ttl); g.isClaim() {
				f.claims++
			}
			if g.made.By != "" {
				f.own[i] = true
			}
			// A lock that is taken at every poll counts as the work's own until the polls are known.
			if (g.made.By != "" || g.coversWork) && !covered[f] {
				covered[f] = true
				f.over[run.Call]++
			}
		}
	}
	locks := &Locks{}
	for _, nature := range []lockkey.Nature{lockkey.Lock, lockkey.Unclear} {
		foundSure := len(locks.Taken) > 0
		for _, name := range slices.Sorted(maps.Keys(families)) {
			switch f := families[name]; {
			case f.nature() != nature || locks.Has(name):
			case f.isTaken(runsOf) && !foundSure:
				locks.Taken, locks.patterns = append(locks.Taken, name), append(locks.patterns, patternOf(name))
				locks.Lease = max(locks.Lease, f.lease)
			case nature == lockkey.Lock:
				locks.Others = append(locks.Others, name)
			}
		}
	}
	locks.Others = slices.DeleteFunc(locks.Others, locks.Has)
	return locks
}

// nature allows that a worker's claim, which is never released or is overwritten with "done", may be all the lock that it has.
func (f *family) nature() lockkey.Nature {
	if 2*f.claims > f.Grants {
		return max(f.Nature(), lockkey.Unclear)
	}
	return f.Nature()
}

func (f *family) isTaken(runsOf map[string]int) bool {
	for call, covered := range f.over {
		if covered > 1 && 2*covered > runsOf[call] {
			return true
		}
	}
	return len(f.own) > 1
}

// A grant is one life of a key.
type grant struct {
	key  string
	made *Sent
	ttl  time.Duration
	// before and after are the other commands of its maker that name the key.
	before, after []*Sent
	// endedBy deleted it, or cut its TTL short.
	endedBy                        *Sent
	rewritten, expired, coversWork bool
}

func (g *grant) isClaim() bool {
	condition, _ := command.ConditionOf(g.made.Args)
	return g.made.Background && condition == command.IfFree && g.ttl > 0 && g.coversWork
}

func (r Run) grants() (all []*grant) {
	byID, live := map[int]*Sent{}, map[string]*grant{}
	for _, s := range r.Sent {
		byID[s.ID] = s
	}
	for _, e := range r.Changes {
		d := e.Detail
		switch g, by := live[d.RedisKey], byID[d.ID]; {
		case d.Change == history.Created && by != nil:
			live[d.RedisKey] = &grant{key: d.RedisKey, made: by, ttl: e.TTL}
			all = append(all, live[d.RedisKey])
		case g == nil || g.endedBy != nil:
		case d.Change == history.Expired:
			g.expired = true
		case by == nil:
		case d.Change == history.Deleted, by != g.made && 0 < e.TTL && e.TTL < g.ttl/2:
			g.endedBy = by
		case d.Change == history.Overwritten && by != g.made && e.TTL != g.ttl && !command.Is(by.Args[0], command.Script):
			g.rewritten = true
		default:
			g.ttl = max(g.ttl, e.TTL)
		}
	}
	// A key that a release makes, for its own retries, is no lock. Nor is one that a script makes for good, as a queue's lists are.
	all = slices.DeleteFunc(all, func(g *grant) bool {
		byRelease := slices.ContainsFunc(all, func(other *grant) bool { return other.endedBy == g.made })
		givenBack := g.endedBy != nil && g.endedBy.By == g.made.By && g.made.By != ""
		return byRelease || g.ttl == 0 && !givenBack && command.Is(g.made.Args[0], command.Script|command.Transaction)
	})
	for _, g := range all {
		r.surround(g)
	}
	return all
}

func (r Run) surround(g *grant) {
	for _, s := range r.Sent {
		held := s.ID > g.made.ID && (g.endedBy == nil || s.ID <= g.endedBy.ID)
		switch names := slices.Contains(s.Args, g.key); {
		case s.Copy != g.made.Copy || s == g.made:
		case !names:
			g.coversWork = g.coversWork || held && s.By != ""
		case s.ID < g.made.ID && s.By == g.made.By:
			g.before = append(g.before, s)
		case held && (s.By == g.made.By || s == g.endedBy):
			g.after = append(g.after, s)
		}
	}
}

func (g *grant) count(u *lockkey.Usage) {
	has := func(sent []*Sent, is func(*Sent) bool) bool { return slices.ContainsFunc(sent, is) }
	add := func(counter *int, holds bool) {
		if holds {
			*counter++
		}
	}
	watched := has(g.before, func(s *Sent) bool { return strings.EqualFold(s.Args[0], "WATCH") })
	read := has(g.before, func(s *Sent) bool { return command.Is(s.Args[0], command.Reads) })
	// A release that comes after the lease has run out changes nothing, and is a release all the same.
	lateRelease := g.expired && has(g.after, func(s *Sent) bool { return command.Is(s.Args[0], command.Script|command.Deletes) })
	released := g.endedBy != nil || lateRelease
	u.Grants++
	exclusive := watched || command.Exclusive(g.made.Args) && !command.Is(g.made.Args[0], command.Transaction)
	add(&u.Exclusive, exclusive)
	add(&u.AfterRead, read)
	add(&u.Documents, read && !watched && !lockkey.NamesALock(g.key))
	add(&u.Released, released)
	add(&u.ByTakers, released && len(g.after) > 0)
	add(&u.Rewritten, g.rewritten)
	add(&u.Expired, g.expired && !released)
	showsToken := func(s *Sent) bool { return g.made.SharesToken(s.Message) }
	// A queue takes back its own entry by an id too, in a key that keeps nobody out.
	add(&u.OwnerChecks, (exclusive || read || lockkey.NamesALock(g.key)) && released && has(g.after, showsToken))
}

var keyPart = regexp.MustCompile(`[[:alnum:]]+`)

// NamesWhatIsLocked reports whether some traffic has all that sets a key apart from those that its sender holds.
func NamesWhatIsLocked(sent []byte, key string, held []string) bool {
	own, words := keyPart.FindAllString(strings.Join(held, " "), -1), keyPart.FindAllString(string(sent), -1)
	apart := slices.DeleteFunc(keyPart.FindAllString(key, -1), func(part string) bool { return slices.Contains(own, part) })
	return len(apart) > 0 && !slices.ContainsFunc(apart, func(part string) bool { return !slices.Contains(words, part) })
}
