package main

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockrig/lockrig/internal/catalog"
	"github.com/lockrig/lockrig/internal/scenario"
)

var update = flag.Bool("update", false, "rewrite testdata/golden with what the simulator gives now")

// goldenCommands names a simulated command line for each built-in scenario, and two for each flawed lock.
func goldenCommands() map[string]string {
	commands := map[string]string{}
	for _, name := range scenario.BuiltIn() {
		if s, _ := scenario.Load(name); s.Topology == "" {
			commands["run/"+name] = "run " + name
		}
	}
	delete(commands, "run/failover") // The simulator has no replicas.
	for _, l := range catalog.All() {
		name, flawed := strings.CutPrefix(l.Name, "flawed/")
		if !flawed || l.Topology != "" {
			continue
		}
		commands["storm/"+name] = "run stormy-network --lock " + l.Name
		// With a budget the sweep does not end early, at a point that depends on the machine.
		commands["verify/"+name] = "verify " + l.Name + " --ttl 250ms --budget 2m"
		if l.Quorum {
			commands["verify/"+name] += " --nodes 3 --shard 1/8"
		}
		if l.Kind != "" {
			commands["verify/"+name] += " --shard 1/4"
		}
	}
	return commands
}

var randomToken = regexp.MustCompile(`\S{20,}`)

// steady takes out of a result what differs between two machines: paths, tokens and wall time.
func steady(result map[string]any) {
	for _, field := range []string{"history", "report", "dir", "version", "date"} {
		delete(result, field)
	}
	tried, searched := result["tried"].(map[string]any)
	delete(tried, "elapsed_ns")
	for _, f := range result["findings"].([]any) {
		finding := f.(map[string]any)
		if command, ok := finding["command"].(string); ok {
			finding["command"] = randomToken.ReplaceAllString(command, "TOKEN")
		}
		if searched {
			delete(finding, "scenario")
			delete(finding, "replay")
		}
	}
}

// knownFields cuts got down to the fields that want has, since JSON may grow.
func knownFields(got, want any) any {
	switch got := got.(type) {
	case map[string]any:
		fields, _ := want.(map[string]any)
		for name := range got {
			if _, known := fields[name]; known {
				got[name] = knownFields(got[name], fields[name])
			} else {
				delete(got, name)
			}
		}
	case []any:
		items, _ := want.([]any)
		for i := range min(len(got), len(items)) {
			got[i] = knownFields(got[i], items[i])
		}
	}
	return got
}

func TestTheSimulatorGivesItsGoldenResults(t *testing.T) {
	for name, line := range goldenCommands() {
		t.Run(name, func(t *testing.T) {
			_, stdout, stderr := call(t, "", line+" --engine sim --json")
			var got map[string]any
			require.NoError(t, json.Unmarshal([]byte(stdout), &got), stderr)
			require.False(t, strings.Contains(stdout, `"pairs"`), "this shard has no violation, so the search went on until its budget was spent")
			steady(got)

			path := filepath.Join("testdata", "golden", name+".json")
			if *update {
				require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
				require.NoError(t, os.WriteFile(path, []byte(oneFindingALine(t, got)), 0o644))
			}
			text, err := os.ReadFile(path)
			require.NoError(t, err, "make golden writes it")
			var want any
			require.NoError(t, json.Unmarshal(text, &want))
			assert.Equal(t, want, knownFields(got, want), "if the change is meant, run make golden and say why in the commit")
		})
	}
}

// oneFindingALine keeps the files short, and their diffs readable.
func oneFindingALine(t *testing.T, result map[string]any) string {
	text, err := json.Marshal(result)
	require.NoError(t, err)
	return strings.NewReplacer(`{"anomaly"`, "\n"+`{"anomaly"`, `],"history_hash"`, "],\n"+`"history_hash"`, `,"lock"`, ",\n"+`"lock"`).Replace(string(text)) + "\n"
}
