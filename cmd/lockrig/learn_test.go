package main

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockrig/lockrig/internal/course"
)

func learnWith(t *testing.T, args ...string) (status exitStatus, stdout, stderr string) {
	var out, errs strings.Builder
	status = execute(t.Context(), append([]string{"learn"}, args...), strings.NewReader("q\n"), &out, &errs)
	return status, out.String(), errs.String()
}

func TestLearnListsAndSuggests(t *testing.T) {
	status, out, _ := learnWith(t, "--list")
	assert.Equal(t, exitPass, status)
	assert.Equal(t, len(course.All()), strings.Count(out, "\n"))

	status, _, complaint := learnWith(t, "redlok")
	assert.Equal(t, exitSetUp, status)
	assert.Contains(t, complaint, "redlock")

	names, _ := completeLesson(nil, nil, "")
	assert.Contains(t, names, "fencing\tFencing tokens")
}

func TestLearnPrintsStraightThroughAndWritesOnlyWhenAsked(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	status, out, _ := learnWith(t, "4")
	assert.Equal(t, exitPass, status)
	assert.Contains(t, out, "wrong-owner-delete (violation)")
	assert.Contains(t, out, "lockrig learn 5")
	files, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Empty(t, files)

	page := filepath.Join(dir, "new", "course.html")
	status, out, _ = learnWith(t, "wrong-release", "--json", "--html", page)
	assert.Equal(t, exitPass, status)
	assert.Equal(t, 2, strings.Count(out, `{"lesson":4,`))
	assert.Equal(t, 2, strings.Count(out, "\n"))
	assert.FileExists(t, page)
}

func TestLearnWaitsForEnter(t *testing.T) {
	wait := waitForEnter(t.Context(), strings.NewReader("\nboth get it\n Q \n"), io.Discard)
	assert.NoError(t, wait("run it"))
	assert.NoError(t, wait("run it"))
	assert.ErrorIs(t, wait("run it"), errLeft)
	assert.ErrorIs(t, wait("run it"), errLeft, "at the end of the input")

	silent, keyboard := io.Pipe()
	defer func() { assert.NoError(t, keyboard.Close()) }()
	ctx, interrupt := context.WithCancel(t.Context())
	interrupt()
	assert.ErrorIs(t, waitForEnter(ctx, silent, io.Discard)("run it"), errLeft)
}
