// Package app is an application under test: its file, its running copies, and
// the requests and commands with which lockrig prepares it, calls it and reads its state.
package app

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/lockrig/lockrig/internal/yamlfile"
	"github.com/lockrig/lockrig/nemesis"
)

// Version is the newest format of the file that this package reads.
const Version = 2

const (
	defaultCopies      = 2
	defaultStartWithin = 2 * time.Minute
	mostCalls          = 8
)

// Buy is the name of a shop's one call.
const Buy = "buy"

// A File says how to start an application, how to call it and how to read its state.
type File struct {
	// Path is where the file is. Its commands run in that folder.
	Path string `yaml:"-"`

	Version int               `yaml:"lockrig"`
	Start   commands          `yaml:"start"`
	Env     map[string]string `yaml:"env"`
	// Links are the application's other servers, by name.
	Links       map[string]string `yaml:"links"`
	Topology    nemesis.Topology  `yaml:"topology"`
	Copies      int               `yaml:"copies" limit:"8"`
	Ready       *Action           `yaml:"ready"`
	StartWithin time.Duration     `yaml:"start-within"`

	Reset steps   `yaml:"reset"`
	Calls calls   `yaml:"calls"`
	State *Action `yaml:"state"`
	Check *Action `yaml:"check"`
	Done  *Action `yaml:"done"`
	// Busy lists the answers that may mean that a call did nothing.
	Busy []string `yaml:"busy"`

	// A shop has these in place of Calls and State.
	Buy      *Action  `yaml:"buy"`
	Stock    *Action  `yaml:"stock"`
	Sold     []string `yaml:"sold"`
	SoldOut  []string `yaml:"sold-out"`
	Repeated []string `yaml:"repeated"`
	// UniqueOrders says that an order must sell once, however often it is sent.
	UniqueOrders bool `yaml:"unique-orders"`

	lines   map[string]int
	secrets secrets
}

type (
	commands []string
	steps    []*Action
	// calls keep the order of the file.
	calls     []namedCall
	namedCall struct {
		Name string
		*Action
	}
)

// Load reads an application's file. Its errors begin with the path and the line.
func Load(path string) (*File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return read(file, path)
}

func read(r io.Reader, path string) (*File, error) {
	f := &File{Path: path, lines: map[string]int{}}
	if err := (yamlfile.Format{Noun: "service", Version: Version, Special: f.decodeSpecial}).Read(r, path, f); err != nil {
		return nil, err
	}
	f.Copies, f.StartWithin = cmp.Or(f.Copies, defaultCopies), cmp.Or(f.StartWithin, defaultStartWithin)
	f.findSecrets()
	return f, nil
}

// decodeSpecial reads the values whose YAML is not shaped like their Go types.
func (f *File) decodeSpecial(d *yamlfile.Decoder, n *yaml.Node, into any, path string) (bool, error) {
	if f.lines[path] = n.Line; yamlfile.IsNull(n) {
		if _, isJSON := into.(*jsonBody); !isJSON {
			return false, nil
		}
	}
	switch into := into.(type) {
	case **Action:
		*into = new(shortAction(n.Value))
		if (*into).path = path; n.Kind == yaml.ScalarNode {
			return true, nil
		}
		return true, d.Decode(n, *into, path)
	case *commands:
		// One command is no list, whatever commas it has.
		if n.Kind == yaml.ScalarNode {
			*into = commands{n.Value}
			return true, nil
		}
	case *steps:
		if n.Kind != yaml.SequenceNode {
			*into = steps{nil}
			return true, d.Decode(n, &(*into)[0], path)
		}
	case *calls:
		return true, d.Entries(n, path, func(name string, value *yaml.Node, path string) error {
			call := namedCall{name, &Action{path: path}}
			err := d.Decode(value, &call.Action, path)
			*into = append(*into, call)
			return err
		})
	case *jsonBody:
		return true, into.decode(d, n, path)
	case *string:
		// To YAML, a placeholder without quotes is a mapping.
		if name, ok := barePlaceholder(n); ok {
			*into = "{" + name + "}"
			return true, nil
		}
	}
	return false, nil
}

// Mistake is an error that only running the application shows, with the line of the field to mend.
func (f *File) Mistake(field, format string, args ...any) error {
	return fmt.Errorf("%s:%d: %s: %s", f.Path, max(f.lines[field], 1), field, f.secrets.hide(fmt.Sprintf(format, args...)))
}

// Name is what results call the application.
func (f *File) Name() string {
	return strings.TrimSuffix(filepath.Base(f.Path), filepath.Ext(f.Path))
}

// IsShop reports whether the application is judged by its stock, and not by what it does one call at a time.
func (f *File) IsShop() bool { return f.Buy != nil }

// CallNames lists the calls in order. There is none if reset makes work that the copies find by themselves.
func (f *File) CallNames() (names []string) {
	if f.IsShop() {
		return []string{Buy}
	}
	for _, call := range f.Calls {
		names = append(names, call.Name)
	}
	return names
}

// IsTimer reports whether reset alone sets the work off.
func (f *File) IsTimer() bool { return len(f.CallNames()) == 0 }

func (f *File) call(name string) *Action {
	if f.IsShop() {
		return f.Buy
	}
	return f.Calls[slices.Index(f.CallNames(), name)].Action
}

// FieldOf is the field that describes a call.
func (f *File) FieldOf(call string) string { return f.call(call).path }

// IsCommand reports whether a call is a process of its own.
func (f *File) IsCommand(call string) bool { return f.call(call).Run != "" }

// ResetsByRequest reports whether a copy has to serve a step of reset.
func (f *File) ResetsByRequest() bool {
	return slices.ContainsFunc(f.Reset, func(a *Action) bool { return a.Request != "" })
}

// actions lists them all, in the order of a run.
func (f *File) actions() []*Action {
	all := slices.Concat([]*Action{f.Ready}, f.Reset, []*Action{f.Buy})
	for _, call := range f.Calls {
		all = append(all, call.Action)
	}
	return slices.DeleteFunc(append(all, f.Done, f.Stock, f.State, f.Check), func(a *Action) bool { return a == nil })
}

// Listens reports whether a copy has to listen on its port.
func (f *File) Listens() bool {
	given := strings.Join(slices.Concat(f.Start, slices.Collect(maps.Values(f.Env))), " ")
	hasRequests := slices.ContainsFunc(f.actions(), func(a *Action) bool { return a.Request != "" })
	return len(f.Start) > 0 && (hasRequests || strings.Contains(given, "{port}"))
}

// LinkNames lists the links in order.
func (f *File) LinkNames() []string { return slices.Sorted(maps.Keys(f.Links)) }

// LinkAddr is the host:port of a link's server.
func (f *File) LinkAddr(name string) string { return values{}.fill(f.Links[name], asIs) }
