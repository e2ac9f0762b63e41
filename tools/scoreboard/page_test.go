package main

import (
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockrig/lockrig/checker"
)

func TestMain(m *testing.M) {
	if err := os.Chdir("../.."); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

func everyLibrary(t *testing.T) []library {
	libraries, err := loadLibraries()
	require.NoError(t, err)
	return libraries
}

func everyTarget(t *testing.T) []target {
	targets, err := choose(everyLibrary(t), nil)
	require.NoError(t, err)
	return targets
}

func TestPageIsCurrent(t *testing.T) {
	proofs, err := loadProofs()
	require.NoError(t, err)
	p, err := newPage(everyLibrary(t), proofs)
	require.NoError(t, err)
	want, err := p.markdown()
	require.NoError(t, err)
	kept, err := os.ReadFile(pagePath)
	require.NoError(t, err)
	assert.Equal(t, string(want), strings.ReplaceAll(string(kept), "\r\n", "\n"), "run: go run ./tools/scoreboard -page")
}

func TestChoose(t *testing.T) {
	libraries := []library{{ID: "one", Nodes: []int{1}}, {ID: "quorum", Nodes: []int{1, 3}}}
	chosen, err := choose(libraries, []string{"quorum:3", "one"})
	require.NoError(t, err)
	assert.Equal(t, []target{{libraries[1], "3"}, {libraries[0], "1"}}, chosen)
	_, err = choose(libraries, []string{"one:3"})
	assert.ErrorContains(t, err, "[one:1 quorum:1 quorum:3]")
}

func TestAViolationIsPublishedOnlyWithItsProof(t *testing.T) {
	const listed = `[{"libraries": ["mine"], "anomalies": ["double-holder"], "causes": ["mine-only"], "program": "proof/main.go"}]`
	for name, c := range map[string]struct{ proofs, program, counterexample, refusal string }{
		"no program":              {"[]", "", "twice.yaml", "is not published until"},
		"one for another cause":   {strings.Replace(listed, "mine-only", "c", 1), "", "twice.yaml", "is not published until"},
		"one for another library": {strings.Replace(listed, "mine", "yours", 1), "", "twice.yaml", "is not published until"},
		"no counterexample":       {listed, "", "", "did not repeat"},
		"a program that fails":    {listed, "panic(0)", "twice.yaml", "did not reproduce"},
		"a program that shows it": {listed, "", "twice.yaml", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			mine := library{ID: "mine", Name: "Mine", Nodes: []int{1}}
			found := finding{kind: kind{checker.DoubleHolder, checker.Violation, "mine-only"}, Cause: "a | b", Counterexample: c.counterexample}
			require.NoError(t, mine.targets()[0].keep(
				record{Lock: "mine 1.2", Verdict: checker.Fail, Findings: []finding{found}},
				map[string][]byte{"twice.yaml": []byte("lockrig: 1\nworkload: {script: {A: [acquire]}}\n")},
			))
			for file, text := range map[string]string{
				proofsPath: c.proofs, "proof/main.go": "package main\nfunc main() {" + c.program + "}", pagePath: "old",
			} {
				require.NoError(t, os.MkdirAll(filepath.Dir(file), 0o700))
				require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
			}
			err := publish(t.Context(), []library{mine})
			text, _ := os.ReadFile(pagePath)
			if c.refusal != "" {
				assert.ErrorContains(t, err, c.refusal)
				assert.Equal(t, "old", string(text))
				return
			}
			require.NoError(t, err)
			assert.Contains(t, string(text), "twice.yaml) | a \\| b | 1 node | no fault |")
		})
	}
}

func TestOnlyALibraryWithNoKnownBugPasses(t *testing.T) {
	for faulty, want := range map[string]string{"yours": "1 node: pass", "mine": "**fail** in a stand-alone program; 1 node: none found"} {
		s := section{library: library{ID: "mine", Nodes: []int{1}}}
		s.add(s.targets()[0], &record{Verdict: checker.Pass})
		require.NoError(t, s.prove([]*proof{{Libraries: []string{faulty}}}))
		assert.Equal(t, want, s.Verdicts())
	}
}

func TestProgramsUseNothingOfLockrig(t *testing.T) {
	require.NoError(t, filepath.WalkDir(filepath.Dir(proofsPath), func(file string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := os.ReadFile(file)
		assert.NotContains(t, string(text), "lockrig", file)
		return err
	}))
}
