package app

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/lockrig/lockrig/internal/yamlfile"
)

// reservedNames are the placeholders that lockrig fills in itself.
var reservedNames = []string{"port", "copy", "redis", "master", "env", "item", "order", "stock"}

// Validate reports a file that cannot work.
func (f *File) Validate() error {
	validateKind := f.validateCalls
	if f.IsShop() {
		validateKind = f.validateShop
	}
	return cmp.Or(f.validateStart(), validateKind(), f.validateLinks(), f.validateEnv(), f.validateActions(), f.validateOutcomes())
}

func missing(field, example string) error {
	return yamlfile.At(field, fmt.Errorf("missing; write it as in %q", field+": "+example))
}

func (f *File) validateStart() error {
	hasRequests := slices.ContainsFunc(f.actions(), func(a *Action) bool { return a.Request != "" })
	switch {
	case len(f.Start) == 0 && (hasRequests || f.IsTimer()):
		return missing("start", "python3 service.py")
	case f.Copies == 1:
		return yamlfile.At("copies", errors.New("a lock is for several processes, so it takes at least 2"))
	}
	return nil
}

func (f *File) validateCalls() error {
	switch {
	case f.Stock != nil || f.UniqueOrders || len(f.Sold)+len(f.SoldOut)+len(f.Repeated) > 0:
		if len(f.Calls) == 0 {
			return missing("buy", "POST /buy?item={item}&order={order}")
		}
		return yamlfile.At("calls",
			errors.New(`takes the place of a shop's "buy", "stock", "sold", "sold-out", "repeated" and "unique-orders"`))
	case len(f.Calls) == 0 && len(f.Reset) == 0:
		return missing("calls", "{withdraw: POST /withdraw?account={item}}")
	case f.State == nil && f.Check == nil:
		return yamlfile.At("state", errors.New(`missing: give a "state" to read, a "check" that must succeed, or both`))
	case len(f.Calls) > mostCalls:
		return yamlfile.At("calls", fmt.Errorf("more than %d calls; every pair is tried, so give each group a file", mostCalls))
	}
	for _, call := range f.Calls {
		if !linkName.MatchString(call.Name) {
			return yamlfile.At("calls."+call.Name, errors.New("a call's name is a letter, and then letters, digits, - and _"))
		}
	}
	return nil
}

func (f *File) validateShop() error {
	switch {
	case len(f.Calls) > 0:
		return yamlfile.At("calls", errors.New(`takes the place of "buy": give one of them`))
	case f.State != nil:
		return yamlfile.At("state", errors.New(`goes with "calls"; a shop has "stock" and "check"`))
	case len(f.Reset) == 0:
		return missing("reset", "POST /reset?item={item}&stock={stock}")
	case len(f.Sold) == 0:
		return missing("sold", "[200]")
	case f.UniqueOrders && f.Buy.Run == "" && !f.Buy.mentions("{order}"):
		return yamlfile.At("unique-orders", errors.New("buy does not send {order}, so the application cannot tell one order from another"))
	case f.UniqueOrders && f.Stock == nil && f.Check == nil && !f.TellsRepeats():
		return yamlfile.At("unique-orders",
			errors.New(`lockrig could not tell whether a repeat sold: give "stock", or list a repeat's own answer under "repeated"`))
	}
	return nil
}

func (f *File) validateLinks() error {
	for _, name := range f.LinkNames() {
		host, port, err := net.SplitHostPort(f.LinkAddr(name))
		number, _ := strconv.Atoi(port)
		switch unknown := checkPlaceholders(f.Links[name], nil); {
		case !linkName.MatchString(name):
			err = errors.New("a link's name is a letter, and then letters, digits, - and _")
		case slices.Contains(reservedNames, name):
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
	if strings.Contains(strings.Join(f.Start, " "), "{env.") {
		return yamlfile.At("start", errors.New(`the shell reads the environment itself: write "$NAME"`))
	}
	return nil
}

// validateActions goes in the order of a run, so that each action may use what the steps before it have kept.
func (f *File) validateActions() error {
	kept := []string{"item"}
	for _, a := range f.actions() {
		role, _, _ := strings.Cut(a.path, ".")
		names := kept
		switch {
		case role == "ready":
			names = nil
		case role == "reset" && f.IsShop():
			names = append(slices.Clip(kept), "stock")
		case role == "buy" || role == "calls":
			names = append(slices.Clip(kept), "order")
		}
		if err := a.validate(names); err != nil {
			return err
		}
		switch {
		case a.Field != "" && !slices.Contains([]string{"buy", "stock", "calls", "state"}, role):
			return yamlfile.At(a.path+".field", fmt.Errorf("%s is judged by its status alone, and reads no field", role))
		case a.Keep != nil && role != "reset":
			return yamlfile.At(a.path+".keep", errors.New("only a step of reset keeps values"))
		}
		for _, name := range slices.Sorted(maps.Keys(a.Keep)) {
			if !keptName.MatchString(name) || slices.Contains(reservedNames, name) || f.Links[name] != "" {
				return yamlfile.At(a.path+".keep."+name, errors.New("needs a name of its own: a letter, and then letters, digits and _"))
			}
			kept = append(kept, name)
		}
	}
	return nil
}
