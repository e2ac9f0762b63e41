// Package mutation lists small wrong changes to package lock, and makes them.
package mutation

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"
)

// A Mutant is one of the correct locks with one small change.
type Mutant struct {
	Name string
	// Factory names the function of package lock that makes it.
	Factory string
	Nodes   int
	// Harmless says why the change cannot break a promise. It is empty if it can.
	Harmless string
	// Causes are the ids of the causes that a search has to give, sorted and with spaces between:
	// those of its first violations or, if it is harmless, of its avoidable warnings.
	Causes string

	edits []edit
}

// An edit replaces text that occurs exactly once in a file.
type edit struct{ file, old, new string }

// All lists the mutants.
func All() []Mutant {
	return slices.Concat(
		of("Reference", 1, commands, leases), of("Renewing", 1, watchdogs), of("Fenced", 1, fences), of("Redlock", 3, quorums),
	)
}

func of(factory string, nodes int, groups ...[]Mutant) []Mutant {
	all := slices.Concat(groups...)
	for i := range all {
		m := &all[i]
		m.Name, m.Factory, m.Nodes = strings.ToLower(factory)+"/"+m.Name, factory, max(m.Nodes, nodes)
	}
	return all
}

func harmful(name, causes string, edits ...edit) Mutant {
	return Mutant{Name: name, Causes: causes, edits: edits}
}

func harmless(name, causes, why string, edits ...edit) Mutant {
	return Mutant{Name: name, Causes: causes, Harmless: why, edits: edits}
}

func (m Mutant) on(nodes int) Mutant {
	m.Nodes = nodes
	return m
}

// contract stands in for lock.go, so that a copy's types and errors are those that the harness knows.
const contract = `package lock

import original "github.com/lockrig/lockrig/lock"

type (
	Env    original.Env // It has methods in other files.
	Lease  = original.Lease
	Locker = original.Locker
)

var ErrBusy, ErrNotHeld = original.ErrBusy, original.ErrNotHeld
`

// Apply gives the files of a changed copy of package lock, whose folder is source.
// It fails if the text to change is not there exactly once.
func (m Mutant) Apply(source fs.FS) (map[string]string, error) {
	names, err := fs.Glob(source, "*.go")
	if err != nil {
		return nil, err
	}
	files := map[string]string{}
	for _, name := range names {
		// source.go only embeds the others.
		if strings.HasSuffix(name, "_test.go") || name == "source.go" {
			continue
		}
		text, err := fs.ReadFile(source, name)
		if err != nil {
			return nil, err
		}
		files[name] = string(text)
	}
	files["lock.go"] = contract
	for _, e := range m.edits {
		if n := strings.Count(files[e.file], e.old); n != 1 {
			return nil, fmt.Errorf("mutant %s: lock/%s has %q %d times, not once", m.Name, e.file, e.old, n)
		}
		files[e.file] = strings.Replace(files[e.file], e.old, e.new, 1)
	}
	return files, nil
}
