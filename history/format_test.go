package history

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The samples stand for the files that users have saved: they must never be edited to make this pass.
func TestFormat2OpensWhole(t *testing.T) {
	paths, _ := filepath.Glob("testdata/format2*.jsonl")
	require.NotEmpty(t, paths)
	for _, path := range paths {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		h, err := ReadFile(path)
		require.NoError(t, err)
		assert.Empty(t, h.Notes)
		assert.Equal(t, strings.ReplaceAll(string(text), "\r\n", "\n"), written(t, h))
	}
}

func TestTheLowestFormatIsWritten(t *testing.T) {
	h, err := Read(strings.NewReader(`{"lockrig":2,"ttl_ms":100}`), "h")
	require.NoError(t, err)
	assert.JSONEq(t, `{"lockrig":1,"ttl_ms":100}`, written(t, h))
}
