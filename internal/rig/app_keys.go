package rig

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/scenario"
)

// lockKeys match the names of an application's locks.
type lockKeys []*regexp.Regexp

func (k lockKeys) has(key string) bool {
	return slices.ContainsFunc(k, func(pattern *regexp.Regexp) bool { return pattern.MatchString(key) })
}

// namedIn gives the lock that a command is about, which may be inside a hash tag. Waiters subscribe
// to channels with any name, or block on lists, so that counts as the lock's too.
func (k lockKeys) namedIn(args []string) (key string, isLock bool) {
	for _, arg := range args[1:] {
		_, tag, _ := strings.Cut(arg, "{")
		tag, _, _ = strings.Cut(tag, "}")
		for _, name := range []string{arg, tag} {
			if name != "" && k.has(name) {
				return name, true
			}
		}
	}
	return "channel", len(k) > 0 && waits.MatchString(args[0])
}

var (
	// varying is a part of a key that changes from buy to buy: an item, an order, a hash or a UUID.
	varying = regexp.MustCompile(`[0-9a-fA-F][0-9a-fA-F-]{8,}[0-9a-fA-F]`)
	// waits is a command with which a client waits to be told of a release.
	waits = regexp.MustCompile(`(?i)SUBSCRIBE$|^B[LRZ]\w*POP|^BLMOVE$`)
	// conditional is a command that can create a key only if it is not there.
	conditional = regexp.MustCompile(`(?i)^(EVAL|FCALL|EXEC|INCR|\w*SETNX|SET .* NX\b)`)
)

// patternOf is the expression for a key of any item or order.
func patternOf(key string) string {
	parts := varying.Split(key, -1)
	for i := range parts {
		parts[i] = regexp.QuoteMeta(parts[i])
	}
	return "^" + strings.Join(parts, varying.String()) + "$"
}

// A sighting is a key that one buy made and deleted.
type sighting struct {
	key string
	run int
	ttl time.Duration
	// sure is false for a key that may be a cache's entry, which comes and goes too.
	sure bool
}

// learnKeys finds the lock's keys and their longest lease, from runs without faults on different items.
func learnKeys(runs []*history.History) (keys lockKeys, lease time.Duration) {
	var all []sighting
	for i, h := range runs {
		all = append(all, sightings(h, i)...)
	}
	if slices.ContainsFunc(all, func(s sighting) bool { return s.sure }) {
		all = slices.DeleteFunc(all, func(s sighting) bool { return !s.sure })
	}
	byPattern := map[string][]sighting{}
	for _, s := range all {
		byPattern[patternOf(s.key)] = append(byPattern[patternOf(s.key)], s)
	}
	keys = lockKeys{}
	keep := func(pattern string, seen []sighting) bool {
		compiled, err := regexp.Compile(pattern)
		// A pattern that fits the keys of only one item would fit no later one.
		if err != nil || !slices.ContainsFunc(seen, func(s sighting) bool { return s.run != seen[0].run }) {
			return false
		}
		keys = append(keys, compiled)
		for _, s := range seen {
			lease = max(lease, s.ttl)
		}
		return true
	}
	var odd []sighting
	for _, pattern := range slices.Sorted(maps.Keys(byPattern)) {
		if seen := byPattern[pattern]; !keep(pattern, seen) {
			odd = append(odd, seen...)
		}
	}
	if odd != nil {
		keep(patternAround(odd), odd)
	}
	if lease > 0 {
		lease = max(lease.Round(scenario.ShortestTTL), scenario.ShortestTTL)
	}
	return keys, lease
}

var word = regexp.MustCompile(`[[:alnum:]+/=%]+|.`)

// patternAround is the expression for keys that differ in some other way, as a shard's number or base64 does.
func patternAround(seen []sighting) string {
	before := word.FindAllString(seen[0].key, -1)
	after := slices.Clone(before)
	for _, s := range seen[1:] {
		words := word.FindAllString(s.key, -1)
		for len(before) > len(words) || !slices.Equal(before, words[:len(before)]) {
			before = before[:len(before)-1]
		}
		for len(after) > len(words) || !slices.Equal(after, words[len(words)-len(after):]) {
			after = after[1:]
		}
	}
	between := "[^:]+"
	prefix, suffix := strings.Join(before, ""), strings.Join(after, "")
	if slices.ContainsFunc(seen, func(s sighting) bool { return strings.Count(s.key, ":") > strings.Count(prefix+suffix, ":") }) {
		between = ".+"
	}
	return "^" + regexp.QuoteMeta(prefix) + between + regexp.QuoteMeta(suffix) + "$"
}

// sightings leaves out a key that was set outright after its buy's first query: that is a cache being filled.
func sightings(h *history.History, run int) (found []sighting) {
	type buy struct {
		client string
		nth    int
	}
	type life struct {
		created *history.Detail
		ttl     time.Duration
	}
	commands, deletes, firstQuery, lookedUp := map[int]string{}, map[int]bool{}, map[buy]time.Duration{}, map[buy][]*history.Detail{}
	for _, e := range h.Events {
		switch d := e.Detail; {
		case e.F == history.Command && d.Node == history.Store && d.Position == 1:
			firstQuery[buy{d.Client, d.Nth}] = d.Sent
		case e.F == history.Command:
			if commands[d.ID] = d.Text; strings.HasPrefix(d.Text, "GET ") {
				lookedUp[buy{d.Client, d.Nth}] = append(lookedUp[buy{d.Client, d.Nth}], d)
			}
		case e.F == history.KeyChange && d.Change == history.Deleted:
			deletes[d.ID] = true
		}
	}
	lives := map[string]*life{}
	for _, e := range h.Events {
		if e.F != history.KeyChange {
			continue
		}
		d := e.Detail
		switch l, by := lives[d.RedisKey], (buy{d.Client, d.Nth}); {
		case d.Change == history.Created:
			lives[d.RedisKey] = &life{d, e.TTL}
		case l == nil:
		case d.Change != history.Deleted:
			l.ttl = max(l.ttl, e.TTL)
		case deletes[l.created.ID] || (buy{l.created.Client, l.created.Nth}) != by:
			// A release made it, for its own retries; or it outlived its buy.
		default:
			missed := slices.ContainsFunc(lookedUp[by], func(get *history.Detail) bool {
				return get.Sent < l.created.Sent && strings.HasPrefix(d.RedisKey, strings.TrimSuffix(get.Text[len("GET "):], "…"))
			})
			at, queried := firstQuery[by]
			if sure := conditional.MatchString(commands[l.created.ID]) && !missed; sure || !queried || l.created.Sent < at {
				found = append(found, sighting{d.RedisKey, run, l.ttl, sure})
			}
		}
	}
	return found
}
