package audit

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// A family is keys whose names differ only in an id.
type family struct {
	keyName
	keys []*key
	// declared says that the user named it as a lock.
	declared bool
}

// families groups the keys that may be locks, in order of database and pattern.
func (c *Capture) families(options Options) ([]*family, error) {
	byPattern, declared := map[keyName]*family{}, map[keyName]*family{}
	locks, ignored := globs(options.Locks), globs(options.Ignore)
	for i := range c.keys {
		k := &c.keys[i]
		matches := func(glob *regexp.Regexp) bool { return glob.MatchString(k.name) }
		switch lock := slices.IndexFunc(locks, matches); {
		case slices.ContainsFunc(ignored, matches):
		case lock >= 0:
			join(declared, keyName{k.db, options.Locks[lock]}, k).declared = true
		case k.conditional || namesALock(k.name):
			join(byPattern, keyName{k.db, patternOf(k.name)}, k)
		}
	}
	c.joinSiblings(byPattern)
	named := sortedFamilies(declared)
	for _, pattern := range options.Locks {
		if !slices.ContainsFunc(named, func(f *family) bool { return f.name == pattern }) {
			return nil, fmt.Errorf("--lock %s: no key of the capture has such a name, or another pattern has them all", pattern)
		}
	}
	return append(named, sortedFamilies(byPattern)...), nil
}

func globs(patterns []string) (compiled []*regexp.Regexp) {
	for _, pattern := range patterns {
		quoted := regexp.QuoteMeta(strings.ToValidUTF8(pattern, "\uFFFD"))
		compiled = append(compiled, regexp.MustCompile("(?s)^"+strings.ReplaceAll(quoted, `\*`, ".*")+"$"))
	}
	return compiled
}

func join(families map[keyName]*family, id keyName, keys ...*key) *family {
	if families[id] == nil {
		families[id] = &family{keyName: id}
	}
	families[id].keys = append(families[id].keys, keys...)
	return families[id]
}

func sortedFamilies(byPattern map[keyName]*family) []*family {
	return slices.SortedFunc(maps.Values(byPattern), func(a, b *family) int { return cmp.Or(a.db-b.db, strings.Compare(a.name, b.name)) })
}

// joinSiblings finds the ids that have no digit, such as users' names: single keys that are written
// in the same way and differ in one part.
func (c *Capture) joinSiblings(byPattern map[keyName]*family) {
	const fewest, mostParts = 3, 12
	type parent struct {
		keyName
		writes uint32
	}
	siblings, parents := map[parent][]*family{}, map[*family][]parent{}
	all := sortedFamilies(byPattern)
	for _, f := range all {
		parts := split(nil, f.name)
		if len(f.keys) > 1 || len(parts) > 2*mostParts {
			continue
		}
		writes := c.writesOn(f.keys[0])
		for i := len(parts) - 1; i > 0; i-- {
			if part := parts[i]; part != "*" && !strings.ContainsAny(part, separators) && !namesALock(part) {
				p := parent{keyName{f.db, strings.Join(parts[:i], "") + "*" + strings.Join(parts[i+1:], "")}, writes}
				siblings[p], parents[f] = append(siblings[p], f), append(parents[f], p)
			}
		}
	}
	for _, f := range all {
		for _, p := range parents[f] {
			enough, into := fewest, byPattern[p.keyName]
			if strings.Contains(f.name, "*") {
				enough *= fewest // beside an id, only a crowd of words is one too
			}
			if len(siblings[p]) < enough && (into == nil || enough > fewest || c.writesOn(into.keys[0]) != p.writes) {
				continue
			}
			join(byPattern, p.keyName, f.keys...)
			delete(byPattern, f.keyName)
			break
		}
	}
}

// writesOn is the set of ways in which a key's first requests set it.
func (c *Capture) writesOn(k *key) (ways uint32) {
	const most = 20
	for id, n := k.first, 0; id != none && n < most; id, n = c.ops[id].next, n+1 {
		if o := &c.ops[id]; o.kind == opSet || o.kind == opSetIfFree || o.kind == opFieldAdd {
			ways |= 1 << (o.kind*2 + opKind(c.requests[o.request].form/script))
		}
	}
	return ways
}

