package scenario

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
)

func TestFormat2OpensWhole(t *testing.T) {
	for _, path := range []string{"testdata/format-2.yaml", "testdata/format-2-kinds.yaml"} {
		saved, err := os.ReadFile(path)
		require.NoError(t, err)
		s, err := Load(path)
		require.NoError(t, err)
		again, err := s.YAML()
		require.NoError(t, err)
		assert.YAMLEq(t, string(saved), string(again))
	}
}

func TestAMistakenKindIsRefusedWithItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"permits: 0\nworkload: {script: {A: [acquire]}}": "s.yaml:2",
		"workload:\n  script: {A: [acquire sharde]}":     "s.yaml:3",
		"workload:\n  script: {A: [poll reading 1s]}":    "s.yaml:3",
	} {
		_, err := Read(strings.NewReader("lockrig: 2\n"+text), "s.yaml")
		assert.ErrorContains(t, err, want)
	}
}

func TestTheLowestFormatIsWritten(t *testing.T) {
	for text, want := range map[string]string{
		"lockrig: 2":                          "lockrig: 1",
		"lockrig: 1\ntopology: replica":       "lockrig: 2",
		"lockrig: 1\nfaults: [{do: restart}]": "lockrig: 1",
		"lockrig: 1\nstorm: {faults: 1, over: 1s, kinds: [reset, stall-replica]}": "lockrig: 2",
	} {
		s, err := Read(strings.NewReader(text+"\nworkload: {sale: {buyers: 2, stock: 1, tries: 2}}"), "s.yaml")
		require.NoError(t, err)
		written, err := s.YAML()
		require.NoError(t, err)
		assert.Contains(t, string(written), want, text)
	}
}

func TestWhatFormat1LacksIsNoticed(t *testing.T) {
	for text, want := range map[string]bool{
		"workload: {script: {A: [wait, poll 1s, after B is refused], novel: [acquire]}}": true,
		"workload: {script: {A: [acquire twice]}}":                                       false,
		"workload: {script: {A: [wait patiently]}}":                                      false,
		"workload: {threads: true}":                                                      false,
		"workload: {script: {A: [watch 1s]}}":                                            false,
		"workload: {script: {A: [after faults]}}":                                        false,
		"faults: [{do: client-clock}]":                                                   false,
		"faults: [{do: pause, until: lost}]":                                             false,
		"workload: {contention: {novel: 1}}":                                             false,
		"faults: [{do: pause}, {do: novel}]":                                             false,
		"faults: [{do: pause, novel: 1}]":                                                false,
		"expect: [orphan/warning]":                                                       true,
		"expect: [novel/warning]":                                                        false,
	} {
		var document yaml.Node
		require.NoError(t, yaml.Unmarshal([]byte(text), &document))
		assert.Equal(t, want, inFirstFormat(document.Content[0], ""), text)
	}
}
