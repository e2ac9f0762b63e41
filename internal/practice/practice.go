// Package practice is lockrig practice: small broken locks and services in Python, to be mended.
package practice

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"

	"al.essio.dev/pkg/shellescape"
	"go.yaml.in/yaml/v3"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/internal/result"
	"github.com/lockrig/lockrig/internal/run"
	"github.com/lockrig/lockrig/internal/scaffold"
	"github.com/lockrig/lockrig/internal/search"
	"github.com/lockrig/lockrig/internal/subject/app"
	"github.com/lockrig/lockrig/internal/suggest"
)

//go:embed exercises.yaml exercises/*.py exercises/*.yaml support/practice.py
var files embed.FS

// An Exercise is one entry of exercises.yaml.
type Exercise struct {
	Name  string `json:"name"`
	Task  string `json:"task"`
	Kind  string `json:"-"`
	Hint  string `json:"-"`
	Works string `json:"-"`
}

// All lists the exercises in order. It panics if the embedded list is malformed.
func All() (exercises []Exercise) {
	if err := yaml.Unmarshal(embedded("exercises.yaml"), &exercises); err != nil {
		panic(err)
	}
	return exercises
}

// embedded is nil for a file that is not there.
func embedded(name string) []byte {
	data, _ := files.ReadFile(name)
	return data
}

// Find looks an exercise up by its name.
func Find(wanted string) (Exercise, error) {
	exercises := All()
	var names []string
	for _, e := range exercises {
		names = append(names, e.Name)
	}
	name, err := suggest.OneOf("exercise", wanted, names...)
	if err != nil {
		return Exercise{}, err
	}
	return exercises[slices.Index(names, name)], nil
}

// File is the name of the one file that a student gets.
func (e Exercise) File() string { return e.Name + ".py" }

// Code is the broken code.
func (e Exercise) Code() []byte { return embedded("exercises/" + e.File()) }

// Write puts the broken code in the current folder, unless its file is there.
func (e Exercise) Write() error {
	file, err := os.OpenFile(e.File(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = file.Write(e.Code())
	return errors.Join(err, file.Close())
}

// Check searches a student's file until the first violation. A limit is no failure.
func (e Exercise) Check(ctx context.Context, runner *run.Runner, path string, progress func(search.Progress)) (r result.Result, err error) {
	if _, err := exec.LookPath(python()); err != nil {
		return r, fmt.Errorf("the exercises need Python 3.10 or later: %w", err)
	}
	dir, err := os.MkdirTemp("", "lockrig-practice-")
	if err != nil {
		return r, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	l, err := e.Subject(path, dir)
	if err != nil {
		return r, err
	}
	defer l.Close()
	r, err = search.Verify(ctx, runner, l, search.Options{FailOn: checker.Violation, FailFast: true, Progress: progress})
	return e.coach(r), err
}

// Subject fills an empty folder with what a student's file needs to run. The Lock has to be closed.
func (e Exercise) Subject(path, dir string) (*run.Lock, error) {
	student, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	// The adapter's template has the protocol.
	if _, _, err := scaffold.Write("python", dir); err != nil {
		return nil, err
	}
	support := filepath.Join(dir, "practice.py")
	if err := errors.Join(
		os.WriteFile(support, embedded("support/practice.py"), 0o600), os.WriteFile(filepath.Join(dir, "works.py"), []byte(e.Works), 0o600),
	); err != nil {
		return nil, err
	}
	command := shellescape.QuoteCommand([]string{python(), "-B", filepath.ToSlash(support), cmp.Or(e.Kind, "lock"),
		filepath.ToSlash(student)})
	if e.Kind != "service" {
		return run.Adapter(command), nil
	}
	path = filepath.Join(dir, e.Name+".yaml")
	description := fmt.Appendf(embedded("exercises/"+e.Name+".yaml"),
		"start: %q\nenv: {PORT: \"{port}\", REDIS_URL: \"redis://{redis}\"}\n", command)
	if err := os.WriteFile(path, description, 0o600); err != nil {
		return nil, err
	}
	file, err := app.Load(path)
	if err != nil {
		return nil, err
	}
	return run.App(file), nil
}

func python() string {
	if runtime.GOOS == "windows" {
		return "python"
	}
	return "python3"
}

// coach leaves of a search's result what a student needs: the first violation, with a hint in place of its fix.
func (e Exercise) coach(r result.Result) result.Result {
	r.Lock, r.NotCovered, r.Caveats, r.Tried = e.File(), nil, nil, nil
	r.Findings = slices.DeleteFunc(slices.Clone(r.Findings), func(f result.Finding) bool { return f.Severity != checker.Violation })
	r.Findings = r.Findings[:min(len(r.Findings), 1)]
	for i := range r.Findings {
		f := &r.Findings[i]
		f.Fix, f.Hint, f.Trigger = "", e.Hint, ""
	}
	return r
}
