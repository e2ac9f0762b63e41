package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path"
	"slices"
	"strconv"
)

// A library is a lock on the scoreboard. One without Exec is built into lockrig under its ID.
type library struct {
	ID, Name, Language, Exec string
	// Mode and Settings say how the adapter uses it, and Promises what its own documentation says about a finding.
	Mode, Settings, Promises string
	// DefaultTTL is its own lease, if it has one.
	DefaultTTL string `json:"default_ttl"`
	Nodes      []int
	Topologies []string
}

func loadLibraries() ([]library, error) {
	var adapters []library
	if err := readJSON("adapter/libraries.json", &adapters); err != nil {
		return nil, fmt.Errorf("%w (run this from the root of the repository)", err)
	}
	return append(adapters,
		library{ID: "redsync", Name: "redsync", Language: "go", Mode: "Redlock", DefaultTTL: "8s", Nodes: []int{1, 3, 5}},
		library{ID: "redislock", Name: "bsm/redislock", Language: "go", Mode: "fixed lease", Nodes: []int{1},
			Topologies: []string{"sentinel", "cluster"}},
	), nil
}

// A target is a library on some servers: the subject of one verify.
type target struct {
	library
	// servers is a number of independent nodes, or a topology.
	servers string
}

func (l library) targets() (all []target) {
	for _, nodes := range l.Nodes {
		all = append(all, target{l, strconv.Itoa(nodes)})
	}
	for _, topology := range l.Topologies {
		all = append(all, target{l, topology})
	}
	return all
}

func (t target) String() string { return t.ID + ":" + t.servers }

func (t target) isTopology() bool { return slices.Contains(t.Topologies, t.servers) }

// Servers words them for the page.
func (t target) Servers() string {
	switch {
	case t.isTopology():
		return t.servers
	case t.servers == "1":
		return "1 node"
	}
	return t.servers + " nodes"
}

// dir holds the target's record and counterexamples.
func (t target) dir() string { return path.Join("tools/scoreboard/results", t.ID, t.servers) }

// choose finds the targets named ID or ID:SERVERS, or all if there are no names.
func choose(libraries []library, names []string) ([]target, error) {
	var all, chosen []target
	for _, l := range libraries {
		all = append(all, l.targets()...)
	}
	if len(names) == 0 {
		return all, nil
	}
	for _, name := range names {
		named := slices.DeleteFunc(slices.Clone(all), func(t target) bool { return name != t.ID && name != t.String() })
		if len(named) == 0 {
			return nil, fmt.Errorf("%q is not an ID or ID:SERVERS of %v", name, all)
		}
		chosen = append(chosen, named...)
	}
	return chosen, nil
}

func readJSON(file string, into any) error {
	text, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(text, into); err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	return nil
}
