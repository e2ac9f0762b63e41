package mutation

import (
	"go/parser"
	"go/token"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A change to package lock must not quietly leave a mutant behind.
func TestEveryMutantStillApplies(t *testing.T) {
	source := os.DirFS("../../../lock")
	original, err := Mutant{}.Apply(source)
	require.NoError(t, err)
	for _, m := range All() {
		files, err := m.Apply(source)
		require.NoError(t, err)
		assert.NotEqual(t, original, files, m.Name)
		assert.NotEmpty(t, m.Causes+m.Harmless, m.Name)
		files, err = IntoMain(files, "M1")
		require.NoError(t, err, m.Name)
		assert.Contains(t, files[mutex], "type MutexM1 struct", m.Name)
		for name, text := range files {
			_, err := parser.ParseFile(token.NewFileSet(), name, text, 0)
			assert.NoError(t, err, m.Name)
		}
	}
}
