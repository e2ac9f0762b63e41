package workload

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/lockrig/lockrig/internal/suggest"
	"github.com/lockrig/lockrig/span"
)

// A Script gives each client its steps. In YAML it is a mapping, whose order it keeps.
type Script []Role

// Steps reads a list such as "acquire, work 1s, release". It is for lists in
// source code, and panics if one is wrong.
func Steps(list string) []Step {
	var steps []Step
	for text := range strings.SplitSeq(list, ",") {
		var step Step
		if err := step.UnmarshalText([]byte(text)); err != nil {
			panic(err)
		}
		steps = append(steps, step)
	}
	return steps
}

// A Role is one client's part.
type Role struct {
	Client string
	Steps  []Step
}

// MarshalYAML writes one line for each client.
func (s Script) MarshalYAML() (any, error) {
	mapping := &yaml.Node{Kind: yaml.MappingNode}
	for _, role := range s {
		var client, steps yaml.Node
		client.SetString(role.Client)
		if err := steps.Encode(role.Steps); err != nil {
			return nil, err
		}
		steps.Style = yaml.FlowStyle
		mapping.Content = append(mapping.Content, &client, &steps)
	}
	return mapping, nil
}

// A Step is one thing that a client does, such as "work 1s" or "after A acquires".
type Step struct {
	Verb Verb
	// For is the length of Work, or how long Wait, Poll and Watch go on.
	For span.Span
	// Name is the client that After watches, the order that Process handles, or the call that Call makes.
	Name string
	// Cue is what After waits for.
	Cue Cue
	// Shared makes Acquire, Wait or Poll a reader's, as in "poll shared 1s".
	Shared bool
	// Of is the lock that they ask for, or several joined by "+". Left out, it is [DefaultLock].
	Of string
}

// A Verb is a kind of step.
type Verb string

// The verbs. Acquire asks once, Wait uses the lock's own way of waiting, and
// Poll asks again and again; a client that has a lease leaves out those two. Extend, Release, Buy and Process are left out by
// a client that was not granted the lock; so is Work, but not Sleep. Watch is Work that ends when the lock signals a loss.
// Reenter asks a re-entrant lock once more for what the client holds, and Release then ends the innermost hold.
const (
	Acquire Verb = "acquire"
	Wait    Verb = "wait"
	Poll    Verb = "poll"
	Reenter Verb = "reenter"
	Extend  Verb = "extend"
	Release Verb = "release"
	Work    Verb = "work"
	Watch   Verb = "watch"
	Sleep   Verb = "sleep"
	Buy     Verb = "buy"
	Process Verb = "process"
	After   Verb = "after"
)

// The verbs that only an application has. Call makes one of the calls of its file. A client
// with the step Background stands for the next piece of work that a copy finds by itself.
const (
	Call       Verb = "call"
	Background Verb = "background"
)

// Asks reports whether a client that holds nothing asks for the lock with it.
func (v Verb) Asks() bool { return v == Acquire || v == Wait || v == Poll }

const sharedWord = "shared"

func (v Verb) needsLength() bool { return v == Work || v == Watch || v == Sleep }

// A Cue is something that a client has done. A step that it leaves out or gives
// up on counts too, and a client that has finished gives every cue.
type Cue string

// The cues. Fault and Faults belong to no client: the first fault has fired, or every fault has.
const (
	Asks      Cue = "asks"
	Acquires  Cue = "acquires"
	IsRefused Cue = "is refused"
	Extends   Cue = "extends"
	Releases  Cue = "releases"
	Reads     Cue = "reads"
	Buys      Cue = "buys"
	Finishes  Cue = "finishes"
	Fault     Cue = "fault"
	Faults    Cue = "faults"
)

// OnFaults reports whether the cue is given by the faults, and by no client.
func (c Cue) OnFaults() bool { return c == Fault || c == Faults }

var clientCues = []Cue{Asks, Acquires, IsRefused, Extends, Releases, Reads, Buys, Finishes}

func (s Step) String() string {
	words := []string{string(s.Verb), s.Name, string(s.Cue)}
	if s.Shared {
		words = append(words, sharedWord)
	}
	if s.Of != "" {
		words = append(words, ofWord, s.Of)
	}
	if !s.For.IsZero() || s.Verb.needsLength() {
		words = append(words, s.For.String())
	}
	return strings.Join(slices.DeleteFunc(words, func(w string) bool { return w == "" }), " ")
}

// MarshalText writes what UnmarshalText reads.
func (s Step) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads a step.
func (s *Step) UnmarshalText(text []byte) (err error) {
	first, rest, _ := strings.Cut(strings.Join(strings.Fields(string(text)), " "), " ")
	*s = Step{}
	if s.Verb, err = suggest.OneOf("step", first, Acquire, Wait, Poll, Reenter, Extend, Release, Work, Watch, Sleep, Buy, Process, After,
		Call, Background); err != nil {
		return err
	}
	if mode, after, _ := strings.Cut(rest, " "); s.Verb.Asks() && strings.EqualFold(mode, sharedWord) {
		s.Shared, rest = true, after
	}
	if rest, err = s.parseLocks(rest); err != nil {
		return err
	}
	switch s.Verb {
	case After:
		return s.parseCue(rest)
	case Process:
		if s.Name = rest; rest == "" {
			return fmt.Errorf(`%s needs an order, as in "process order-1"`, s.Verb)
		}
	case Call:
		if s.Name = rest; rest == "" {
			return fmt.Errorf(`%s needs a name, as in "call withdraw"`, s.Verb)
		}
	case Work, Watch, Sleep, Wait, Poll:
		if rest != "" {
			s.For, err = span.Parse(rest)
		} else if s.Verb.needsLength() {
			err = fmt.Errorf(`%[1]s needs a duration, as in "%[1]s 100ms"`, s.Verb)
		}
	default:
		if rest != "" && s.Verb == Acquire && !s.Shared {
			err = fmt.Errorf("acquire takes nothing after it but the mode %s, and got %.40q; is a comma missing?", sharedWord, rest)
		} else if rest != "" {
			err = fmt.Errorf("%s takes nothing after it, but got %.40q; is a comma missing?", s.Verb, rest)
		}
	}
	return err
}

func (s *Step) parseCue(text string) error {
	if cue := Cue(strings.ToLower(text)); cue.OnFaults() {
		s.Cue = cue
		return nil
	}
	for _, cue := range clientCues {
		if at := len(text) - len(cue) - 1; at > 0 && strings.EqualFold(text[at:], " "+string(cue)) {
			s.Name, s.Cue = text[:at], cue
			return nil
		}
	}
	last := strings.LastIndex(text, " ")
	if last < 0 {
		return fmt.Errorf(`after needs a client and a cue, as in "after A acquires", or "after %s"`, Fault)
	}
	return suggest.Unknown("cue", Cue(text[last+1:]), clientCues)
}