const separators = ":/|{}#"

// split keeps each separator as a part of its own.
func split(parts []string, name string) []string {
	for name != "" {
		end := strings.IndexAny(name, separators)
		if end < 0 {
			end = len(name)
		}
		end = max(end, 1)
		parts, name = append(parts, name[:end]), name[end:]
	}
	return parts
}

// patternOf puts a * for each id in a key's name.
func patternOf(name string) string {
	// What is not text is an id to the end, even if some of its bytes are separators.
	if binary := strings.IndexFunc(name, func(r rune) bool { return r < ' ' || r == utf8.RuneError }); binary >= 0 {
		text := name[:strings.LastIndexAny(name[:binary], ":")+1]
		return strings.TrimSuffix(patternOf(text), "*:") + "*"
	}
	parts := split(make([]string, 0, 16), name)
	for i, part := range parts {
		if strings.ContainsAny(part, "0123456789@") && !isVersion(part) {
			parts[i] = withoutID(part, i == 0)
		}
	}
	return strings.Join(parts, "")
}

func isVersion(part string) bool { return len(part) == 2 && part[0] == 'v' }

// withoutID keeps the words around an id, as in order-*.lock. A key's first part also keeps letters that touch the id.
func withoutID(part string, first bool) string {
	const joiners = "-_. ="
	if strings.Contains(part, "@") {
		return "*"
	}
	from, to := 0, len(part)
	for {
		end := strings.IndexAny(part[from:], joiners)
		if end < 0 || !isWord(part[from:from+end]) {
			break
		}
		from += end + 1
	}
	for {
		start := from + strings.LastIndexAny(part[from:to], joiners)
		if start < from || !isWord(part[start+1:to]) {
			break
		}
		to = start
	}
	if stem := strings.TrimRight(part[from:to], "0123456789"); isWord(stem) && (first || namesALock(stem)) {
		from += len(stem)
	}
	return part[:from] + "*" + part[to:]
}

// isWord leaves out what may be a piece of a random id: hexadecimal digits, or letters of mixed case.
func isWord(text string) bool {
	capitals := 0
	for _, c := range text {
		if 'A' <= c && c <= 'Z' {
			capitals++
		} else if c < 'a' || c > 'z' {
			return false
		}
	}
	return len(text) >= 3 && (capitals == len(text) || 4*capitals <= len(text)) && strings.Trim(text, "abcdefABCDEF") != ""
}

var (
	camelCase = regexp.MustCompile(`([a-z])([A-Z])`)
	lockWord  = regexp.MustCompile(`(^|[^a-z])(([a-z]*[^bcf\W_])?locks?|lock(er|key)|mutex(es)?|leases?|leader|semaphores?)($|[^a-z])`)
	otherWord = regexp.MustCompile(`cache|idem|dedup|dupl|uniq|rate.?limit|limiter|throttl|cooldown|debounce|session|nonce|memo|` +
		`(^|[^a-z])(rate|rl|limits?|seen|once|sent|processed|otp|sess|dup|de)($|[^a-z])`)
)

// namesALock takes lock and redlock, but neither block nor clock.
func namesALock(name string) bool {
	lower := strings.ToLower(name)
	if !strings.Contains(lower, "lock") && !strings.Contains(lower, "mutex") && !strings.Contains(lower, "lea") && !strings.Contains(lower, "semaphore") {
		return false
	}
	return strings.HasPrefix(lower, "lock:") || lockWord.MatchString(wordsOf(name))
}

// namesSomethingElse takes the names of caches, limiters and records of what was done.
func namesSomethingElse(name string) bool { return otherWord.MatchString(wordsOf(name)) }

func wordsOf(name string) string { return strings.ToLower(camelCase.ReplaceAllString(name, "$1 $2")) }
