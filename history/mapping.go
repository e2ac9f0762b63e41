package history

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// thisFile is the name in Options.Fields that stands for the log's own.
const thisFile = "@file"

// A mapping translates a log's own field names and verbs.
type mapping struct {
	// sources are in the order of their fields' parts. replaced are the fields that lose their usual names.
	sources  []fieldSource
	replaced [len(fieldNames)]bool
	// ttlUnit and durationUnit are those of ttl_ms and duration_ms, which other names stand in for.
	ttlUnit, durationUnit time.Duration

	verbs    map[string]meaning
	patterns []verbPattern
}

// A fieldSource is one of the log's fields, and the field of the format that it is, or is part of.
type fieldSource struct {
	field field
	name  string
	// found says that some line has it.
	found bool
}

// A meaning has an operation, a type, both, or for a word that is ignored neither.
type meaning struct {
	f Op
	t Type
}

type verbPattern struct {
	*regexp.Regexp
	meaning
}

func newMapping(o Options) (*mapping, error) {
	m := &mapping{ttlUnit: time.Millisecond, durationUnit: time.Millisecond, verbs: map[string]meaning{}}
	for _, name := range slices.Sorted(maps.Keys(o.Fields)) {
		if err := m.mapField(name, o.Fields[name]); err != nil {
			return nil, fmt.Errorf("--field %s=%s: %w", name, o.Fields[name], err)
		}
	}
	// The longest pattern says the most, and so comes first.
	longestFirst := func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) }
	for _, word := range slices.SortedFunc(maps.Keys(o.Verbs), longestFirst) {
		if err := m.mapVerb(word, o.Verbs[word]); err != nil {
			return nil, fmt.Errorf("--verb %s=%s: %w", word, o.Verbs[word], err)
		}
	}
	return m, nil
}

func (m *mapping) mapField(name, sources string) error {
	f := field(exactly(fieldNames[:fieldDetail], []byte(name)))
	switch stem, unit, _ := strings.Cut(name, "_"); {
	case stem == "ttl" && Units[unit] != 0:
		f, m.ttlUnit = fieldTTL, Units[unit]
	case stem == "duration" && Units[unit] != 0:
		f, m.durationUnit = fieldDuration, Units[unit]
	case f == fieldUnknown:
		return fmt.Errorf("lockrig's name comes first and yours second, and lockrig's are %s; ttl and duration may also end in _s, _us or _ns",
			strings.Join(fieldNames[1:fieldDetail], ", "))
	}
	if m.replaced[f] {
		return fmt.Errorf("%s is given twice", fieldNames[f])
	}
	m.replaced[f] = true
	for source := range strings.SplitSeq(sources, ",") {
		if source = strings.TrimSpace(source); source != "" {
			m.sources = append(m.sources, fieldSource{field: f, name: source})
		}
	}
	return nil
}

func (m *mapping) mapVerb(word, meant string) error {
	var is meaning
	for part := range strings.SplitSeq(keyword(meant), ":") {
		f, t := Op(exactly(opNames, []byte(part))), Type(exactly(typeNames, []byte(part)))
		if (f == 0 || f.IsHarness()) && t == 0 && part != "ignore" {
			return fmt.Errorf("your word comes first and its meaning second: acquire, extend, release or lost; "+
				"invoke, ok, fail or info; one of each, as in acquire:fail; or ignore (%q is none of them)", part)
		}
		is = meaning{cmp.Or(f, is.f), cmp.Or(t, is.t)}
	}
	if word = keyword(word); strings.Contains(word, "*") {
		pattern, err := regexp.Compile("(?s)^" + strings.ReplaceAll(regexp.QuoteMeta(word), `\*`, ".*") + "$")
		m.patterns = append(m.patterns, verbPattern{pattern, is})
		return err
	}
	m.verbs[word] = is
	return nil
}

// active reports whether the log is an application's own, with lines about other things.
func (m *mapping) active() bool { return len(m.sources)+len(m.verbs)+len(m.patterns) > 0 }

// meaning is what the user said that a field's value means.
func (m *mapping) meaning(r *record, f field) (meaning, bool) {
	if len(m.verbs)+len(m.patterns) == 0 || !r.has(f) {
		return meaning{}, false
	}
	word := keyword(r.text(f))
	if is, ok := m.verbs[word]; ok {
		return is, true
	}
	for _, p := range m.patterns {
		if p.MatchString(word) {
			return p.meaning, true
		}
	}
	return meaning{}, false
}

// pick is the source's value within one of an object's fields, or nil.
func (s fieldSource) pick(name []byte, value jsontext.Value) jsontext.Value {
	if s.name == string(name) {
		return value
	}
	if len(s.name) <= len(name) || s.name[len(name)] != '.' || s.name[:len(name)] != string(name) {
		return nil
	}
	var members map[string]jsontext.Value
	if json.Unmarshal(value, &members, scanOptions) != nil {
		return nil
	}
	inner := fieldSource{name: s.name[len(name)+1:]}
	for name, value := range members {
		if found := inner.pick([]byte(name), value); found != nil && found.Kind() != 'n' {
			return found
		}
	}
	return nil
}

// joinParts makes one string of two values, as in "web1/17".
func joinParts(first, second jsontext.Value) jsontext.Value {
	text := func(v jsontext.Value) string {
		if v.Kind() == '"' {
			return string(unquote(v))
		}
		return string(v)
	}
	joined, _ := jsontext.AppendQuote(nil, text(first)+"/"+text(second)) // the decoder has checked both
	return joined
}
