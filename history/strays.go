package history

import (
	"bytes"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// strays are the unknown fields of lock calls that lack a key, a TTL, an outcome or an error, and may have it under that name.
type strays map[strayID]*stray

type strayID struct {
	name   string
	wanted field
}

type stray struct {
	at     place
	first  string
	varies bool
	// firstUser has, by value, the first process to use it, and firstValue the reverse.
	firstUser, firstValue map[string]string
	// shared says that two processes use one value, and changes that one process uses two.
	shared, changes bool
}

// The names that people give a lock's name, its lease and a call's outcome, as fold leaves them.
var (
	keyLike     = regexp.MustCompile(`^(.*\.)?(name|(redis)?key(name)?|(lock|mutex|lease)(name|key)|lock(id)?|mutex|resource(s|name|key|id)?)$`)
	ttlLike     = regexp.MustCompile(`^(.*\.)?((lock|lease)?ttl.*|lease(time|duration|ms|millis|sec).*|expir(y|e|es|ation)(in)?(ms|millis|s|secs?|seconds)?|px|ex)$`)
	outcomeLike = regexp.MustCompile(`^(.*\.)?(ok|success(ful)?|result|status|outcome|acquired|granted|locked|got|obtained|level|severity|phase|state)$`)
	errorLike   = regexp.MustCompile(`^(.*\.)?((err(or)?|exc(eption)?|failure)s?(\..*|msg|message|code|type|info)?|stack(trace)?|traceback|failed|denied|refused|busy)$`)
	refusalLike = regexp.MustCompile(`(?i)^false$|fail|busy|denied|refus|reject|already|taken|conflict|err|time.?out|\bnot\b`)
	emptyLike   = regexp.MustCompile(`^(null|false|0|""|\[\]|"(<nil>|nil|null|None)")$`)
	dateLike    = regexp.MustCompile(`^"\d{4}-`)
)

// otherFields has an object's unknown fields, with those of the objects in it under paths such as ctx.lock.
func (o *object) otherFields() map[string]string {
	fields := map[string]string{}
	var add func(prefix string, object []byte)
	add = func(prefix string, object []byte) {
		var members map[string]jsontext.Value
		_ = json.Unmarshal(object, &members, scanOptions) // the decoder has checked it
		for name, value := range members {
			if value.Kind() == '{' {
				add(prefix+name+".", value)
			} else {
				fields[prefix+name] = string(value)
			}
		}
	}
	add("", slices.Concat([]byte("{"), bytes.TrimSuffix(o.others, []byte(",")), []byte("}")))
	return fields
}

// otherNames ends a message about a missing field.
func (o *object) otherNames() string {
	names := slices.Sorted(maps.Keys(o.otherFields()))
	if len(names) == 0 {
		return ""
	}
	names = names[:min(len(names), 3*namesShown)]
	for i, name := range names {
		names[i] = excerpt([]byte(name))
	}
	return " (this line has " + strings.Join(names, ", ") + ")"
}

// examine looks at the unknown fields of a log's first lock calls. Assumed says that the line states no outcome.
func (b *builder) examine(e *Event, oneLine, assumed bool) {
	const mostLines = 2000
	r := &b.record
	if len(r.others) == 0 || b.segment.examined == mostLines || e.F != Acquire && e.F != Extend {
		return
	}
	b.segment.examined++
	for name, value := range r.otherFields() {
		folded := fold(name)
		lacks := [...]bool{
			fieldKey:   e.Key == "" && e.F == Acquire && (keyLike.MatchString(folded) || (e.Type == Invoke || oneLine && e.Type == OK) && value[0] == '"' && !dateLike.MatchString(value)),
			fieldTTL:   !r.has(fieldTTL) && !e.HasUntil && ttlLike.MatchString(folded),
			fieldType:  assumed && e.Type == OK && !errorLike.MatchString(folded) && (outcomeLike.MatchString(folded) || value == "true" || value == "false"),
			fieldError: assumed && e.Type == OK && errorLike.MatchString(folded) && !emptyLike.MatchString(value),
		}
		for wanted, lacking := range lacks {
			if lacking && !b.mapping.replaced[wanted] {
				b.strays.see(strayID{name, field(wanted)}, value, e.Process, b.place(r.line))
			}
		}
	}
}

func (s strays) see(id strayID, value, process string, at place) {
	const mostFields, mostValues = 100, 2000
	field := s[id]
	if field == nil {
		if len(s) == mostFields {
			return
		}
		field = &stray{at: at, first: value, firstUser: map[string]string{}, firstValue: map[string]string{}}
		s[id] = field
	}
	field.varies = field.varies || value != field.first
	differs := func(first map[string]string, of, is string) bool {
		was, known := first[of]
		if !known && len(first) < mostValues {
			first[of] = is
		}
		return known && was != is
	}
	field.shared = differs(field.firstUser, value, process) || field.shared
	field.changes = differs(field.firstValue, process, value) || field.changes
}

// reviewStrays says which unknown fields must be accounted for. Keyed says that some acquires do have a key.
func (b *builder) reviewStrays(r *review, ttl time.Duration, keyed bool) {
	for _, id := range slices.SortedFunc(maps.Keys(b.strays), func(x, y strayID) int {
		return strings.Compare(fieldNames[x.wanted]+x.name, fieldNames[y.wanted]+y.name)
	}) {
		s, name := b.strays[id], excerpt([]byte(id.name))
		flag := func(field string) string { return "--field " + shellescape.Quote(field+"="+name) }
		keyAdvice := fmt.Sprintf("the acquire at %s has no key, so all such calls would be about one lock, but it has the field %q: "+
			"if that is the lock's name add %s, and if there is only one lock, --field key=", s.at, name, flag("key"))
		switch {
		case id.wanted == fieldKey && keyLike.MatchString(fold(id.name)) && (s.varies || keyed):
			r.mistakes = append(r.mistakes, keyAdvice)
		case id.wanted == fieldKey && s.shared && s.changes:
			r.suspicions = append(r.suspicions, keyAdvice)
		case id.wanted == fieldTTL && b.options.TTL == nil && (s.varies || !states(s.first, ttl)):
			r.mistake("the call at %s has the field %q, which is not read: if it is the lease add %s, or %s for seconds; or give the lease with --ttl",
				s.at, name, flag("ttl_ms"), flag("ttl_s"))
		case id.wanted == fieldError:
			r.mistake("the call at %s has no type, so it would count as a success, but it has the field %q: "+
				"if that says that it failed add %s, and if every such line is a success, --field error=", s.at, name, flag("error"))
		case id.wanted == fieldType && (s.varies || refusalLike.MatchString(s.first)):
			r.mistake("the call at %s has no type, so it would count as a success, but it has the field %q: "+
				"if that is its outcome add %s, and if every such line is a success, --field type=", s.at, name, flag("type"))
		}
	}
}

// states reports whether a value is the lease in some unit.
func states(value string, ttl time.Duration) bool {
	spelt, err := time.ParseDuration(strings.Trim(value, `"`))
	return err == nil && spelt == ttl || slices.ContainsFunc(slices.Collect(maps.Values(Units)), func(unit time.Duration) bool {
		d, err := duration([]byte(value), unit)
		return err == nil && d == ttl
	})
}
