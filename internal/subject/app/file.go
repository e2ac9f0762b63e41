// Package app is an application under test: its file, its running copies, and
// the requests and commands with which lockrig stocks it and buys from it.
package app

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/lockrig/lockrig/internal/yamlfile"
	"github.com/lockrig/lockrig/nemesis"
)

// Version is the newest format of the file that this package reads.
const Version = 1

const (
	defaultCopies      = 2
	defaultStartWithin = 2 * time.Minute
)

// A File says how to start an application and how to buy from it.
type File struct {
	// Path is where the file is. Its commands run in that folder.
	Path string `yaml:"-"`

	Version int               `yaml:"lockrig"`
	Start   string            `yaml:"start"`
	Env     map[string]string `yaml:"env"`
	// Links are the application's other servers, by name.
	Links       map[string]string `yaml:"links"`
	Topology    nemesis.Topology  `yaml:"topology"`
	Copies      int               `yaml:"copies" limit:"8"`
	Ready       *Action           `yaml:"ready"`
	StartWithin time.Duration     `yaml:"start-within"`

	Reset *Action `yaml:"reset"`
	Buy   *Action `yaml:"buy"`
	Stock *Action `yaml:"stock"`

	// These list the answers to a buy that mean each outcome.
	Sold     []string `yaml:"sold"`
	SoldOut  []string `yaml:"sold-out"`
	Busy     []string `yaml:"busy"`
	Repeated []string `yaml:"repeated"`

	// UniqueOrders says that an order must sell once, however often it is sent.
	UniqueOrders bool `yaml:"unique-orders"`
}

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
	f := &File{Path: path}
	if err := (yamlfile.Format{Noun: "service", Version: Version, Special: decodeSpecial}).Read(r, path, f); err != nil {
		return nil, err
	}
	f.Copies, f.StartWithin = cmp.Or(f.Copies, defaultCopies), cmp.Or(f.StartWithin, defaultStartWithin)
	return f, nil
}

// decodeSpecial reads the values whose YAML is not shaped like their Go types.
func decodeSpecial(d *yamlfile.Decoder, n *yaml.Node, into any, path string) (bool, error) {
	switch into := into.(type) {
	case **Action:
		if n.Kind == yaml.ScalarNode && !yamlfile.IsNull(n) {
			*into = &Action{Request: n.Value}
			return true, nil
		}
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

// Name is what results call the application.
func (f *File) Name() string {
	return strings.TrimSuffix(filepath.Base(f.Path), filepath.Ext(f.Path))
}

// LinkNames lists the links in order.
func (f *File) LinkNames() []string { return slices.Sorted(maps.Keys(f.Links)) }

// LinkAddr is the host:port of a link's server.
func (f *File) LinkAddr(name string) string { return values{}.fill(f.Links[name], asIs) }

// Validate reports a file that cannot work.
func (f *File) Validate() error {
	for _, field := range []struct {
		missing       bool
		name, example string
	}{
		{strings.TrimSpace(f.Start) == "", "start", "python3 shop.py"},
		{f.Reset == nil, "reset", "POST /reset?item={item}&stock={stock}"},
		{f.Buy == nil, "buy", "POST /buy?item={item}&order={order}"},
		{len(f.Sold) == 0, "sold", "[200]"},
	} {
		if field.missing {
			return yamlfile.At(field.name, fmt.Errorf("missing; write it as in %q", field.name+": "+field.example))
		}
	}
	if f.Copies == 1 {
		return yamlfile.At("copies", errors.New("a lock is for several processes, so it takes at least 2"))
	}
	return cmp.Or(f.validateLinks(), f.validateEnv(), f.validateActions(), f.validateOutcomes())
}

func (f *File) validateLinks() error {
	for _, name := range f.LinkNames() {
		host, port, err := net.SplitHostPort(f.LinkAddr(name))
		number, _ := strconv.Atoi(port)
		switch unknown := checkPlaceholders(f.Links[name], nil); {
		case !linkName.MatchString(name):
			err = errors.New("a link's name is a letter, and then letters, digits, - and _")
		case slices.Contains([]string{"port", "copy", "redis", "master", "env", "item", "order", "stock"}, name):
			err = fmt.Errorf("{%s} has a meaning already; give the link another name", name)
		case unknown != nil:
			err = unknown
		case err != nil || host == "" || strings.ContainsAny(host, "@/") || number < 1 || number > 65535:
			// The value is not quoted, since a URL here may hold a password.
			err = errors.New(`expected the server's host and port alone, as in "127.0.0.1:5432"`)
		}
		if err != nil {
			return yamlfile.At("links."+name, err)
		}
	}
	return nil
}

// copyNames are the placeholders that stand for something of one copy.
func (f *File) copyNames() []string {
	names := []string{"port", "copy", "master"}
	for _, server := range append([]string{"redis"}, f.LinkNames()...) {
		names = append(names, server, server+".host", server+".port")
	}
	return names
}

func (f *File) validateEnv() error {
	for _, name := range slices.Sorted(maps.Keys(f.Env)) {
		if name == "" || strings.ContainsAny(name, "= ") {
			return yamlfile.At("env."+name, errors.New(`write a variable as in "NAME: value"`))
		}
		if err := checkPlaceholders(f.Env[name], f.copyNames()); err != nil {
			return yamlfile.At("env."+name, err)
		}
	}
	if strings.Contains(f.Start, "{env.") {
		return yamlfile.At("start", errors.New(`the shell reads the environment itself: write "$NAME"`))
	}
	return nil
}

func (f *File) validateActions() error {
	for _, a := range []struct {
		*Action
		path  string
		names []string
	}{
		{f.Ready, "ready", nil},
		{f.Reset, "reset", []string{"item", "stock"}},
		{f.Buy, "buy", []string{"item", "order"}},
		{f.Stock, "stock", []string{"item"}},
	} {
		if a.Action == nil {
			continue
		}
		if err := a.validate(a.path, a.names); err != nil {
			return err
		}
		if a.Field != "" && (a.path == "ready" || a.path == "reset") {
			return yamlfile.At(a.path+".field", errors.New("only buy and stock read a field"))
		}
	}
	if f.UniqueOrders && f.Buy.Run == "" && !f.Buy.mentions("{order}") {
		return yamlfile.At("unique-orders", errors.New("buy does not send {order}, so the application cannot tell one order from another"))
	}
	if f.UniqueOrders && f.Stock == nil && !f.TellsRepeats() {
		return yamlfile.At("unique-orders", errors.New(`lockrig could not tell whether a repeat sold: give "stock", or list a repeat's own answer under "repeated"`))
	}
	return nil
}
